// Puts AGGJOIN, or else DIRECT_GROUP_BY, in the place of each aggregation that matches.

#include "aggjoin/operators/logical_aggjoin.hpp"
#include "cycles/logical_cycle_join.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "plan/decisions.hpp"

namespace merganser {

//! A plan with the rows and the bindings of `get`, which reads a CTE of these `columns`
static unique_ptr<LogicalOperator> ReadFromCTE(Binder &binder, LogicalGet &get, TableIndex cte,
                                               const vector<ColumnIndex> &columns) {
	vector<LogicalType> types;
	vector<Name> names;
	for (auto &id : columns) {
		types.push_back(get.GetColumnType(id));
		names.push_back(get.GetColumnName(id));
	}
	const auto table = binder.GenerateTableIndex();
	unique_ptr<LogicalOperator> rows = make_uniq<LogicalCTERef>(table, cte, types, names);
	const auto put_on_top = [&](unique_ptr<LogicalOperator> op) {
		rows->SetEstimatedCardinality(get.estimated_cardinality);
		op->SetEstimatedCardinality(get.estimated_cardinality);
		op->children.push_back(std::move(rows));
		rows = std::move(op);
	};

	vector<unique_ptr<Expression>> own;
	for (auto &id : get.GetColumnIds()) {
		const auto column = NumericCast<idx_t>(std::find(columns.begin(), columns.end(), id) - columns.begin());
		own.push_back(make_uniq<BoundColumnRefExpression>(names[column], types[column],
		                                                  ColumnBinding(table, ProjectionIndex(column))));
	}
	auto filter = make_uniq<LogicalFilter>();
	filter->expressions = ScanFilters(get, own);
	if (!filter->expressions.empty()) {
		put_on_top(std::move(filter));
	}
	put_on_top(make_uniq<LogicalProjection>(get.table_index, std::move(own)));
	return rows;
}

//! In a self-join of a Parquet file, decoding the file for each leaf is most of the work. This makes the leaves read a
//! CTE instead, and returns the CTE, whose second child is still to be set.
static unique_ptr<LogicalOperator> ShareScans(Binder &binder, Match &match) {
	vector<ColumnIndex> columns;
	for (auto &leaf : match.leaves) {
		for (auto &id : SourceOf(leaf)->Cast<LogicalGet>().GetColumnIds()) {
			if (std::find(columns.begin(), columns.end(), id) == columns.end()) {
				columns.push_back(id);
			}
		}
	}
	const auto cte = binder.GenerateTableIndex();
	unique_ptr<LogicalOperator> scan;
	for (auto &leaf : match.leaves) {
		auto &place = SourceOf(leaf);
		scan = std::exchange(place, ReadFromCTE(binder, place->Cast<LogicalGet>(), cte, columns));
	}
	auto &get = scan->Cast<LogicalGet>();
	const auto column_count = columns.size();
	get.table_index = binder.GenerateTableIndex();
	get.SetColumnIds(std::move(columns));
	get.projection_ids.clear();
	get.table_filters.ClearFilters();
	get.dynamic_filters.reset();
	return make_uniq<LogicalMaterializedCTE>(Name("shared_scan"), cte, column_count, std::move(scan), nullptr,
	                                         CTEMaterialize::CTE_MATERIALIZE_ALWAYS);
}

//! Whether there is a join under the aggregation, with no other aggregation in between
static bool ReadsJoin(const LogicalOperator &op) {
	return std::any_of(op.children.begin(), op.children.end(), [](auto &child) {
		return IsJoin(*child) || LogicalCycleJoin::Is(*child) || (!IsAggregation(*child) && ReadsJoin(*child));
	});
}

//! There are no options if aggjoin_mode is 'off'. Right under a LIMIT, DuckDB's own DISTINCT stops early.
static void Fuse(Planning &planning, unique_ptr<LogicalOperator> &place, const std::optional<MatchOptions> &options,
                 bool is_limited = false) {
	if (IsAggregation(*place) && ReadsJoin(*place)) {
		auto match = options ? MatchAggregation(planning, place, *options) : Match();
		ReportDecision(planning.context, AGGJOIN, *place, !match.leaves.empty(),
		               options ? match.reason : "aggjoin_mode is 'off'");
		if (match.stages) {
			for (auto &leaf : FuseStages(planning, place, *match.stages)) {
				Fuse(planning, leaf, options);
			}
			return;
		}
		auto shared = match.shares_scans ? ShareScans(planning.optimizer.binder, match) : nullptr;
		if (!match.leaves.empty()) {
			place = make_uniq<LogicalAggJoin>(planning.context, std::move(place), std::move(match));
		}
		if (shared) {
			shared->SetEstimatedCardinality(place->estimated_cardinality);
			shared->children[1] = std::move(place);
			place = std::move(shared);
		}
	}
	if (IsAggregation(*place) && options && !is_limited) {
		if (auto match = MatchGroupBy(planning, place, *options); !match.leaves.empty()) {
			ReportDecision(planning.context, DIRECT_GROUP_BY, *place, true, match.reason);
			place = make_uniq<LogicalAggJoin>(planning.context, std::move(place), std::move(match));
		}
	}
	const auto type = place->type;
	const auto limits =
	    type == LogicalOperatorType::LOGICAL_LIMIT || (is_limited && type == LogicalOperatorType::LOGICAL_PROJECTION);
	const auto children = ChildrenRunOnce(*place);
	for (idx_t child = 0; child < children; child++) {
		// The readers of a CTE come first, while the statistics of its body can still be read.
		const auto next = type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE ? children - 1 - child : child;
		Fuse(planning, place->children[next], options, limits);
	}
}

void FuseAggregations(Planning &planning) {
	Fuse(planning, planning.plan, OptionsFor(planning));
}

} // namespace merganser
