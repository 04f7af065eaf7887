#include "compat/compat.hpp"

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/common/vector/struct_vector.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/planner/expression/bound_between_expression.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/filter/table_filter_functions.hpp"
#include "duckdb/planner/logical_operator_deep_copy.hpp"
#include "duckdb/planner/operator/logical_explain.hpp"
#include "duckdb/storage/buffer/buffer_pool.hpp"
#include "duckdb/storage/data_table.hpp"
#include "duckdb/storage/table/scan_state.hpp"
#include "duckdb/transaction/duck_transaction.hpp"

namespace merganser {

const string &TextOf(const Name &name) { return name.GetIdentifierName(); }

size_t NumberOf(TableIndex table) { return NumericCast<size_t>(table.index); }

std::optional<Value> TryCastValue(const Value &value, const LogicalType &type) {
	auto result = value.DefaultTryCastAs(type);
	return result ? std::optional(std::move(*result)) : std::nullopt;
}

Parser ParserFor(ClientContext &context) { return Parser(context); }

void EvictDownTo(BufferPool &pool, idx_t bytes) {
	// The public way to evict is to reserve, and a reservation would make other threads' allocations fail meanwhile.
	struct EvictingPool : BufferPool {
		using BufferPool::EvictBlocks;
	};
	(pool.*&EvictingPool::EvictBlocks)(QueryContext(), MemoryTag::EXTENSION, 0, bytes, nullptr);
}

bool ExportsSQL(const LogicalOperator &op) {
	return op.type == LogicalOperatorType::LOGICAL_EXPLAIN &&
	       op.Cast<LogicalExplain>().explain_type == ExplainType::EXPLAIN_SQL;
}

string WhyHostKeeps(const LogicalComparisonJoin &) { return ""; }

unique_ptr<LogicalOperator> CopyOperators(Binder &binder, unique_ptr<LogicalOperator> &plan) {
	return LogicalOperatorDeepCopy(binder, nullptr).DeepCopy(plan);
}

//! DuckDB 2 does so itself
void ReplanPreparedStatements(ClientContext &) {}

const string &CallName(const Expression &expression) {
	static const string none;
	const auto is_cast = BoundCastExpression::IsCast(expression);
	if (!is_cast && expression.GetExpressionType() != ExpressionType::BOUND_FUNCTION) {
		return none;
	}
	auto &name = expression.Cast<BoundFunctionExpression>().Function().GetName().GetIdentifierName();
	// A cast has a name of its own where the optimizer has added it to narrow or widen a column.
	return !is_cast || StringUtil::StartsWith(name, "__internal_compressed_") ? name : none;
}

bool IsBuiltIn(const BoundAggregateExpression &aggregate) {
	auto &function = aggregate.Function();
	auto &catalog = TextOf(function.GetCatalogName());
	return !function.HasExtraFunctionInfo() &&
	       (catalog.empty() || (catalog == SYSTEM_CATALOG && TextOf(function.GetSchemaName()) == DEFAULT_SCHEMA));
}

bool IsTryCast(const Expression &expression) {
	return BoundCastExpression::IsCast(expression) &&
	       BoundCastExpression::IsTryCast(expression.Cast<BoundFunctionExpression>());
}

bool DeclaresErrors(const Expression &expression) {
	return expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION &&
	       expression.Cast<BoundFunctionExpression>().Function().GetErrorMode() ==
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

Vector &FieldOf(Vector &structs, idx_t field) { return StructVector::GetEntries(structs)[field]; }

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

idx_t ScanRows(ClientContext &context, LogicalGet &get) { return get.EstimateSourceCardinality(context); }

vector<vector<hash_t>> SampleHashes(ClientContext &context, LogicalGet &get, idx_t column) {
	constexpr idx_t STRETCHES = 2;
	auto table = get.GetTable();
	if (!table || !table->IsDuckTable() || get.table_filters.HasFilter(ProjectionIndex(column))) {
		return {};
	}
	auto &id = get.GetColumnIds()[column];
	auto &storage = table->GetStorage();
	ParallelTableScanState row_groups;
	storage.InitializeParallelScan(context, row_groups, {id});
	vector<vector<hash_t>> stretches;
	// Each stretch is the first vector of a row group
	while (stretches.size() < STRETCHES) {
		TableScanState scan;
		scan.Initialize({table->GetStorageIndex(id)}, context);
		if (!storage.NextParallelScan(context, row_groups, scan).IsValid()) {
			break;
		}
		DataChunk rows;
		rows.Initialize(context, {get.GetColumnType(id)});
		storage.Scan(DuckTransaction::Get(context, table->catalog), rows, scan);
		Vector hashes(LogicalType::HASH);
		Flatten(rows.data[0], rows.size());
		VectorOperations::Hash(rows.data[0], hashes, rows.size());
		Flatten(hashes, rows.size());
		auto &stretch = stretches.emplace_back();
		for (idx_t row = 0; row < rows.size(); row++) {
			if (!FlatVector::IsNull(rows.data[0], row)) {
				stretch.push_back(FlatVector::GetData<hash_t>(hashes)[row]);
			}
		}
	}
	return stretches;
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

//! DuckDB tests each row, and pauses the test while it lets most rows through
static void PushRowTest(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column,
                        const LogicalType &type, unique_ptr<Expression> test,
                        SelectivityOptionalFilterType kind = SelectivityOptionalFilterType::BF) {
	float threshold;
	idx_t vectors;
	GetThresholdAndVectorsToCheck(kind, threshold, vectors);
	PushTest(filters, owner, column,
	         CreateSelectivityOptionalFilterExpression(std::move(test), type, threshold, vectors));
}

void PushList(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, vector<Value> values) {
	const auto type = values[0].type();
	// A row is compared with each value in turn
	constexpr idx_t MOST_TESTED_VALUES = 4;
	const auto is_short = values.size() <= MOST_TESTED_VALUES;
	auto test = ExpressionFilter::CreateInExpression(ScannedValue(type), std::move(values));
	is_short ? PushRowTest(filters, owner, column, type, std::move(test))
	         : PushTest(filters, owner, column, CreateOptionalFilterExpression(std::move(test), type));
}

struct KeySet::Bitmap {
	//! DuckDB's own joins make a bitmap of up to this size
	static constexpr idx_t MOST_BITS = idx_t(1) << 26;

	unique_ptr<PrefixRangeFilter> filter;
	unique_ptr<PrefixRangeFilter::BuildState> unmerged;

	//! DuckDB's function only points to its bitmap, and this one keeps it alive
	struct Data final : PrefixRangeFunctionData {
		Data(shared_ptr<Bitmap> bitmap, const string &label, const LogicalType &type, float threshold, idx_t vectors)
		    : PrefixRangeFunctionData(bitmap->filter.get(), true, label, type, threshold, vectors),
		      bitmap(std::move(bitmap)) {}

		unique_ptr<FunctionData> Copy() const override {
			return make_uniq<Data>(bitmap, key_column_name, key_type, selectivity_threshold, n_vectors_to_check);
		}

		const shared_ptr<Bitmap> bitmap;
	};
};

KeySet::KeySet(ClientContext &context, LogicalType type_p, idx_t keys, const Value &least, const Value &greatest)
    : context(context), type(std::move(type_p)) {
	uhugeint_t span;
	if (least.IsNull() || greatest.IsNull() || !PrefixRangeFilter::SupportedType(type) ||
	    !PrefixRangeFilter::TryComputeSpan(least, greatest, span) || span >= Bitmap::MOST_BITS) {
		filter = make_shared_ptr<BloomFilter>();
		filter->Initialize(context, keys);
		return;
	}
	bitmap = make_shared_ptr<Bitmap>();
	bitmap->filter = PrefixRangeFilter::CreatePrefixRangeFilter(type);
	bitmap->filter->Initialize(context, keys, least, greatest, Bitmap::MOST_BITS);
	bitmap->unmerged = bitmap->filter->InitializeBuildState(context);
}

void KeySet::Add(Vector &keys, idx_t rows) {
	if (bitmap) {
		return bitmap->filter->InsertKeys(keys, *bitmap->unmerged);
	}
	Vector hashes(LogicalType::HASH);
	VectorOperations::Hash(keys, hashes, rows);
	filter->InsertHashes(hashes, *FlatVector::IncrementalSelectionVector(), rows);
}

void KeySet::Push(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, const string &label) {
	const auto kind = bitmap ? SelectivityOptionalFilterType::PRF : SelectivityOptionalFilterType::BF;
	float threshold;
	idx_t vectors;
	GetThresholdAndVectorsToCheck(kind, threshold, vectors);
	unique_ptr<FunctionData> data;
	if (bitmap) {
		bitmap->filter->MergeBuildState(*std::exchange(bitmap->unmerged, nullptr));
		data = make_uniq<Bitmap::Data>(bitmap, label, type, threshold, vectors);
	} else {
		filter->Seal(context);
		data = make_uniq<BloomFilterFunctionData>(filter, true, label, type, threshold, vectors);
	}
	vector<unique_ptr<Expression>> arguments;
	arguments.push_back(ScannedValue(type));
	BoundScalarFunction function(bitmap ? PrefixRangeScalarFun::GetFunction(type)
	                                    : BloomFilterScalarFun::GetFunction(type));
	auto test = make_uniq<BoundFunctionExpression>(std::move(function), std::move(arguments), std::move(data));
	PushRowTest(filters, owner, column, type, std::move(test), kind);
}

} // namespace merganser

#ifdef __EMSCRIPTEN__
// Our compiler has every `catch` call _Unwind_CallPersonality, which this host's Emscripten has renamed. The new name
// cannot be declared here: the compiler has it as a variadic function, and would pass the argument in a buffer.
extern "C" [[clang::import_module("env"), clang::import_name("__gxx_wasm_personality_v0")]] int FindHandler(void *);
extern "C" int _Unwind_CallPersonality(void *exception) { return FindHandler(exception); }
#endif
