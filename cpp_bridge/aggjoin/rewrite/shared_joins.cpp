// DuckDB computes a join once, as a CTE, when several operators read it: the branches of several DISTINCT aggregates,
// or the equal parts of a long self-join. That builds the very rows which AGGJOIN is there to avoid.

#include "aggjoin/match/match.hpp"
#include "cycles/join_cycles.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_dummy_scan.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"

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

bool IsSharedJoin(Planning &planning, LogicalOperator &op) {
	if (op.type != LogicalOperatorType::LOGICAL_MATERIALIZED_CTE || !IsJoin(*SourceOf(op.children[0])) ||
	    op.Cast<LogicalMaterializedCTE>().materialize == CTEMaterialize::CTE_MATERIALIZE_ALWAYS) {
		return false;
	}
	PlanTranslator translator(planning.context, planning.knowledge);
	const auto body = translator.ReadOperator(op.children[0]);
	return may_copy(translator.plan, body);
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

//! DuckDB copies a plan by serializing it, and binds each scan again. That would expand a glob anew, and forget which
//! files a filter has pruned. So the scans leave the plan while it is copied, and are copied as they are bound.
void SetScansAside(Place &place, vector<pair<reference<Place>, Place>> &scans) {
	// A function that computes its rows, as `range` does, cannot copy its binding and loses nothing in a new one.
	if (place->type == LogicalOperatorType::LOGICAL_GET && place->Cast<LogicalGet>().function.function) {
		const auto table = place->Cast<LogicalGet>().table_index;
		scans.emplace_back(place, std::exchange(place, make_uniq<LogicalDummyScan>(table)));
	}
	for (auto &child : place->children) {
		SetScansAside(child, scans);
	}
}

Place CopyScan(Planning &planning, const LogicalGet &get, TableIndex table) {
	auto copy = make_uniq<LogicalGet>(table, get.function, get.bind_data->Copy(), get.returned_types, get.names,
	                                  get.virtual_columns);
	copy->GetMutableColumnIds() = get.GetColumnIds();
	copy->projection_ids = get.projection_ids;
	copy->table_filters = std::move(*get.table_filters.Copy());
	copy->parameters = get.parameters;
	copy->named_parameters = get.named_parameters;
	copy->extra_info.file_filters = get.extra_info.file_filters;
	copy->extra_info.total_files = get.extra_info.total_files;
	copy->extra_info.filtered_files = get.extra_info.filtered_files;
	auto &statistics = planning.knowledge.statistics;
	statistics.emplace(NumberOf(table), statistics.at(NumberOf(get.table_index)));
	return copy;
}

//! Gives a copy the scans and the estimates of the original
void CompleteCopy(Planning &planning, const LogicalOperator &original, Place &copy) {
	if (copy->type == LogicalOperatorType::LOGICAL_DUMMY_SCAN) {
		copy = CopyScan(planning, original.Cast<LogicalGet>(), copy->Cast<LogicalDummyScan>().table_index);
	}
	if (original.has_estimated_cardinality) {
		copy->SetEstimatedCardinality(original.estimated_cardinality);
	}
	for (idx_t child = 0; child < original.children.size(); child++) {
		CompleteCopy(planning, *original.children[child], copy->children[child]);
	}
}

Place CopyPlan(Planning &planning, Place &original) {
	vector<pair<reference<Place>, Place>> scans;
	SetScansAside(original, scans);
	auto copy = CopyOperators(planning.optimizer.binder, original);
	for (auto &[place, scan] : scans) {
		place.get() = std::move(scan);
	}
	CompleteCopy(planning, *original, copy);
	return copy;
}

//! Whether the join that stands in for the reader is fused, and does not lie within a leaf
bool IsFused(Planning &planning, CTEReader &reader, const MatchOptions &options) {
	if (HasCycleJoin(planning, **reader.aggregation, options)) {
		return true;
	}
	const auto leaves = MatchAggregation(planning, *reader.aggregation, options).leaves;
	const auto is_join = [join = SourceOf(reader.place).get()](const LogicalOperator &op) {
		return &op == join;
	};
	return !leaves.empty() &&
	       std::none_of(leaves.begin(), leaves.end(), [&](auto leaf) { return AnyOperator(*leaf.get(), is_join); });
}

void InlineSharedJoin(Planning &planning, Place &cte, const MatchOptions &options) {
	vector<CTEReader> readers;
	FindReaders(cte->children[1], cte->Cast<LogicalMaterializedCTE>().table_index, nullptr, readers);
	if (readers.empty() || !std::all_of(readers.begin(), readers.end(), [](auto &one) { return one.aggregation; })) {
		return;
	}
	vector<Place> replaced;
	for (auto &reader : readers) {
		auto &place = reader.place.get();
		auto copy = LogicalProjection::CreateIdentity(place->GetTableIndex()[0], CopyPlan(planning, cte->children[0]));
		replaced.push_back(std::exchange(place, std::move(copy)));
	}
	if (std::all_of(readers.begin(), readers.end(), [&](auto &one) { return IsFused(planning, one, options); })) {
		cte = std::move(cte->children[1]);
		return;
	}
	for (idx_t index = 0; index < readers.size(); index++) {
		readers[index].place.get() = std::move(replaced[index]);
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
