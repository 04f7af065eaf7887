#include "plan/copy.hpp"

#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/bound_columnref_expression.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_dummy_scan.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"

namespace merganser {

namespace {

using Place = unique_ptr<LogicalOperator>;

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

} // namespace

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

unique_ptr<LogicalMaterializedCTE> KeepRows(Planning &planning, Place rows) {
	auto &binder = planning.optimizer.binder;
	const auto estimate = rows->EstimateCardinality(planning.context);
	Place body = LogicalProjection::CreateIdentity(binder.GenerateTableIndex(), std::move(rows));
	body->SetEstimatedCardinality(estimate);
	body->ResolveOperatorTypes();
	const auto columns = body->types.size();
	return make_uniq<LogicalMaterializedCTE>(Name("shared_leaf"), binder.GenerateTableIndex(), columns, std::move(body),
	                                         nullptr, CTEMaterialize::CTE_MATERIALIZE_ALWAYS);
}

Place ReadKeptRows(Planning &planning, const LogicalMaterializedCTE &cte) {
	auto &body = *cte.children[0];
	vector<Name> names;
	while (names.size() < body.types.size()) {
		names.emplace_back("column" + to_string(names.size()));
	}
	Place reader =
	    make_uniq<LogicalCTERef>(planning.optimizer.binder.GenerateTableIndex(), cte.table_index, body.types, names);
	reader->SetEstimatedCardinality(body.estimated_cardinality);
	return reader;
}

void RenameColumns(unique_ptr<Expression> &expression, const vector<ColumnBinding> &from,
                   const vector<ColumnBinding> &to) {
	ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
	    expression, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &place) {
		    const auto index = NumericCast<idx_t>(std::find(from.begin(), from.end(), column.Binding()) - from.begin());
		    if (index < from.size()) {
			    place = make_uniq<BoundColumnRefExpression>(column.GetAlias(), column.GetReturnType(), to[index]);
		    }
	    });
}

} // namespace merganser
