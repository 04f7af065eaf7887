#include "plan/plan_translator.hpp"

#include "compat/compat.hpp"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/planner/expression/bound_window_expression.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_any_join.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_distinct.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_set_operation.hpp"
#include "plan/pass.hpp"

namespace merganser {

static optional_ptr<unique_ptr<LogicalOperator>> FindBodyOfCTE(LogicalOperator &op, TableIndex cte) {
	if (op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE &&
	    op.Cast<LogicalMaterializedCTE>().table_index == cte) {
		return &op.children[0];
	}
	for (auto &child : op.children) {
		if (const auto found = FindBodyOfCTE(*child, cte)) {
			return found;
		}
	}
	return nullptr;
}

size_t PlanTranslator::ReadOperator(unique_ptr<LogicalOperator> &place, bool lists_columns) {
	auto &op = *place;
	OperatorForm form {};
	form.operation = EnumUtil::ToChars(op.type);
	form.name = rust::String::lossy(op.GetName());
	form.rows =
	    static_cast<double>(op.has_estimated_cardinality ? op.estimated_cardinality : op.EstimateCardinality(context));
	for (auto &child : op.children) {
		form.children.push_back(ReadOperator(child, op.type == LogicalOperatorType::LOGICAL_UNION));
	}
	ReadDetails(op, form);
	const auto makes_none = op.type == LogicalOperatorType::LOGICAL_FILTER || (IsJoin(op) && form.variant != "MARK");
	for (const auto &binding : lists_columns || !makes_none ? op.GetColumnBindings() : vector<ColumnBinding>()) {
		form.columns.push_back({NumberOf(binding.table_index), static_cast<size_t>(binding.column_index)});
	}
	plan.operators.push_back(std::move(form));
	places.emplace_back(place);
	return places.size() - 1;
}

void PlanTranslator::ReadDetails(LogicalOperator &op, OperatorForm &form) {
	const auto read_all = [&](const vector<unique_ptr<Expression>> &expressions) {
		for (const auto &expression : expressions) {
			form.expressions.push_back(Read(expression->Copy()));
		}
	};
	const auto read_order = [&](const vector<BoundOrderByNode> &keys) {
		for (const auto &key : keys) {
			form.order.push_back({Read(key.expression->Copy()), key.type == OrderType::DESCENDING,
			                      key.null_order == OrderByNullType::NULLS_FIRST});
		}
	};
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_GET:
		return form.scan.push_back(ReadScan(op.Cast<LogicalGet>()));
	case LogicalOperatorType::LOGICAL_PROJECTION:
	case LogicalOperatorType::LOGICAL_FILTER:
		return read_all(op.expressions);
	case LogicalOperatorType::LOGICAL_COMPARISON_JOIN:
		form.variant = EnumUtil::ToChars(op.Cast<LogicalComparisonJoin>().join_type);
		for (const auto &condition : op.Cast<LogicalComparisonJoin>().conditions) {
			form.expressions.push_back(Read(JoinCondition::CreateExpression(condition.Copy())));
			form.compares_sides.push_back(condition.IsComparison());
		}
		return;
	case LogicalOperatorType::LOGICAL_ANY_JOIN:
		form.variant = EnumUtil::ToChars(op.Cast<LogicalAnyJoin>().join_type);
		form.compares_sides.push_back(false);
		return form.expressions.push_back(Read(op.Cast<LogicalAnyJoin>().condition->Copy()));
	case LogicalOperatorType::LOGICAL_WINDOW: {
		auto &window = op.expressions[0]->Cast<BoundWindowExpression>();
		if (op.expressions.size() == 1 && window.ArgOrders().empty()) {
			form.variant = EnumUtil::ToChars(window.GetExpressionType());
			read_order(window.OrderBy());
			read_all(window.Partitions());
		}
		return;
	}
	case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY: {
		auto &aggregate = op.Cast<LogicalAggregate>();
		auto &sets = aggregate.grouping_sets;
		const auto has_one_set = sets.empty() || (sets.size() == 1 && sets[0].size() == aggregate.groups.size());
		form.variant = has_one_set && aggregate.grouping_functions.empty() ? "" : "SETS";
		for (const auto &expression : op.expressions) {
			form.aggregates.push_back(ReadAggregate(*expression));
		}
		return read_all(aggregate.groups);
	}
	case LogicalOperatorType::LOGICAL_DISTINCT:
		form.variant = op.Cast<LogicalDistinct>().distinct_type == DistinctType::DISTINCT ? "" : "ON";
		if (const auto &order = op.Cast<LogicalDistinct>().order_by) {
			read_order(order->orders);
		}
		return read_all(op.Cast<LogicalDistinct>().distinct_targets);
	case LogicalOperatorType::LOGICAL_UNION:
		form.variant = op.Cast<LogicalSetOperation>().setop_all ? "ALL" : "";
		return;
	case LogicalOperatorType::LOGICAL_CTE_REF: {
		const auto cte = op.Cast<LogicalCTERef>().cte_index;
		if (auto body = knowledge ? FindBodyOfCTE(*knowledge->plan, cte) : nullptr) {
			const auto known = definitions.find(NumberOf(cte));
			const auto number = known == definitions.end() ? ReadOperator(*body) : known->second;
			form.definition.push_back(definitions[NumberOf(cte)] = number);
		}
		return;
	}
	default:
		return;
	}
}

