#include "asof/match/bounds.hpp"

#include "duckdb/common/types/interval.hpp"
#include "duckdb/planner/expression/bound_between_expression.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/expression/bound_comparison_expression.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_constant_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"

namespace merganser {

namespace {

//! How a value changes, for one left row, as the right row gets further away
enum class Trend { STEADY, RISING, FALLING, UNKNOWN };

Trend Reversed(Trend trend) {
	return trend == Trend::RISING ? Trend::FALLING : trend == Trend::FALLING ? Trend::RISING : trend;
}

Trend Combined(Trend a, Trend b) {
	return a == Trend::STEADY || a == b ? b : b == Trend::STEADY ? a : Trend::UNKNOWN;
}

unique_ptr<Expression> Compare(ExpressionType type, const Expression &left, const Value &right) {
	return BoundComparisonExpression::Create(type, left.Copy(), make_uniq<BoundConstantExpression>(right));
}

class BoundFinder {
public:
	explicit BoundFinder(const Timeline &timeline) : timeline(timeline) {
	}

	void Add(unique_ptr<Expression> term) {
		if (term->IsVolatile()) {
			result.filters.push_back(std::move(term));
		} else if (IsSteady(*term)) {
			result.bounds.push_back(std::move(term));
		} else if (term->GetExpressionType() == ExpressionType::COMPARE_BETWEEN) {
			using Between = BoundBetweenExpression;
			const auto &between = term->Cast<BoundFunctionExpression>();
			Add(BoundComparisonExpression::Create(Between::LowerComparisonType(between), Between::Input(between).Copy(),
			                                      Between::LowerBound(between).Copy()));
			Add(BoundComparisonExpression::Create(Between::UpperComparisonType(between), Between::Input(between).Copy(),
			                                      Between::UpperBound(between).Copy()));
		} else if (!BoundComparisonExpression::IsComparison(*term) ||
		           !AddBound(term->Cast<BoundFunctionExpression>())) {
			result.filters.push_back(std::move(term));
		}
	}

	SplitPredicate result;

private:
	//! Adds what bounds follow from the comparison, and returns whether they are all of it
	bool AddBound(const BoundFunctionExpression &comparison) {
		const auto type = comparison.GetExpressionType();
		const bool less = type == ExpressionType::COMPARE_LESSTHAN || type == ExpressionType::COMPARE_LESSTHANOREQUALTO;
		if (!less && type != ExpressionType::COMPARE_GREATERTHAN &&
		    type != ExpressionType::COMPARE_GREATERTHANOREQUALTO) {
			return false;
		}
		const auto &lesser = *comparison.GetChildren()[less ? 0 : 1];
		const auto &greater = *comparison.GetChildren()[less ? 1 : 0];
		if (IsZonedAge(lesser) && greater.GetExpressionClass() == ExpressionClass::BOUND_CONSTANT) {
			return AddZonedBound(comparison, lesser, greater.Cast<BoundConstantExpression>().GetValue());
		}

		has_gaps = false;
		if (Combined(TrendOf(lesser), Reversed(TrendOf(greater))) != Trend::RISING) {
			return false;
		}
		if (!has_gaps) {
			result.bounds.push_back(comparison.Copy());
			return true;
		}
		// A NULL or a NaN, which an infinite time can give, says nothing of the rows beyond
		vector<unique_ptr<Expression>> goes_on;
		goes_on.push_back(Compare(ExpressionType::COMPARE_DISTINCT_FROM, comparison, Value::BOOLEAN(false)));
		for (const auto &side : comparison.GetChildren()) {
			const auto &side_type = side->GetReturnType();
			if (IsSteady(*side)) {
				result.bounds.push_back(Compare(ExpressionType::COMPARE_DISTINCT_FROM, *side, Value(side_type)));
			} else if (side_type.IsFloating()) {
				goes_on.push_back(Compare(ExpressionType::COMPARE_EQUAL, *side,
				                          Value::DOUBLE(std::nan("")).DefaultCastAs(side_type)));
			}
		}
		result.bounds.push_back(goes_on.size() == 1 ? std::move(goes_on[0])
		                                            : BoundConjunctionExpression::Create(ExpressionType::CONJUNCTION_OR,
		                                                                                 std::move(goes_on)));
		return false;
	}

