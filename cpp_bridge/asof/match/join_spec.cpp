#include "asof/match/join_spec.hpp"

#include "asof/match/bounds.hpp"
#include "duckdb/common/enum_util.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"

namespace merganser {

namespace {

vector<idx_t> ProjectedColumns(const vector<ProjectionIndex> &projection_map, idx_t column_count) {
	vector<idx_t> columns;
	for (idx_t i = 0; i < (projection_map.empty() ? column_count : projection_map.size()); i++) {
		columns.push_back(projection_map.empty() ? i : idx_t(projection_map[i]));
	}
	return columns;
}

//! Where `value` is in `list`, to which it is added if need be
idx_t Intern(vector<idx_t> &list, idx_t value) {
	const auto position = NumericCast<idx_t>(std::find(list.begin(), list.end(), value) - list.begin());
	if (position == list.size()) {
		list.push_back(value);
	}
	return position;
}

void ForEachColumn(unique_ptr<Expression> &expression, const std::function<void(idx_t &)> &visit) {
	if (expression) {
		ExpressionIterator::VisitExpressionMutable<BoundReferenceExpression>(
		    expression,
		    [&](BoundReferenceExpression &column, unique_ptr<Expression> &) { visit(column.IndexMutable()); });
	}
}

unique_ptr<Expression> AllOf(vector<unique_ptr<Expression>> terms) {
	if (terms.size() <= 1) {
		return terms.empty() ? nullptr : std::move(terms[0]);
	}
	auto all = make_uniq<BoundConjunctionExpression>(ExpressionType::CONJUNCTION_AND);
	all->GetChildrenMutable() = std::move(terms);
	return all;
}

string DescribeCondition(const JoinCondition &condition) {
	if (!condition.IsComparison()) {
		return condition.GetJoinExpression().ToString();
	}
	return condition.GetLHS().ToString() + " " + ExpressionTypeToOperator(condition.GetComparisonType()) + " " +
	       condition.GetRHS().ToString();
}

} // namespace

bool IsInequality(const JoinCondition &condition) {
	return condition.IsComparison() && condition.GetComparisonType() != ExpressionType::COMPARE_EQUAL &&
	       condition.GetComparisonType() != ExpressionType::COMPARE_NOT_DISTINCT_FROM;
}

JoinSpec::JoinSpec(const LogicalComparisonJoin &join, const vector<bool> &unread) {
	left.is_outer = IsLeftOuterJoin(join.join_type);
	right.is_outer = IsRightOuterJoin(join.join_type);
	left.input_types = join.children[0]->types;
	right.input_types = join.children[1]->types;
	const auto left_width = left.input_types.size();

	vector<unique_ptr<Expression>> terms;
	for (const auto &condition : join.conditions) {
		if (!condition.IsComparison()) {
			terms.push_back(condition.GetJoinExpression().Copy());
		} else if (!IsInequality(condition)) {
			keys.push_back({KindOf(condition.GetLHS().GetReturnType()),
			                condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM});
			left.keys_and_time.push_back(condition.GetLHS().Copy());
			right.keys_and_time.push_back(condition.GetRHS().Copy());
		}
	}
	const auto &inequality = *std::find_if(join.conditions.begin(), join.conditions.end(), IsInequality);
	const auto comparison = inequality.GetComparisonType();
	forward = comparison == ExpressionType::COMPARE_LESSTHAN || comparison == ExpressionType::COMPARE_LESSTHANOREQUALTO;
	strict = comparison == ExpressionType::COMPARE_LESSTHAN || comparison == ExpressionType::COMPARE_GREATERTHAN;
	left.keys_and_time.push_back(inequality.GetLHS().Copy());
	right.keys_and_time.push_back(inequality.GetRHS().Copy());

	auto right_time = inequality.GetRHS().Copy();
	ForEachColumn(right_time, [&](idx_t &column) { column += left_width; });
	LogicalFilter::SplitPredicates(terms);
	auto predicate = FindBounds(std::move(terms), {inequality.GetLHS(), *right_time, left_width, forward});
	bounds = AllOf(std::move(predicate.bounds));
	filter = AllOf(std::move(predicate.filters));

	left.output = ProjectedColumns(join.left_projection_map, left_width);
	for (idx_t column = 0; column < left.output.size(); column++) {
		written_columns.push_back(column);
	}
	for (const auto column : ProjectedColumns(join.right_projection_map, right.input_types.size())) {
		const auto position = written_columns.size() + unread_columns.size();
		if (unread[column]) {
			unread_columns.push_back(position);
		} else {
			written_columns.push_back(position);
			right.output.push_back(column);
		}
	}

	NumberTestedColumns();

	description["Join Type"] = EnumUtil::ToString(join.join_type);
	description["Conditions"] = StringUtil::Join(join.conditions, join.conditions.size(), "\n", DescribeCondition);
	if (HasPredicate()) {
		description["Search"] = !filter ? "nearest row only" : bounds ? "steps within a bound" : "steps";
	}
}

void JoinSpec::NumberTestedColumns() {
	const auto left_width = left.input_types.size();
	// The right's tested columns are numbered after all of the left's
	for (auto part : {&bounds, &filter}) {
		ForEachColumn(*part, [&](idx_t &column) {
			if (column < left_width) {
				Intern(left.tested, column);
			}
		});
	}
	for (auto part : {&bounds, &filter}) {
		ForEachColumn(*part, [&](idx_t &column) {
			column = column < left_width ? Intern(left.tested, column)
			                             : left.tested.size() + Intern(right.tested, column - left_width);
		});
	}
}

bool JoinSpec::SharesIndexWith(const JoinSpec &other) const {
	const auto are_alike = [](const AsOfKey &a, const AsOfKey &b) {
		return a.nullable == b.nullable;
	};
	return shared_input.IsValid() && shared_input == other.shared_input && right.output == other.right.output &&
	       right.tested == other.right.tested &&
	       Expression::ListEquals(right.keys_and_time, other.right.keys_and_time) &&
	       std::equal(keys.begin(), keys.end(), other.keys.begin(), are_alike);
}

rust::Vec<ValueKind> KindsOf(const vector<LogicalType> &types, const vector<idx_t> &columns) {
	rust::Vec<ValueKind> kinds;
	for (const auto column : columns) {
		kinds.push_back(KindOf(types[column]));
	}
	return kinds;
}

AsOfSpec JoinSpec::Describe() const {
	const auto describe = [](const SideSpec &side) {
		return AsOfSide {KindsOf(side.input_types, side.output), KindsOf(side.input_types, side.tested), side.is_outer};
	};
	AsOfSpec spec {};
	std::copy(keys.begin(), keys.end(), std::back_inserter(spec.keys));
	spec.time = KindOf(right.keys_and_time.back()->GetReturnType());
	spec.forward = forward;
	spec.strict = strict;
	spec.left = describe(left);
	spec.right = describe(right);
	for (const auto column : right.tested) {
		const auto output = std::find(right.output.begin(), right.output.end(), column);
		spec.tested_outputs.push_back(NumericCast<size_t>(output - right.output.begin()));
	}
	return spec;
}

} // namespace merganser
