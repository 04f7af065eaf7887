#include "aggjoin/match/arguments.hpp"

#include "duckdb/common/operator/multiply.hpp"
#include "duckdb/common/types/cast_helpers.hpp"
#include "duckdb/common/types/decimal.hpp"
#include "duckdb/planner/expression/list.hpp"

#include <cmath>

namespace merganser {

namespace {

//! Each product is a state in every summary that it crosses
constexpr idx_t MAX_PRODUCTS = 16;

template <class T>
void Append(rust::Vec<T> &into, const rust::Vec<T> &more) {
	std::copy(more.begin(), more.end(), std::back_inserter(into));
}

bool Scale(Branches &branches, int64_t factor) {
	for (auto &branch : branches) {
		for (auto &product : branch.products) {
			if (!TryMultiplyOperator::Operation(product.coefficient, factor, product.coefficient)) {
				return false;
			}
		}
	}
	return true;
}

//! The least and greatest stored value of an exact type, if they fit a signed word
std::optional<std::pair<int64_t, int64_t>> RangeInOneWord(const LogicalType &type) {
	if (type.id() == LogicalTypeId::DECIMAL && DecimalType::GetWidth(type) <= Decimal::MAX_WIDTH_INT64) {
		const auto limit = NumericHelper::POWERS_OF_TEN[DecimalType::GetWidth(type)];
		return std::pair(1 - limit, limit - 1);
	}
	if (type.IsIntegral() && MagnitudeLimit(type) <= MagnitudeLimit(LogicalType::BIGINT)) {
		return std::pair(Value::MinimumValue(type).GetValue<int64_t>(), Value::MaximumValue(type).GetValue<int64_t>());
	}
	return std::nullopt;
}

//! The sum or the product of two branches, for the rows that are in both
std::optional<QueryBranch> Combine(const QueryBranch &a, const QueryBranch &b, bool multiply) {
	auto both = a;
	Append(both.not_null, b.not_null);
	Append(both.is_true, b.is_true);
	if (!multiply) {
		Append(both.products, b.products);
		return both;
	}
	both.products.clear();
	for (auto &left : a.products) {
		for (auto product : b.products) {
			if (!TryMultiplyOperator::Operation(product.coefficient, left.coefficient, product.coefficient)) {
				return std::nullopt;
			}
			Append(product.factors, left.factors);
			both.products.push_back(std::move(product));
		}
	}
	return both;
}

} // namespace

std::optional<InputRef> ArgumentSplitter::OfOneLeaf(const Expression &expression, bool is_key) {
	const auto leaves = graph.LeavesOf(expression);
	if (leaves.size() > 1) {
		return std::nullopt;
	}
	return graph.AddInput(leaves.empty() ? graph.AnchorLeaf() : *leaves.begin(), expression, is_key, true);
}

std::optional<vector<InputRef>> ArgumentSplitter::Conjuncts(const Expression &condition) {
	if (const auto input = OfOneLeaf(condition)) {
		return vector<InputRef> {*input};
	}
	// One conjunct may be what keeps another from failing
	if (condition.GetExpressionType() != ExpressionType::CONJUNCTION_AND || condition.CanThrow()) {
		return std::nullopt;
	}
	vector<InputRef> inputs;
	for (auto &child : condition.Cast<BoundConjunctionExpression>().GetChildren()) {
		const auto more = Conjuncts(*child);
		if (!more) {
			return std::nullopt;
		}
		inputs.insert(inputs.end(), more->begin(), more->end());
	}
	return inputs;
}

std::optional<Branches> ArgumentSplitter::Split(const Expression &argument) {
	if (const auto input = OfOneLeaf(argument)) {
		return Branches {{{*input}, {}, {{1, {*input}}}}};
	}
	auto polynomial = Expand(argument);
	// The kernels' exact sums count on 64 bits a row
	if (!polynomial ||
	    (!argument.GetReturnType().IsFloating() && polynomial->magnitude >= SAFETY * std::ldexp(1.0, 63))) {
		return SplitUnboundedProduct(argument);
	}
	return std::move(polynomial->branches);
}

std::optional<Branches> ArgumentSplitter::SplitUnboundedProduct(const Expression &argument) {
	auto &type = argument.GetReturnType();
	const auto range = RangeInOneWord(type);
	if (argument.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION || argument.IsVolatile() ||
	    argument.Cast<BoundFunctionExpression>().Function().GetName() != "*" ||
	    !(range || type.id() == LogicalTypeId::DOUBLE)) {
		return std::nullopt;
	}
	auto &factors = argument.Cast<BoundFunctionExpression>().GetChildren();
	const auto left = OfOneLeaf(*factors[0]), right = OfOneLeaf(*factors[1]);
	if (!left || !right) {
		return std::nullopt;
	}
	if (range) {
		graph.query.checks.push_back({{*left, *right}, range->first, range->second});
	}
	return Branches {{{*left, *right}, {}, {{1, {*left, *right}}}}};
}

std::optional<ArgumentSplitter::Polynomial> ArgumentSplitter::Expand(const Expression &expression) {
	auto &type = expression.GetReturnType();
	if (!type.IsNumeric()) {
		return std::nullopt;
	}
	if (graph.LeavesOf(expression).size() <= 1) {
		return ExpandFactor(expression);
	}
	const auto kind = expression.GetExpressionClass();
	auto result = kind == ExpressionClass::BOUND_CASE       ? ExpandCase(expression)
	              : kind == ExpressionClass::BOUND_FUNCTION ? ExpandFunction(expression)
	                                                        : std::nullopt;
	idx_t products = 0;
	for (auto &branch : result ? result->branches : Branches()) {
		products += branch.products.size();
	}
	return products <= MAX_PRODUCTS ? result : std::nullopt;
}

std::optional<ArgumentSplitter::Polynomial> ArgumentSplitter::ExpandFactor(const Expression &expression) {
	auto &type = expression.GetReturnType();
	const auto magnitude = graph.statistics.Of(expression).magnitude;
	if (expression.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT) {
		auto &value = expression.Cast<BoundConstantExpression>().GetValue();
		if (value.IsNull()) {
			return Polynomial {{}, 0};
		}
		if (magnitude == 0 || (type.IsIntegral() && magnitude < 1e18)) {
			return Polynomial {{{{}, {}, {{value.GetValue<int64_t>(), {}}}}}, magnitude};
		}
	}
	// A factor is computed for all of its leaf's rows, whatever CASE it stands in.
	if (graph.statistics.CanFail(expression)) {
		return std::nullopt;
	}
	const auto input = *OfOneLeaf(expression);
	return Polynomial {{{{input}, {}, {{1, {input}}}}}, magnitude};
}

std::optional<ArgumentSplitter::Polynomial> ArgumentSplitter::ExpandCase(const Expression &expression) {
	auto &choice = expression.Cast<BoundCaseExpression>();
	Polynomial result {{}, 0};
	rust::Vec<InputRef> none_before;
	const auto add_arm = [&](const Expression &value, const rust::Vec<InputRef> &conditions) {
		auto arm = Expand(value);
		for (auto &branch : arm ? arm->branches : Branches()) {
			result.branches.push_back(branch);
			Append(result.branches.back().is_true, conditions);
			result.magnitude = std::max(result.magnitude, arm->magnitude);
		}
		return arm.has_value();
	};
	for (auto &check : choice.CaseChecks()) {
		const auto holds = check.when_expr->CanThrow() ? std::nullopt : OfOneLeaf(*check.when_expr);
		if (!holds) {
			return std::nullopt;
		}
		auto conditions = none_before;
		conditions.push_back(*holds);
		if (!add_arm(*check.then_expr, conditions)) {
			return std::nullopt;
		}
		none_before.push_back(*OfOneLeaf(
		    *BoundComparisonExpression::Create(ExpressionType::COMPARE_DISTINCT_FROM, check.when_expr->Copy(),
		                                       make_uniq<BoundConstantExpression>(Value::BOOLEAN(true)))));
	}
	return add_arm(choice.Else(), none_before) ? std::optional(std::move(result)) : std::nullopt;
}

std::optional<ArgumentSplitter::Polynomial> ArgumentSplitter::ExpandFunction(const Expression &expression) {
	auto &function = expression.Cast<BoundFunctionExpression>();
	auto &type = function.GetReturnType();
	auto &name = function.Function().GetName();
	auto &children = function.GetChildren();
	const auto is_cast = BoundCastExpression::IsCast(function), multiply = name == "*", subtract = name == "-";
	// A FLOAT product rounds row by row, and separate sums of floats cancel where each row's difference is exact
	const auto exact = !type.IsFloating() && (is_cast || multiply || name == "+" || (subtract && !type.IsUnsigned()));
	if (!(exact || (multiply && type.id() == LogicalTypeId::DOUBLE))) {
		return std::nullopt;
	}
	auto result = Expand(*children[0]);
	if (!result) {
		return std::nullopt;
	}
	if (is_cast) {
		const auto factor = ExactCastFactor(children[0]->GetReturnType(), type);
		if (!factor || type.IsUnsigned() || !Scale(result->branches, *factor)) {
			return std::nullopt;
		}
		result->magnitude *= static_cast<double>(*factor);
	} else if (children.size() == 1) {
		if (subtract && !Scale(result->branches, -1)) {
			return std::nullopt;
		}
	} else {
		auto right = Expand(*children[1]);
		if (!right || (subtract && !Scale(right->branches, -1)) ||
		    (!exact && std::max(result->magnitude, right->magnitude) > aggjoin_tame_magnitude())) {
			return std::nullopt;
		}
		Branches branches;
		for (auto &a : result->branches) {
			for (auto &b : right->branches) {
				auto both = Combine(a, b, multiply);
				if (!both) {
					return std::nullopt;
				}
				branches.push_back(std::move(*both));
			}
		}
		result = {std::move(branches),
		          multiply ? result->magnitude * right->magnitude : result->magnitude + right->magnitude};
	}
	// DuckDB raises an error for a row that overflows, and no row is ever computed here
	return !exact || result->magnitude < SAFETY * MagnitudeLimit(type) ? result : std::nullopt;
}

} // namespace merganser
