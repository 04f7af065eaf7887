#include "aggjoin/match/statistics.hpp"

#include "aggjoin/match/compression.hpp"
#include "duckdb/common/types/cast_helpers.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_aggregate.hpp"
#include "duckdb/planner/operator/logical_cteref.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/planner/operator/logical_materialized_cte.hpp"
#include "duckdb/planner/operator/logical_join.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/storage/statistics/base_statistics.hpp"

#include <cmath>

namespace merganser {

namespace {

//! A range with at least this share of its values in use is dense
constexpr double DENSE_SHARE = 0.125;

uint8_t ScaleOf(const LogicalType &type) {
	return type.id() == LogicalTypeId::DECIMAL ? DecimalType::GetScale(type) : 0;
}

bool IsExact(const LogicalType &type) {
	return type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL;
}

//! Infinite for NaN, and for what is no number
double Stored(const Value &value) {
	const auto unknown = std::numeric_limits<double>::infinity();
	if (value.type().id() == LogicalTypeId::DATE) {
		return DateValue::Get(value).days;
	}
	if (!value.type().IsNumeric() && value.type().id() != LogicalTypeId::BOOLEAN) {
		return unknown;
	}
	const auto number = value.GetValue<double>() * std::pow(10.0, ScaleOf(value.type()));
	return std::isnan(number) ? unknown : number;
}

Facts OfScan(ClientContext &context, LogicalGet &get, idx_t column, const LogicalType &type) {
	Facts facts;
	auto &ids = get.GetColumnIds();
	if (column >= ids.size() || ids[column].IsVirtualColumn() || ids[column].HasChildren()) {
		return facts;
	}
	unique_ptr<BaseStatistics> stats;
	if (get.function.statistics_extended) {
		TableFunctionGetStatisticsInput input(get.bind_data.get(), ids[column]);
		stats = get.function.statistics_extended(context, input);
	} else if (get.function.statistics) {
		stats = get.function.statistics(context, get.bind_data.get(), ids[column].GetPrimaryIndex());
	}
	if (!stats || stats->GetType() != type) {
		return facts;
	}
	facts.nullable = stats->CanHaveNull();
	facts.distinct = static_cast<double>(stats->GetDistinctCount());
	// Most writers of Parquet leave NaN out of the least and greatest value
	const auto may_hide_nan = type.IsFloating() && !get.GetTable();
	if (stats->GetStatsType() == StatisticsType::NUMERIC_STATS && NumericStats::HasMinMax(*stats) && !may_hide_nan) {
		const auto low = Stored(NumericStats::Min(*stats)), high = Stored(NumericStats::Max(*stats));
		facts.magnitude = std::max(std::abs(low), std::abs(high));
		const auto range = high - low + 1;
		if (!type.IsFloating() && std::isfinite(range) && range >= 1) {
			const auto rows = static_cast<double>(get.EstimateSourceCardinality(context));
			facts.distinct = facts.distinct > 0 ? std::min(facts.distinct, range) : range <= rows ? range : 0;
			facts.dense = facts.distinct >= DENSE_SHARE * range;
			if (facts.dense && facts.magnitude < 1e15 && GetTypeIdSize(type.InternalType()) <= sizeof(int64_t)) {
				facts.low = std::llround(low);
				facts.high = std::llround(high);
			}
		}
	}
	return facts;
}

optional_ptr<LogicalOperator> FindDefinition(LogicalOperator &op, TableIndex cte) {
	if (op.type == LogicalOperatorType::LOGICAL_MATERIALIZED_CTE &&
	    op.Cast<LogicalMaterializedCTE>().table_index == cte) {
		return op.children[0].get();
	}
	for (auto &child : op.children) {
		if (const auto found = FindDefinition(*child, cte)) {
			return found;
		}
	}
	return nullptr;
}

} // namespace

double MagnitudeLimit(const LogicalType &type) {
	if (type.id() == LogicalTypeId::DECIMAL) {
		return std::pow(10.0, DecimalType::GetWidth(type));
	}
	if (!type.IsIntegral()) {
		return std::numeric_limits<double>::infinity();
	}
	return std::ldexp(1.0, NumericCast<int>(8 * GetTypeIdSize(type.InternalType())) - (type.IsSigned() ? 1 : 0));
}

std::optional<int64_t> ExactCastFactor(const LogicalType &from, const LogicalType &to) {
	if (!IsExact(from) || !IsExact(to) || ScaleOf(to) < ScaleOf(from) || ScaleOf(to) - ScaleOf(from) > 18) {
		return std::nullopt;
	}
	return NumericHelper::POWERS_OF_TEN[ScaleOf(to) - ScaleOf(from)];
}

double EstimateCost(const Expression &expression) {
	double cost = 0;
	auto fixed_width = TypeIsConstantSize(expression.GetReturnType().InternalType());
	ExpressionIterator::EnumerateChildren(expression, [&](const Expression &child) {
		cost += EstimateCost(child);
		fixed_width &= TypeIsConstantSize(child.GetReturnType().InternalType());
	});
	if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) {
		return cost;
	}
	auto &name = expression.Cast<BoundFunctionExpression>().Function().GetName().GetIdentifierName();
	const auto parses = StringUtil::StartsWith(name, "regexp_") || StringUtil::StartsWith(name, "json") ||
	                    StringUtil::StartsWith(name, "->");
	return cost + (parses ? 200 : fixed_width ? 1 : 15);
}

