#include "compat/compat.hpp"

#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/planner/expression/bound_between_expression.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"

namespace merganser {

bool IsCall(const Expression &expression) {
	return expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION;
}

const string &CallName(const Expression &expression) {
	static const string none;
	const auto is_plain = expression.GetExpressionType() == ExpressionType::BOUND_FUNCTION;
	return is_plain ? expression.Cast<BoundFunctionExpression>().Function().GetName().GetIdentifierName() : none;
}

bool IsCast(const Expression &expression) {
	return BoundCastExpression::IsCast(expression);
}

bool IsTryCast(const Expression &expression) {
	return IsCast(expression) && BoundCastExpression::IsTryCast(expression.Cast<BoundFunctionExpression>());
}

bool DeclaresErrors(const Expression &expression) {
	return IsCall(expression) && expression.Cast<BoundFunctionExpression>().Function().GetErrorMode() ==
	                                 FunctionErrors::CAN_THROW_RUNTIME_ERROR;
}

std::array<unique_ptr<Expression>, 2> SplitBetween(const Expression &between) {
	using Between = BoundBetweenExpression;
	auto &call = between.Cast<BoundFunctionExpression>();
	return {BoundComparisonExpression::Create(Between::LowerComparisonType(call), Between::Input(call).Copy(),
	                                          Between::LowerBound(call).Copy()),
	        BoundComparisonExpression::Create(Between::UpperComparisonType(call), Between::Input(call).Copy(),
	                                          Between::UpperBound(call).Copy())};
}

int Slope(const Expression &call, idx_t argument) {
	const auto effect = call.Cast<BoundFunctionExpression>().Function().GetArgProperties(argument).monotonicity;
	return IsMonotonicIncreasing(effect) ? 1 : IsMonotonicDecreasing(effect) ? -1 : 0;
}

unique_ptr<Expression> MakeCall(const char *name, LogicalType result, scalar_function_t body,
                                vector<unique_ptr<Expression>> arguments) {
	vector<LogicalType> types;
	for (auto &argument : arguments) {
		types.push_back(argument->GetReturnType());
	}
	BoundScalarFunction function(ScalarFunction(name, std::move(types), std::move(result), std::move(body)));
	function.SetFallible();
	return make_uniq<BoundFunctionExpression>(std::move(function), std::move(arguments), nullptr);
}

void Flatten(const Vector &vector, [[maybe_unused]] idx_t rows) {
	vector.Flatten();
	D_ASSERT(vector.size() >= rows);
}

bool ReadsPlainly(const LogicalGet &get) {
	auto &ids = get.GetColumnIds();
	return !get.has_pushed_projection && get.source_ordinality == OrdinalityType::WITHOUT_ORDINALITY &&
	       !get.ordinality_idx.IsValid() && !get.row_group_order_options && get.scan_partition_indices.empty() &&
	       !get.table_filters.HasMultiColumnFilters() &&
	       std::none_of(ids.begin(), ids.end(), [](const ColumnIndex &id) { return id.IsRowNumberColumn(); });
}

bool IsPlainColumn(const LogicalGet &get, idx_t column) {
	auto &ids = get.GetColumnIds();
	return column < ids.size() && !ids[column].IsVirtualColumn() && !ids[column].HasChildren() &&
	       !ids[column].HasType();
}

unique_ptr<BaseStatistics> ScanStatistics(ClientContext &context, LogicalGet &get, idx_t column) {
	if (!IsPlainColumn(get, column)) {
		return nullptr;
	}
	auto &id = get.GetColumnIds()[column];
	if (get.function.statistics_extended) {
		TableFunctionGetStatisticsInput input(get.bind_data.get(), id);
		return get.function.statistics_extended(context, input);
	}
	return get.function.statistics ? get.function.statistics(context, get.bind_data.get(), id.GetPrimaryIndex())
	                               : nullptr;
}

idx_t ScanRows(ClientContext &context, LogicalGet &get) {
	return get.EstimateSourceCardinality(context);
}

vector<unique_ptr<Expression>> ScanFilters(const LogicalGet &get, const vector<unique_ptr<Expression>> &columns) {
	vector<unique_ptr<Expression>> conditions;
	for (auto &entry : get.table_filters) {
		conditions.push_back(entry.Filter().ToExpression(*columns[entry.GetIndex()]));
	}
	return conditions;
}

static unique_ptr<Expression> ScannedValue(const LogicalType &type) {
	return make_uniq<BoundReferenceExpression>(type, idx_t(0));
}

static void PushTest(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column,
                     unique_ptr<Expression> test) {
	filters.PushFilter(owner, ProjectionIndex(column), make_uniq<ExpressionFilter>(std::move(test)));
}

void PushRange(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, ExpressionType comparison,
               Value value) {
	auto test = BoundComparisonExpression::Create(comparison, ScannedValue(value.type()),
	                                              make_uniq<BoundConstantExpression>(value));
	PushTest(filters, owner, column, CreateOptionalFilterExpression(std::move(test), value.type()));
}

void PushList(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, vector<Value> values) {
	const auto type = values[0].type();
	auto test = ExpressionFilter::CreateInExpression(ScannedValue(type), std::move(values));
	PushTest(filters, owner, column, CreateOptionalFilterExpression(std::move(test), type));
}

KeySet::KeySet(ClientContext &context, LogicalType type, idx_t keys)
    : context(context), type(std::move(type)), filter(make_shared_ptr<BloomFilter>()) {
	filter->Initialize(context, keys);
}

void KeySet::Add(Vector &keys, idx_t rows) {
	Vector hashes(LogicalType::HASH);
	VectorOperations::Hash(keys, hashes, rows);
	filter->InsertHashes(hashes, *FlatVector::IncrementalSelectionVector(), rows);
}

void KeySet::Push(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, const string &label) {
	filter->Seal(context);
	// DuckDB pauses the filter while it lets most rows through.
	float threshold;
	idx_t vectors;
	GetThresholdAndVectorsToCheck(SelectivityOptionalFilterType::BF, threshold, vectors);
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(ScannedValue(type));
	auto test = make_uniq<BoundFunctionExpression>(
	    BoundScalarFunction(BloomFilterScalarFun::GetFunction(type)), std::move(arguments),
	    make_uniq<BloomFilterFunctionData>(filter, true, label, type, threshold, vectors));
	PushTest(filters, owner, column,
	         CreateSelectivityOptionalFilterExpression(std::move(test), type, threshold, vectors));
}

} // namespace merganser