	//! An age between TIMESTAMPTZs counts calendar days, so across a change of the clocks it can fall back by up to a
	//! day as the rows get further apart; but never to below one day.
	bool AddZonedBound(const Expression &comparison, const Expression &age, const Value &limit) {
		if (limit.IsNull() || limit < Value::INTERVAL(0, 1, 0)) {
			result.bounds.push_back(comparison.Copy());
			return true;
		}
		auto slack = IntervalValue::Get(limit);
		if (slack.days < NumericLimits<int32_t>::Maximum()) {
			slack.days++;
			result.bounds.push_back(Compare(ExpressionType::COMPARE_LESSTHANOREQUALTO, age, Value::INTERVAL(slack)));
		}
		return false;
	}

	bool IsZonedAge(const Expression &expression) const {
		return timeline.left_time.GetReturnType().id() == LogicalTypeId::TIMESTAMP_TZ &&
		       IsDifference(expression, timeline.forward);
	}

	bool IsDifference(const Expression &expression, bool right_first) const {
		if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) {
			return false;
		}
		const auto &call = expression.Cast<BoundFunctionExpression>();
		return call.Function().GetName() == "-" && call.GetChildren().size() == 2 &&
		       call.GetChildren()[right_first ? 1 : 0]->Equals(timeline.left_time) &&
		       call.GetChildren()[right_first ? 0 : 1]->Equals(timeline.right_time);
	}

	bool IsSteady(const Expression &expression) const {
		bool steady = true;
		ExpressionIterator::VisitExpression<BoundReferenceExpression>(
		    expression,
		    [&](const BoundReferenceExpression &column) { steady &= column.Index() < timeline.left_width; });
		return steady;
	}

	Trend TrendOf(const Expression &expression) {
		if (IsSteady(expression)) {
			return Trend::STEADY;
		}
		has_gaps |= expression.GetReturnType().IsFloating();
		if (expression.Equals(timeline.right_time)) {
			return timeline.forward ? Trend::RISING : Trend::FALLING;
		}
		if (expression.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) {
			return Trend::UNKNOWN;
		}
		const auto &call = expression.Cast<BoundFunctionExpression>();
		const auto &arguments = call.GetChildren();
		const auto &name = call.Function().GetName();
		if (BoundCastExpression::IsCast(call)) {
			const auto &child = BoundCastExpression::Child(call);
			const auto &from = child.GetReturnType();
			const auto &to = call.GetReturnType();
			const bool keeps_order = (from.IsNumeric() && to.IsNumeric()) ||
			                         (from.id() == LogicalTypeId::DATE && to.id() == LogicalTypeId::TIMESTAMP);
			return keeps_order && !BoundCastExpression::IsTryCast(call) ? TrendOf(child) : Trend::UNKNOWN;
		}
		if (name == "abs" && (IsDifference(*arguments[0], false) || IsDifference(*arguments[0], true))) {
			return Trend::RISING;
		}
		has_gaps |= name != "-" && name != "+";
		auto trend = Trend::STEADY;
		for (idx_t i = 0; i < arguments.size(); i++) {
			const auto argument = TrendOf(*arguments[i]);
			const auto effect = call.Function().GetArgProperties(i).monotonicity;
			if (argument != Trend::STEADY) {
				trend = Combined(trend, IsMonotonicIncreasing(effect)   ? argument
				                        : IsMonotonicDecreasing(effect) ? Reversed(argument)
				                                                        : Trend::UNKNOWN);
			}
		}
		return trend;
	}

	const Timeline &timeline;
	//! The expressions seen by TrendOf may be NULL or NaN for one right row and not for another
	bool has_gaps = false;
};

} // namespace

SplitPredicate FindBounds(vector<unique_ptr<Expression>> terms, const Timeline &timeline) {
	BoundFinder finder(timeline);
	for (auto &term : terms) {
		finder.Add(std::move(term));
	}
	return std::move(finder.result);
}

} // namespace merganser