void LeafStatistics::AddLeaf(LogicalOperator &op, bool null_extended) {
	AddOwners(op, null_extended, false);
}

void LeafStatistics::AddOwners(LogicalOperator &op, bool null_extended, bool nulls_within_leaf) {
	bool keeps_rows = op.type == LogicalOperatorType::LOGICAL_FILTER;
	switch (op.type) {
	case LogicalOperatorType::LOGICAL_PROJECTION:
	case LogicalOperatorType::LOGICAL_GET:
		keeps_rows = true;
		owners.emplace(op.GetTableIndex()[0], Owner {op, null_extended, nulls_within_leaf});
		break;
	case LogicalOperatorType::LOGICAL_AGGREGATE_AND_GROUP_BY:
		owners.emplace(op.Cast<LogicalAggregate>().group_index, Owner {op, true, true});
		break;
	case LogicalOperatorType::LOGICAL_CTE_REF:
	case LogicalOperatorType::LOGICAL_DELIM_GET:
		owners.emplace(op.GetTableIndex()[0], Owner {op, true, true});
		break;
	case LogicalOperatorType::LOGICAL_COMPARISON_JOIN:
		keeps_rows = op.Cast<LogicalJoin>().join_type == JoinType::INNER;
		break;
	case LogicalOperatorType::LOGICAL_SECURE_VIEW:
		// Its statistics may tell of rows that the user must not see
		return;
	default:
		break;
	}
	for (auto &child : op.children) {
		AddOwners(*child, null_extended || !keeps_rows, nulls_within_leaf || !keeps_rows);
	}
}

Facts LeafStatistics::Of(const Expression &expression) {
	auto facts = Derive(expression);
	facts.magnitude = std::min(facts.magnitude, MagnitudeLimit(expression.GetReturnType()));
	if (expression.GetReturnType().id() == LogicalTypeId::BOOLEAN && facts.distinct != 1) {
		facts.distinct = 2;
		facts.dense = true;
	}
	return facts;
}

bool LeafStatistics::CanFail(const Expression &expression) {
	if (!expression.CanThrow()) {
		return false;
	}
	bool fails = false;
	if (expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION) {
		auto &function = expression.Cast<BoundFunctionExpression>().Function();
		auto &type = expression.GetReturnType();
		// OfFunction bounds only arithmetic and numeric casts; a division may have a zero divisor
		const auto bounded = type.IsNumeric() && !type.IsUnsigned() && function.GetName() != "%" &&
		                     Derive(expression).magnitude < SAFETY * MagnitudeLimit(type);
		fails = function.GetErrorMode() == FunctionErrors::CAN_THROW_RUNTIME_ERROR && !bounded;
	}
	ExpressionIterator::EnumerateChildren(expression, [&](const Expression &child) { fails |= CanFail(child); });
	return fails;
}

bool LeafStatistics::IsNullOnlyIfUnmatched(const Expression &expression) {
	return Of(expression).nullable && expression.GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF &&
	       without_nulls.count(expression.Cast<BoundColumnRefExpression>().Binding());
}

Facts LeafStatistics::Derive(const Expression &expression) {
	Facts facts;
	switch (expression.GetExpressionClass()) {
	case ExpressionClass::BOUND_COLUMN_REF:
		return OfColumn(expression.Cast<BoundColumnRefExpression>().Binding(), expression.GetReturnType());
	case ExpressionClass::BOUND_CONSTANT: {
		auto &value = expression.Cast<BoundConstantExpression>().GetValue();
		return {value.IsNull(), value.IsNull() ? 0 : std::abs(Stored(value)), 1, true};
	}
	case ExpressionClass::BOUND_FUNCTION:
		return OfFunction(expression);
	case ExpressionClass::BOUND_CASE: {
		auto &choice = expression.Cast<BoundCaseExpression>();
		facts = Of(choice.Else());
		for (auto &check : choice.CaseChecks()) {
			const auto arm = Of(*check.then_expr);
			const auto distinct = facts.distinct > 0 && arm.distinct > 0 ? facts.distinct + arm.distinct : 0;
			facts = {facts.nullable || arm.nullable, std::max(facts.magnitude, arm.magnitude), distinct, false};
		}
		return facts;
	}
	default:
		if (expression.GetExpressionType() == ExpressionType::OPERATOR_COALESCE) {
			facts.magnitude = 0;
			ExpressionIterator::EnumerateChildren(expression, [&](const Expression &child) {
				const auto option = Of(child);
				facts = {facts.nullable && option.nullable, std::max(facts.magnitude, option.magnitude),
				         std::max(facts.distinct, option.distinct), false};
			});
		}
		return facts;
	}
}

