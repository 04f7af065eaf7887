#include "aggjoin/rewrite/shared_joins.hpp"

#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/logical_operator_deep_copy.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"

namespace merganser {

namespace {

struct Reader {
	reference<unique_ptr<LogicalOperator>> slot;
	//! The aggregation whose join tree it is part of, if any
	optional_ptr<LogicalOperator> aggregation;
};

bool IsWithinTree(LogicalOperator &op) {
	return IsFusableJoin(op) || &BelowProjectionsAndFilters(op) != &op;
}

void FindReaders(unique_ptr<LogicalOperator> &slot, TableIndex cte, optional_ptr<LogicalOperator> aggregation,
                 vector<Reader> &readers) {
	auto &op = *slot;
	if (op.type == LogicalOperatorType::LOGICAL_CTE_REF && op.Cast<LogicalCTERef>().cte_index == cte) {
		readers.push_back({slot, aggregation});
	}
	for (auto &child : op.children) {
		FindReaders(child, cte, IsAggregation(op) ? &op : IsWithinTree(op) ? aggregation : nullptr, readers);
	}
}

//! Whether running it twice gives the same rows, and costs no more than scanning twice
bool IsRepeatable(LogicalOperator &op) {
	bool repeatable;
	if (op.type == LogicalOperatorType::LOGICAL_GET) {
		auto &get = op.Cast<LogicalGet>();
		auto &name = get.function.GetName();
		repeatable = (name == "seq_scan" || name == "parquet_scan" || name == "read_parquet" || name == "range") &&
		             !get.extra_info.sample_options;
	} else {
		repeatable = IsWithinTree(op) || op.type == LogicalOperatorType::LOGICAL_CTE_REF ||
		             op.type == LogicalOperatorType::LOGICAL_EMPTY_RESULT;
	}
	LogicalOperatorVisitor::EnumerateExpressions(op, [&](unique_ptr<Expression> *expression) {
		repeatable &= !(*expression)->IsVolatile() && !(*expression)->HasParameter();
	});
	return repeatable &&
	       std::all_of(op.children.begin(), op.children.end(), [](auto &child) { return IsRepeatable(*child); });
}

//! A copy goes through serialization, which drops them
void CopyEstimates(const LogicalOperator &from, LogicalOperator &to) {
	if (from.has_estimated_cardinality) {
		to.SetEstimatedCardinality(from.estimated_cardinality);
	}
	for (idx_t child = 0; child < from.children.size(); child++) {
		CopyEstimates(*from.children[child], *to.children[child]);
	}
}

bool Contains(const LogicalOperator &op, const LogicalOperator &part) {
	return &op == &part ||
	       std::any_of(op.children.begin(), op.children.end(), [&](auto &child) { return Contains(*child, part); });
}

bool IsSharedJoin(LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE &&
	       op.Cast<LogicalMaterializedCTE>().materialize != CTEMaterialize::CTE_MATERIALIZE_ALWAYS &&
	       IsFusableJoin(BelowProjectionsAndFilters(*op.children[0])) && IsRepeatable(*op.children[0]);
}

//! The first shared join that is defined within the tree of joins below `op`
optional_ptr<unique_ptr<LogicalOperator>> FindDefinition(LogicalOperator &op) {
	for (auto &child : op.children) {
		if (IsSharedJoin(*child)) {
			return &child;
		}
		if (const auto found = IsWithinTree(*child) ? FindDefinition(*child) : nullptr) {
			return found;
		}
	}
	return nullptr;
}

} // namespace

void LiftSharedJoins(unique_ptr<LogicalOperator> &slot) {
	reference<unique_ptr<LogicalOperator>> aggregation = slot;
	while (auto found = FindDefinition(*aggregation.get())) {
		auto cte = std::move(*found);
		*found = std::move(cte->children[1]);
		cte->children[1] = std::move(aggregation.get());
		cte->types = cte->children[1]->types;
		cte->SetEstimatedCardinality(cte->children[1]->estimated_cardinality);
		aggregation.get() = std::move(cte);
		aggregation = aggregation.get()->children[1];
	}
}

void InlineSharedJoin(Binder &binder, unique_ptr<LogicalOperator> &slot, MatchOptions options) {
	if (!IsSharedJoin(*slot)) {
		return;
	}
	auto &cte = slot->Cast<LogicalMaterializedCTE>();
	auto &body = cte.children[0];
	vector<Reader> readers;
	FindReaders(cte.children[1], cte.table_index, nullptr, readers);
	if (readers.empty() ||
	    !std::all_of(readers.begin(), readers.end(), [](const Reader &reader) { return reader.aggregation; })) {
		return;
	}

	vector<unique_ptr<LogicalOperator>> others;
	for (auto &reader : readers) {
		auto copy = LogicalOperatorDeepCopy(binder, nullptr).DeepCopy(body);
		CopyEstimates(*body, *copy);
		others.push_back(LogicalProjection::CreateIdentity(reader.slot.get()->GetTableIndex()[0], std::move(copy)));
	}
	const auto swap_all = [&] {
		for (idx_t index = 0; index < readers.size(); index++) {
			std::swap(readers[index].slot.get(), others[index]);
		}
	};
	swap_all();
	for (auto &reader : readers) {
		const auto result = MatchAggregation(binder.context, *reader.aggregation, options);
		auto &join = BelowProjectionsAndFilters(*reader.slot.get());
		if (!result.match || std::any_of(result.match->leaves.begin(), result.match->leaves.end(),
		                                 [&](const GraphLeaf &leaf) { return Contains(*leaf.slot.get(), join); })) {
			return swap_all();
		}
	}
	slot = std::move(cte.children[1]);
}

} // namespace merganser
