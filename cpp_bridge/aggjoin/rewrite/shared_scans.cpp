#include "aggjoin/rewrite/shared_scans.hpp"

#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/storage/buffer_manager.hpp"

namespace merganser {

namespace {

unique_ptr<LogicalOperator> &SourceSlot(unique_ptr<LogicalOperator> &slot) {
	return &BelowProjectionsAndFilters(*slot) == slot.get() ? slot : SourceSlot(slot->children[0]);
}

//! Whether its rows depend on nothing but its one parameter and its table filters, and its columns have fixed widths
bool IsPlainParquetScan(const LogicalOperator &op) {
	if (op.type != LogicalOperatorType::LOGICAL_GET) {
		return false;
	}
	auto &get = op.Cast<LogicalGet>();
	auto &name = get.function.GetName();
	auto &ids = get.GetColumnIds();
	const auto is_plain = [&](const ColumnIndex &id) {
		return !id.IsVirtualColumn() && !id.HasChildren() && TypeIsConstantSize(get.GetColumnType(id).InternalType());
	};
	return (name == "parquet_scan" || name == "read_parquet") && get.parameters.size() == 1 &&
	       get.named_parameters.empty() && get.extra_info == ExtraOperatorInfo() && !get.has_pushed_projection &&
	       get.source_ordinality == OrdinalityType::WITHOUT_ORDINALITY && !get.row_group_order_options &&
	       get.scan_partition_indices.empty() && !get.table_filters.HasMultiColumnFilters() && !ids.empty() &&
	       std::all_of(ids.begin(), ids.end(), is_plain) &&
	       (get.projection_ids.empty() || (get.projection_ids.size() == ids.size() &&
	                                       std::is_sorted(get.projection_ids.begin(), get.projection_ids.end())));
}

//! A plan with the rows and the bindings of `get`, which reads a CTE of these `columns`
unique_ptr<LogicalOperator> ReadFromCTE(Binder &binder, LogicalGet &get, TableIndex cte,
                                        const vector<ColumnIndex> &columns) {
	vector<LogicalType> types;
	vector<Identifier> names;
	for (auto &id : columns) {
		types.push_back(get.GetColumnType(id));
		names.push_back(get.GetColumnName(id));
	}
	const auto table = binder.GenerateTableIndex();
	unique_ptr<LogicalOperator> rows = make_uniq<LogicalCTERef>(table, cte, types, names);
	rows->SetEstimatedCardinality(get.estimated_cardinality);

	vector<unique_ptr<Expression>> own;
	for (auto &id : get.GetColumnIds()) {
		const auto column = NumericCast<idx_t>(std::find(columns.begin(), columns.end(), id) - columns.begin());
		own.push_back(make_uniq<BoundColumnRefExpression>(names[column], types[column],
		                                                  ColumnBinding(table, ProjectionIndex(column))));
	}
	if (get.table_filters.HasFilters()) {
		auto filter = make_uniq<LogicalFilter>();
		for (auto &entry : get.table_filters) {
			filter->expressions.push_back(entry.Filter().ToExpression(*own[entry.GetIndex().GetIndex()]));
		}
		filter->SetEstimatedCardinality(get.estimated_cardinality);
		filter->children.push_back(std::move(rows));
		rows = std::move(filter);
	}
	auto projection = make_uniq<LogicalProjection>(get.table_index, std::move(own));
	projection->SetEstimatedCardinality(get.estimated_cardinality);
	projection->children.push_back(std::move(rows));
	return projection;
}

} // namespace

unique_ptr<LogicalMaterializedCTE> ShareScans(Binder &binder, Match &match) {
	vector<ColumnIndex> columns;
	idx_t reads = 0;
	for (auto &leaf : match.leaves) {
		auto &source = *SourceSlot(leaf.slot);
		if (!IsPlainParquetScan(source)) {
			return nullptr;
		}
		auto &get = source.Cast<LogicalGet>();
		auto &first = SourceSlot(match.leaves[0].slot)->Cast<LogicalGet>();
		if (!Value::NotDistinctFrom(get.parameters[0], first.parameters[0]) ||
		    get.returned_types != first.returned_types) {
			return nullptr;
		}
		for (auto &id : get.GetColumnIds()) {
			reads++;
			if (std::find(columns.begin(), columns.end(), id) == columns.end()) {
				columns.push_back(id);
			}
		}
	}
	const auto memory = BufferManager::GetBufferManager(binder.context).GetMaxMemory();
	if (!match.planner->shares_scans(reads, columns.size(), memory)) {
		return nullptr;
	}

	const auto cte = binder.GenerateTableIndex();
	unique_ptr<LogicalOperator> scan;
	for (auto &leaf : match.leaves) {
		auto &slot = SourceSlot(leaf.slot);
		scan = std::exchange(slot, ReadFromCTE(binder, slot->Cast<LogicalGet>(), cte, columns));
	}
	auto &get = scan->Cast<LogicalGet>();
	const auto column_count = columns.size();
	get.table_index = binder.GenerateTableIndex();
	get.SetColumnIds(std::move(columns));
	get.projection_ids.clear();
	get.table_filters.ClearFilters();
	get.dynamic_filters.reset();
	return make_uniq<LogicalMaterializedCTE>(Identifier("shared_scan"), cte, column_count, std::move(scan), nullptr,
	                                         CTEMaterialize::CTE_MATERIALIZE_ALWAYS);
}

} // namespace merganser