Facts LeafStatistics::OfColumn(ColumnBinding binding, const LogicalType &type) {
	if (const auto cached = known.find(binding); cached != known.end()) {
		return cached->second;
	}
	const auto owner = owners.find(binding.table_index);
	if (owner == owners.end()) {
		return Facts();
	}
	auto &op = owner->second.op.get();
	const auto column = binding.column_index.GetIndex();
	Facts facts;
	if (op.type == LogicalOperatorType::LOGICAL_GET) {
		facts = OfScan(context, op.Cast<LogicalGet>(), column, type);
		if (!trusted) {
			facts = {true, Facts().magnitude, facts.distinct, facts.dense};
		}
		if (!facts.nullable && !owner->second.nulls_within_leaf) {
			without_nulls.insert(binding);
		}
	} else if (op.type == LogicalOperatorType::LOGICAL_PROJECTION) {
		facts = Of(*op.expressions[column]);
	} else if (op.type == LogicalOperatorType::LOGICAL_CTE_REF) {
		facts = OfCTE(op, column, type);
	} else if (op.type == LogicalOperatorType::LOGICAL_DELIM_GET) {
		// The distinct values that a subquery is correlated with
		facts.distinct = static_cast<double>(op.EstimateCardinality(context));
	} else {
		auto &groups = op.Cast<LogicalAggregate>().groups;
		facts = Of(*groups[column]);
		if (groups.size() == 1) {
			facts.distinct = std::max(facts.distinct, static_cast<double>(op.EstimateCardinality(context)));
		}
	}
	facts.nullable |= owner->second.null_extended;
	return known[binding] = facts;
}

Facts LeafStatistics::OfCTE(LogicalOperator &reader, idx_t column, const LogicalType &type) {
	auto body = FindDefinition(plan, reader.Cast<LogicalCTERef>().cte_index);
	const auto columns = body ? body->GetColumnBindings() : vector<ColumnBinding>();
	Facts facts;
	if (column < columns.size()) {
		AddOwners(*body, true, true);
		const auto defined = OfColumn(columns[column], type);
		facts.distinct = defined.distinct;
		facts.dense = defined.dense;
	}
	return facts;
}

Facts LeafStatistics::OfFunction(const Expression &expression) {
	auto &function = expression.Cast<BoundFunctionExpression>();
	auto &type = function.GetReturnType();
	vector<Facts> arguments;
	Facts facts;
	facts.distinct = 1;
	for (auto &child : function.GetChildren()) {
		arguments.push_back(Of(*child));
		facts.distinct *= arguments.back().distinct;
	}
	if (BoundCastExpression::IsCast(function)) {
		auto &from = function.GetChildren()[0]->GetReturnType();
		if (const auto factor = ExactCastFactor(from, type)) {
			facts.magnitude = arguments[0].magnitude * static_cast<double>(*factor);
			if (*factor == 1 && GetTypeIdSize(type.InternalType()) <= sizeof(int64_t)) {
				facts = arguments[0];
			}
		} else if (from.IsNumeric() && type.id() == LogicalTypeId::DOUBLE) {
			facts.magnitude = arguments[0].magnitude;
		} else {
			return facts;
		}
		facts.nullable = arguments[0].nullable || BoundCastExpression::IsTryCast(function);
		return facts;
	}
	if (IsCompression(function)) {
		return {arguments[0].nullable, facts.magnitude, arguments[0].distinct, arguments[0].dense};
	}
	auto &name = function.Function().GetName();
	const auto all_numeric = std::all_of(function.GetChildren().begin(), function.GetChildren().end(),
	                                     [](auto &child) { return child->GetReturnType().IsNumeric(); });
	if (!type.IsNumeric() || !all_numeric || arguments.size() != 2) {
		return facts;
	}
	if (name == "+" || name == "-" || name == "*") {
		const auto a = arguments[0].magnitude, b = arguments[1].magnitude;
		// std::fmin turns the NaN of zero times infinity into infinity
		facts.magnitude = std::fmin(name == "*" ? a * b : a + b, facts.magnitude);
		facts.nullable = arguments[0].nullable || arguments[1].nullable;
		facts.dense = name != "*" && type.IsIntegral() && arguments[0].dense && arguments[1].dense;
	} else if (name == "%" && type.IsIntegral() && arguments[1].distinct == 1) {
		facts.magnitude = facts.distinct = arguments[1].magnitude;
		facts.dense = true;
	} else if (name == "//" && type.IsIntegral() && arguments[1].distinct == 1 && arguments[0].dense) {
		facts.distinct = std::ceil(arguments[0].distinct / std::max(arguments[1].magnitude, 1.0));
		facts.dense = true;
	} else if (name == "/" && function.GetChildren()[1]->GetExpressionClass() == ExpressionClass::BOUND_CONSTANT &&
	           type.id() == LogicalTypeId::DOUBLE && std::isnormal(arguments[1].magnitude)) {
		facts.magnitude = arguments[0].magnitude / arguments[1].magnitude;
	}
	return facts;
}

} // namespace merganser
