#include "plan/expression_translator.hpp"

#include "compat/compat.hpp"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "host/column_views.hpp"

#include <cmath>

namespace merganser {

//! A constant's text is read only to find the name of a unit of time
static constexpr idx_t LONGEST_LABEL = 32;

double AsNumber(const Value &value) {
	if (value.type().id() == LogicalTypeId::DATE) {
		return DateValue::Get(value).days;
	}
	if (value.type().id() == LogicalTypeId::TIMESTAMP || value.type().id() == LogicalTypeId::TIMESTAMP_TZ) {
		return static_cast<double>(value.GetValueUnsafe<int64_t>());
	}
	return value.type().IsNumeric() || value.type().id() == LogicalTypeId::BOOLEAN ? value.GetValue<double>() : NAN;
}

static ConstantForm ReadConstant(const Value &value) {
	if (value.IsNull()) {
		return {true, 0, 0, 0, 0};
	}
	if (value.type().id() == LogicalTypeId::INTERVAL) {
		const auto interval = IntervalValue::Get(value);
		return {false, NAN, interval.micros, interval.months, interval.days};
	}
	const auto number = AsNumber(value);
	const auto fits = value.type().IsIntegral() && std::abs(number) < std::ldexp(1.0, 62);
	return {false, number, fits ? value.GetValue<int64_t>() : 0, 0, 0};
}

size_t ExpressionTranslator::ReadType(const LogicalType &type) {
	const size_t number = std::find(types.begin(), types.end(), type) - types.begin();
	if (number == types.size()) {
		const auto is_decimal = type.id() == LogicalTypeId::DECIMAL;
		const auto has_floats = TypeVisitor::Contains(type, [](const LogicalType &part) { return part.IsFloating(); });
		types.push_back(type);
		plan.types.push_back({EnumUtil::ToChars(type.id()), KindOf(type),
		                      is_decimal ? DecimalType::GetWidth(type) : uint8_t(0),
		                      is_decimal ? DecimalType::GetScale(type) : uint8_t(0), type.HasAlias(), SupportsKey(type),
		                      has_floats && type.IsNested()});
	}
	return number;
}

ScalarForm ExpressionTranslator::Read(unique_ptr<Expression> expression) {
	auto &node = *expression;
	ScalarForm form {};
	ExpressionIterator::EnumerateChildren(node, [&](unique_ptr<Expression> &argument) {
		auto placeholder = make_uniq<BoundReferenceExpression>(argument->GetReturnType(), form.arguments.size());
		form.arguments.push_back(Read(std::exchange(argument, std::move(placeholder))));
	});
	form.operation = EnumUtil::ToChars(node.GetExpressionType());
	form.type_number = ReadType(node.GetReturnType());
	form.is_volatile = node.IsVolatile();
	form.declares_errors = DeclaresErrors(node);
	form.is_try_cast = IsTryCast(node);
	switch (node.GetExpressionType()) {
	case ExpressionType::BOUND_COLUMN_REF: {
		const auto binding = node.Cast<BoundColumnRefExpression>().Binding();
		form.column = {NumberOf(binding.table_index), static_cast<size_t>(binding.column_index)};
		const auto known = column_names.find(binding);
		form.label = rust::String::lossy(known == column_names.end() ? string(TextOf(node.GetName())) : known->second);
		break;
	}
	case ExpressionType::BOUND_REF:
		form.column = {0, static_cast<size_t>(node.Cast<BoundReferenceExpression>().Index())};
		break;
	case ExpressionType::VALUE_CONSTANT: {
		const auto &value = node.Cast<BoundConstantExpression>().GetValue();
		form.constant = ReadConstant(value);
		if (value.type().id() == LogicalTypeId::VARCHAR && !value.IsNull()) {
			form.label = rust::String::lossy(StringValue::Get(value).substr(0, LONGEST_LABEL));
		}
		break;
	}
	case ExpressionType::COMPARE_BETWEEN:
		for (const auto &comparison : SplitBetween(node)) {
			form.comparisons.push_back(EnumUtil::ToChars(comparison->GetExpressionType()));
		}
		break;
	case ExpressionType::OPERATOR_CAST:
		form.label = rust::String::lossy(CallName(node));
		break;
	case ExpressionType::BOUND_FUNCTION:
		form.label = rust::String::lossy(CallName(node));
		for (idx_t argument = 0; argument < form.arguments.size(); argument++) {
			form.slopes.push_back(static_cast<int8_t>(Slope(node, argument)));
		}
		break;
	default:
		break;
	}
	form.origin = nodes.size();
	form.identity = identities.emplace(node, form.origin).first->second;
	nodes.push_back(std::move(expression));
	return form;
}

AggregateForm ExpressionTranslator::ReadAggregate(const Expression &expression) {
	auto &aggregate = expression.Cast<BoundAggregateExpression>();
	AggregateForm form {};
	form.name = rust::String::lossy(TextOf(aggregate.Function().GetName()));
	form.type_number = ReadType(aggregate.GetReturnType());
	for (const auto &argument : aggregate.GetChildren()) {
		form.arguments.push_back(Read(argument->Copy()));
	}
	if (aggregate.GetFilter()) {
		form.filter.push_back(Read(aggregate.GetFilter()->Copy()));
	}
	form.has_modifiers = aggregate.IsDistinct() || aggregate.GetOrderBys() || aggregate.IsVolatile();
	form.is_built_in = IsBuiltIn(aggregate);
	if (aggregate.StateExportMode() != AggregateStateExportMode::NONE) {
		ReadStateFields(aggregate.GetReturnType(), "", form);
	}
	return form;
}

void ExpressionTranslator::ReadStateFields(const LogicalType &type, const string &path, AggregateForm &form) {
	if (type.id() != LogicalTypeId::STRUCT) {
		return form.state.push_back({rust::String::lossy(path), ReadType(type)});
	}
	for (const auto &[name, field] : StructType::GetChildTypes(type)) {
		ReadStateFields(field, (path.empty() ? "" : path + ".") + TextOf(name), form);
	}
}

LogicalType ExpressionTranslator::Make(const TypeRecipe &recipe) const {
	return recipe.name.empty() ? types[recipe.number]
	                           : LogicalType(EnumUtil::FromString<LogicalTypeId>(string(recipe.name)));
}

vector<unique_ptr<Expression>> ExpressionTranslator::Make(const rust::Vec<ScalarRecipe> &recipes) const {
	vector<unique_ptr<Expression>> expressions;
	for (const auto &recipe : recipes) {
		expressions.push_back(Make(recipe));
	}
	return expressions;
}

unique_ptr<Expression> ExpressionTranslator::Make(const ScalarRecipe &recipe) const {
	auto arguments = Make(recipe.arguments);
	if (recipe.operation.empty()) {
		auto copy = nodes[recipe.origin]->Copy();
		auto next = arguments.begin();
		ExpressionIterator::EnumerateChildren(*copy,
		                                      [&](unique_ptr<Expression> &place) { place = std::move(*next++); });
		return copy;
	}
	const auto operation = EnumUtil::FromString<ExpressionType>(string(recipe.operation));
	switch (operation) {
	case ExpressionType::BOUND_REF:
		return make_uniq<BoundReferenceExpression>(Make(recipe.result), recipe.index);
	case ExpressionType::VALUE_CONSTANT:
		return make_uniq<BoundConstantExpression>(recipe.text.empty()
		                                              ? Value(Make(recipe.result))
		                                              : Value(string(recipe.text)).DefaultCastAs(Make(recipe.result)));
	case ExpressionType::CONJUNCTION_AND:
	case ExpressionType::CONJUNCTION_OR: {
		auto conjunction = make_uniq<BoundConjunctionExpression>(operation);
		conjunction->GetChildrenMutable() = std::move(arguments);
		return conjunction;
	}
	case ExpressionType::OPERATOR_COALESCE:
	case ExpressionType::OPERATOR_IS_NULL:
	case ExpressionType::OPERATOR_IS_NOT_NULL: {
		auto node = make_uniq<BoundOperatorExpression>(operation, Make(recipe.result));
		node->GetChildrenMutable() = std::move(arguments);
		return node;
	}
	default:
		return BoundComparisonExpression::Create(operation, std::move(arguments[0]), std::move(arguments[1]));
	}
}

void ResolveColumns(unique_ptr<Expression> &expression, const vector<ColumnBinding> &columns) {
	ExpressionIterator::VisitExpressionMutable<BoundColumnRefExpression>(
	    expression, [&](BoundColumnRefExpression &column, unique_ptr<Expression> &place) {
		    const auto found = std::find(columns.begin(), columns.end(), column.Binding());
		    if (found == columns.end()) {
			    throw InternalException("An operator of ours reads %s, which its input does not give",
			                            column.ToString());
		    }
		    place = make_uniq<BoundReferenceExpression>(column.GetAlias(), column.GetReturnType(),
		                                                NumericCast<idx_t>(found - columns.begin()));
	    });
}

} // namespace merganser
