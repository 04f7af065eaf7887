#include "asof/match/join_spec.hpp"

#include "asof/match/bounds.hpp"
#include "host/host_pool.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/planner/expression/bound_conjunction_expression.hpp"
#include "duckdb/planner/expression/bound_reference_expression.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"

namespace merganser {

namespace {

vector<idx_t> ProjectedColumns(const vector<ProjectionIndex> &projection_map, idx_t column_count) {
	vector<idx_t> columns;
	for (idx_t i = 0; i < (projection_map.empty() ? column_count : projection_map.size()); i++) {
		columns.push_back(projection_map.empty() ? i : projection_map[i].GetIndex());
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
	return BoundConjunctionExpression::Create(ExpressionType::CONJUNCTION_AND, std::move(terms));
}

SideSpec MakeSide(const vector<LogicalType> &input, const vector<idx_t> &carried,
                  vector<unique_ptr<Expression>> keys_and_time) {
	SideSpec side;
	side.carried = carried.size();
	for (const auto column : carried) {
		side.expressions.push_back(make_uniq<BoundReferenceExpression>(input[column], column));
	}
	std::move(keys_and_time.begin(), keys_and_time.end(), std::back_inserter(side.expressions));
	for (const auto &expression : side.expressions) {
		side.types.push_back(expression->GetReturnType());
	}
	if (side.types.back().InternalType() == PhysicalType::INTERVAL) {
		side.types.back() = LogicalType::HUGEINT;
	}
	return side;
}

} // namespace

bool IsInequality(const JoinCondition &condition) {
	return condition.IsComparison() && condition.GetComparisonType() != ExpressionType::COMPARE_EQUAL &&
	       condition.GetComparisonType() != ExpressionType::COMPARE_NOT_DISTINCT_FROM;
}

JoinSpec::JoinSpec(const LogicalComparisonJoin &join, const vector<bool> &unread) : join_type(join.join_type) {
	const auto &left_types = join.children[0]->types;
	const auto &right_types = join.children[1]->types;
	const auto left_width = left_types.size();

	vector<unique_ptr<Expression>> left_values, right_values, terms;
	for (const auto &condition : join.conditions) {
		if (!condition.IsComparison()) {
			terms.push_back(condition.GetJoinExpression().Copy());
		} else if (!IsInequality(condition)) {
			keys.push_back({KindOf(condition.GetLHS().GetReturnType()),
			                condition.GetComparisonType() == ExpressionType::COMPARE_NOT_DISTINCT_FROM});
			left_values.push_back(condition.GetLHS().Copy());
			right_values.push_back(condition.GetRHS().Copy());
		}
	}
	const auto &inequality = *std::find_if(join.conditions.begin(), join.conditions.end(), IsInequality);
	const auto comparison = inequality.GetComparisonType();
	forward = comparison == ExpressionType::COMPARE_LESSTHAN || comparison == ExpressionType::COMPARE_LESSTHANOREQUALTO;
	strict = comparison == ExpressionType::COMPARE_LESSTHAN || comparison == ExpressionType::COMPARE_GREATERTHAN;
	left_values.push_back(inequality.GetLHS().Copy());
	right_values.push_back(inequality.GetRHS().Copy());

	auto right_time = inequality.GetRHS().Copy();
	ForEachColumn(right_time, [&](idx_t &column) { column += left_width; });
	LogicalFilter::SplitPredicates(terms);
	auto predicate = FindBounds(std::move(terms), {inequality.GetLHS(), *right_time, left_width, forward});
	bounds = AllOf(std::move(predicate.bounds));
	filter = AllOf(std::move(predicate.filters));

	vector<idx_t> left_carried, right_carried;
	left_output = ProjectedColumns(join.left_projection_map, left_width);
	for (const auto column : ProjectedColumns(join.right_projection_map, right_types.size())) {
		right_output.push_back(unread[column] ? optional_idx() : optional_idx(Intern(right_carried, column)));
	}
	output_carried = right_carried.size();

	for (auto part : {&bounds, &filter}) {
		ForEachColumn(*part, [&](idx_t &column) {
			if (column < left_width) {
				Intern(left_carried, column);
			}
		});
	}
	for (auto part : {&bounds, &filter}) {
		ForEachColumn(*part, [&](idx_t &column) {
			column = column < left_width
			             ? Intern(left_carried, column)
			             : left_carried.size() + Intern(predicate_columns, Intern(right_carried, column - left_width));
		});
	}
	left = MakeSide(left_types, left_carried, std::move(left_values));
	right = MakeSide(right_types, right_carried, std::move(right_values));
}

rust::Box<AsOfRule> JoinSpec::MakeRule(ClientContext &context, bool mirrored) const {
	return new_asof_rule(HostPool::Create(context), {keys.data(), keys.size()}, KindOf(right.types.back()),
	                     forward != mirrored, strict);
}

vector<LogicalType> SideSpec::CarriedTypes() const {
	return {types.begin(), types.begin() + NumericCast<int64_t>(carried)};
}

vector<LogicalType> SideSpec::KeyTypes() const {
	return {types.begin() + NumericCast<int64_t>(carried), types.end() - 1};
}

rust::Slice<const ColumnView> SideSpec::View(const DataChunk &prepared, ColumnViews &views) const {
	views.Clear();
	for (idx_t column = carried; column < types.size(); column++) {
		views.AddKey(prepared.data[column], prepared.size());
	}
	return views.Slice();
}

ChunkPreparer::ChunkPreparer(ClientContext &context, const SideSpec &side) : executor(context, side.expressions) {
	vector<LogicalType> types;
	for (const auto &expression : side.expressions) {
		types.push_back(expression->GetReturnType());
	}
	evaluated.Initialize(context, types);
	if (types.back().InternalType() == PhysicalType::INTERVAL) {
		normalized.Initialize(context, side.types);
	}
}

DataChunk &ChunkPreparer::Prepare(DataChunk &input) {
	evaluated.Reset();
	executor.Execute(input, evaluated);
	if (normalized.data.empty()) {
		return evaluated;
	}
	const auto count = evaluated.size();
	const auto time = evaluated.ColumnCount() - 1;
	normalized.Reset();
	for (idx_t column = 0; column < time; column++) {
		normalized.data[column].Reference(evaluated.data[column]);
	}
	views.Clear();
	views.AddKey(evaluated.data[time], count);
	memcpy(FlatVector::GetDataMutable(normalized.data[time]), views.Slice()[0].data, count * sizeof(hugeint_t));
	FlatVector::SetValidity(normalized.data[time], FlatVector::Validity(evaluated.data[time]));
	FlatVector::SetSize(normalized.data[time], count);
	normalized.CheckCardinality(count);
	return normalized;
}

} // namespace merganser
