// DuckDB computes a join once, as a CTE, when several operators read it: the branches of several DISTINCT aggregates,
// or the equal parts of a long self-join. That builds the very rows which AGGJOIN is there to avoid.

#include "aggjoin/match/match.hpp"
#include "cycles/join_cycles.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_dummy_scan.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "plan/copy.hpp"
#include "plan/decisions.hpp"

namespace merganser {

namespace {

using Place = unique_ptr<LogicalOperator>;

struct CTEReader {
	reference<Place> place;
	//! The aggregation whose tree of joins it is part of, if any
	optional_ptr<Place> aggregation;
};

bool IsWithinTree(Place &place) {
	return IsJoin(*place) || &SourceOf(place) != &place;
}

void FindReaders(Place &place, TableIndex cte, optional_ptr<Place> aggregation, vector<CTEReader> &readers) {
	if (place->type == LogicalOperatorType::LOGICAL_CTE_REF && place->Cast<LogicalCTERef>().cte_index == cte) {
		readers.push_back({place, aggregation});
	}
	for (auto &child : place->children) {
		FindReaders(child, cte, IsAggregation(*place) ? &place : IsWithinTree(place) ? aggregation : nullptr, readers);
	}
}

//! The subplans of a join that its copies must share
Places UncopyableParts(Planning &planning, Place &join) {
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto top = translator.ReadOperator(join);
	Places parts;
	for (const auto part : uncopyable_parts(translator.plan, top)) {
		parts.push_back(translator.places[part]);
	}
	return parts;
}

bool IsSharedJoin(Planning &planning, LogicalOperator &op) {
	if (op.type != LogicalOperatorType::LOGICAL_MATERIALIZED_CTE || !IsJoin(*SourceOf(op.children[0])) ||
	    op.Cast<LogicalMaterializedCTE>().materialize == CTEMaterialize::CTE_MATERIALIZE_ALWAYS) {
		return false;
	}
	const auto parts = UncopyableParts(planning, op.children[0]);
	return parts.empty() || &SourceOf(parts[0]) != &SourceOf(op.children[0]);
}

//! The first shared join that is defined within the tree of joins below `op`
optional_ptr<Place> FindSharedJoin(Planning &planning, LogicalOperator &op) {
	for (auto &child : op.children) {
		if (IsSharedJoin(planning, *child)) {
			return &child;
		}
		if (const auto found = IsWithinTree(child) ? FindSharedJoin(planning, *child) : nullptr) {
			return found;
		}
	}
	return nullptr;
}

//! Moves the CTEs that lie between an aggregation and its joins above the aggregation
void LiftSharedJoins(Planning &planning, reference<Place> aggregation) {
	while (auto found = FindSharedJoin(planning, *aggregation.get())) {
		auto cte = std::move(*found);
		*found = std::move(cte->children[1]);
		cte->children[1] = std::move(aggregation.get());
		cte->types = cte->children[1]->types;
		cte->SetEstimatedCardinality(cte->children[1]->estimated_cardinality);
		aggregation.get() = std::move(cte);
		aggregation = aggregation.get()->children[1];
	}
}

//! Whether the join that stands in for the reader is fused, and does not lie within a leaf
bool IsFused(Planning &planning, CTEReader &reader, const MatchOptions &options) {
	if (HasCycleJoin(planning, **reader.aggregation, options)) {
		return true;
	}
	const auto match = MatchAggregation(planning, *reader.aggregation, options);
	auto &leaves = match.leaves;
	if (leaves.empty()) {
		ReportDecision(planning.context, "AGGJOIN", **reader.aggregation, false,
		               "several aggregates share the join, and for one of them " + match.reason);
	}
	const auto is_join = [join = SourceOf(reader.place).get()](const LogicalOperator &op) {
		return &op == join;
	};
	return !leaves.empty() &&
	       std::none_of(leaves.begin(), leaves.end(), [&](auto leaf) { return AnyOperator(*leaf.get(), is_join); });
}

//! Gives each reader a copy of the join and drops the CTE, if every copy is then fused
bool InlineCopies(Planning &planning, Place &cte, vector<CTEReader> &readers, const MatchOptions &options) {
	vector<Place> replaced;
	for (auto &reader : readers) {
		auto &place = reader.place.get();
		auto copy = LogicalProjection::CreateIdentity(place->GetTableIndex()[0], CopyPlan(planning, cte->children[0]));
		replaced.push_back(std::exchange(place, std::move(copy)));
	}
	if (std::all_of(readers.begin(), readers.end(), [&](auto &one) { return IsFused(planning, one, options); })) {
		cte = std::move(cte->children[1]);
		return true;
	}
	for (idx_t index = 0; index < readers.size(); index++) {
		readers[index].place.get() = std::move(replaced[index]);
	}
	return false;
}

void RenameAll(LogicalOperator &op, const vector<ColumnBinding> &from, const vector<ColumnBinding> &to) {
	LogicalOperatorVisitor::EnumerateExpressions(
	    op, [&](unique_ptr<Expression> *expression) { RenameColumns(*expression, from, to); });
	for (auto &child : op.children) {
		RenameAll(*child, from, to);
	}
}

//! Puts a subplan with the same columns in the place of one part of a join
void ReplacePart(LogicalOperator &join, Place &part, const vector<ColumnBinding> &columns, Place replacement) {
	const auto after = replacement->GetColumnBindings();
	part = make_uniq<LogicalDummyScan>(after[0].table_index);
	RenameAll(join, columns, after);
	part = std::move(replacement);
}

void InlineSharedJoin(Planning &planning, Place &top, const MatchOptions &options) {
	auto &shared = top->Cast<LogicalMaterializedCTE>();
	vector<CTEReader> readers;
	FindReaders(shared.children[1], shared.table_index, nullptr, readers);
	if (readers.empty() || !std::all_of(readers.begin(), readers.end(), [](auto &one) { return one.aggregation; })) {
		return;
	}
	// What cannot be copied, such as a data frame or a sample, is kept in a CTE of its own above the join's.
	const auto parts = UncopyableParts(planning, shared.children[0]);
	reference<Place> cte = top;
	for (auto &part : parts) {
		const auto columns = part.get()->GetColumnBindings();
		auto kept = KeepRows(planning, std::move(part.get()));
		ReplacePart(*shared.children[0], part, columns, ReadKeptRows(planning, *kept));
		kept->SetEstimatedCardinality(shared.estimated_cardinality);
		kept->children[1] = std::move(cte.get());
		cte.get() = std::move(kept);
		cte = cte.get()->children[1];
	}
	if (InlineCopies(planning, cte, readers, options)) {
		return;
	}
	for (auto &part : parts) {
		ReplacePart(*shared.children[0], part, part.get()->GetColumnBindings(),
		            std::move(top->children[0]->children[0]));
		top = std::move(top->children[1]);
	}
}

void InlineSharedJoins(Planning &planning, Place &place, const MatchOptions &options) {
	if (IsAggregation(*place)) {
		LiftSharedJoins(planning, place);
	}
	// Inner CTEs come first, since they may read outer ones.
	for (idx_t child = 0; child < ChildrenRunOnce(*place); child++) {
		InlineSharedJoins(planning, place->children[child], options);
	}
	const auto recurses = [](const LogicalOperator &op) {
		return op.type == LogicalOperatorType::LOGICAL_RECURSIVE_CTE;
	};
	if (IsSharedJoin(planning, *place) && !AnyOperator(*place, recurses)) {
		InlineSharedJoin(planning, place, options);
	}
}

} // namespace

void InlineSharedJoins(Planning &planning) {
	// Where statistics cannot be trusted, the tables may also change between one copy's scans and the next's.
	if (const auto options = OptionsFor(planning); options && options->trust_statistics) {
		InlineSharedJoins(planning, planning.plan, *options);
	}
}

} // namespace merganser