static ScanStatisticsForm ReadStatistics(ClientContext &context, LogicalGet &get) {
	ScanStatisticsForm form {static_cast<double>(ScanRows(context, get)), {}};
	for (idx_t column = 0; column < get.GetColumnIds().size(); column++) {
		const auto stats = ScanStatistics(context, get, column);
		if (!stats || stats->GetType() != get.GetColumnType(get.GetColumnIds()[column])) {
			form.columns.push_back({});
			continue;
		}
		const auto has_range =
		    stats->GetStatsType() == StatisticsType::NUMERIC_STATS && NumericStats::HasMinMax(*stats);
		form.columns.push_back({true, stats->CanHaveNull(), static_cast<double>(stats->GetDistinctCount()), has_range,
		                        has_range ? AsNumber(NumericStats::Min(*stats)) : 0,
		                        has_range ? AsNumber(NumericStats::Max(*stats)) : 0});
	}
	return form;
}

//! Every field of LogicalGet that bears on the scan's rows shows in the form. docs/upgrading-duckdb.md says to check
//! this against each new release.
ScanForm PlanTranslator::ReadScan(LogicalGet &get) {
	auto &ids = get.GetColumnIds();
	auto &function = get.function;
	ScanForm form {};
	form.function = rust::String::lossy(TextOf(function.GetName()));
	if (get.parameters.size() == 1 && get.named_parameters.empty()) {
		form.source = rust::String::lossy(get.parameters[0].ToSQLString());
	}
	auto &features = form.features;
	features.pruned_files = !get.extra_info.file_filters.empty() || get.extra_info.filtered_files.IsValid();
	features.multi_column_filter = get.table_filters.HasMultiColumnFilters();
	features.row_numbers = std::any_of(ids.begin(), ids.end(), [](auto &id) { return id.IsRowNumberColumn(); });
	features.ordinality = get.ordinality_idx.IsValid() || get.source_ordinality != OrdinalityType::WITHOUT_ORDINALITY;
	features.sample = get.extra_info.sample_options != nullptr;
	features.computed_columns = get.has_pushed_projection;
	features.chosen_row_groups = get.row_group_order_options || !get.scan_partition_indices.empty();
	features.other_input = !get.children.empty() || !get.projected_input.empty() || get.bind_info;
	for (idx_t column = 0; column < ids.size(); column++) {
		const auto is_stored = IsPlainColumn(get, column);
		const auto stored = is_stored ? ids[column].GetPrimaryIndex() : 0;
		const auto takes_filters =
		    is_stored && function.filter_pushdown &&
		    (!function.supports_pushdown_type || function.supports_pushdown_type(*get.bind_data, stored));
		const auto &type = is_stored ? get.GetColumnType(ids[column]) : LogicalType(LogicalType::SQLNULL);
		if (is_stored) {
			column_names[ColumnBinding(get.table_index, ProjectionIndex(column))] =
			    TextOf(get.GetColumnName(ids[column]));
		}
		form.columns.push_back({is_stored, stored, ReadType(type), takes_filters});
	}
	if (knowledge) {
		const auto [entry, is_new] = knowledge->statistics.try_emplace(NumberOf(get.table_index));
		if (is_new) {
			entry->second = ReadStatistics(context, get);
		}
		form.statistics = entry->second;
	}
	return form;
}

vector<ScanTarget> FindScanTargets(ClientContext &context, unique_ptr<LogicalOperator> &subplan,
                                   const Expression &key) {
	PlanTranslator translator(context, nullptr);
	const auto top = translator.ReadOperator(subplan, false);
	const auto form = translator.Read(key.Copy());
	vector<ScanTarget> targets;
	for (const auto &target : filter_targets(translator.plan, top, form)) {
		targets.emplace_back(translator.places[target.scan].get()->Cast<LogicalGet>(), target.column);
	}
	return targets;
}

} // namespace merganser
