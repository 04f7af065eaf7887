#include "duckdb.hpp"

#include "aggjoin/match/match.hpp"
#include "compat/compat.hpp"
#include "duckdb/common/type_visitor.hpp"
#include "duckdb/main/client_context_state.hpp"
#include "duckdb/main/prepared_statement_data.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/planner/binder.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/constant_filter.hpp"
#include "duckdb/planner/filter/in_filter.hpp"
#include "duckdb/planner/filter/optional_filter.hpp"
#include "duckdb/planner/logical_operator_deep_copy.hpp"
#include "duckdb/planner/operator/logical_comparison_join.hpp"
#include "duckdb/planner/operator/logical_filter.hpp"
#include "duckdb/planner/operator/logical_order.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "duckdb/storage/buffer/buffer_pool.hpp"
#include "plan/pass.hpp"

namespace duckdb {
unique_ptr<LogicalProjection> LogicalProjection::CreateIdentity(idx_t table, unique_ptr<LogicalOperator> child) {
	child->ResolveOperatorTypes();
	vector<unique_ptr<Expression>> columns;
	for (auto &binding : child->GetColumnBindings()) {
		columns.push_back(make_uniq<BoundColumnRefExpression>(child->types[columns.size()], binding));
	}
	auto projection = make_uniq<LogicalProjection>(table, std::move(columns));
	projection->AddChild(std::move(child));
	return projection;
}
} // namespace duckdb

namespace merganser {

// The passes whose sources are in duckdb_2_only.txt do nothing.
void HoldBackPushdown(Planning &) {}
void NarrowAsOfInputs(Planning &) {}
void FilterAsOfLefts(Planning &) {}
void FilterAsOfLeftsByDimensions(Planning &) {}
void RegisterSubqueryPass(ExtensionLoader &) {}
void StreamRangeJoins(Planning &) {}
void MatchStages(Planning &, PlanTranslator &, size_t, const MatchOptions &, const MatchRecipe &, Match &) {}
Places FuseStages(Planning &, unique_ptr<LogicalOperator> &, Stages &) { return {}; }

const string &TextOf(const Name &name) { return name; }

size_t NumberOf(TableIndex table) { return NumericCast<size_t>(table); }

const string &CallName(const Expression &expression) {
	static const string none;
	const auto is_plain = expression.GetExpressionClass() == ExpressionClass::BOUND_FUNCTION;
	return is_plain ? expression.Cast<BoundFunctionExpression>().function.name : none;
}

bool IsBuiltIn(const BoundAggregateExpression &aggregate) {
	auto &function = aggregate.function;
	return !function.function_info && (function.catalog_name.empty() || (function.catalog_name == SYSTEM_CATALOG &&
	                                                                     function.schema_name == DEFAULT_SCHEMA));
}

static bool IsCast(const Expression &expression) {
	return expression.GetExpressionClass() == ExpressionClass::BOUND_CAST;
}

bool IsTryCast(const Expression &expression) {
	return IsCast(expression) && expression.Cast<BoundCastExpression>().try_cast;
}

//! BoundCastExpression::CanThrow misses many casts that can fail, such as one to a narrower DECIMAL
static bool CastNeverFails(const LogicalType &from, const LogicalType &to) {
	uint8_t from_width, from_scale, to_width, to_scale;
	if (from.IsIntegral() && to.IsIntegral()) {
		return GetTypeIdSize(from.InternalType()) < GetTypeIdSize(to.InternalType()) &&
		       (from.IsUnsigned() || to.IsSigned());
	}
	// GetDecimalProperties gives a HUGEINT fewer digits than it has.
	const auto is_exact = from.id() == LogicalTypeId::DECIMAL ||
	                      (from.IsIntegral() && GetTypeIdSize(from.InternalType()) <= sizeof(int64_t));
	if (is_exact && to.id() == LogicalTypeId::DECIMAL) {
		from.GetDecimalProperties(from_width, from_scale);
		to.GetDecimalProperties(to_width, to_scale);
		return to_scale >= from_scale && to_width - to_scale >= from_width - from_scale;
	}
	return to == LogicalType::VARCHAR || (from.IsNumeric() && to == LogicalType::DOUBLE);
}

bool DeclaresErrors(const Expression &expression) {
	if (IsCast(expression)) {
		return !IsTryCast(expression) &&
		       !CastNeverFails(expression.Cast<BoundCastExpression>().child->return_type, expression.return_type);
	}
	return !CallName(expression).empty() &&
	       expression.Cast<BoundFunctionExpression>().function.errors == FunctionErrors::CAN_THROW_RUNTIME_ERROR;
}

std::array<unique_ptr<Expression>, 2> SplitBetween(const Expression &between) {
	auto &call = const_cast<BoundBetweenExpression &>(between.Cast<BoundBetweenExpression>());
	return {BoundComparisonExpression::Create(call.LowerComparisonType(), call.input->Copy(), call.lower->Copy()),
	        BoundComparisonExpression::Create(call.UpperComparisonType(), call.input->Copy(), call.upper->Copy())};
}

int Slope(const Expression &, idx_t) { return 0; }

unique_ptr<Expression> MakeCall(const char *name, LogicalType result, scalar_function_t body,
                                vector<unique_ptr<Expression>> arguments) {
	ScalarFunction function(name, {}, result, std::move(body));
	for (auto &argument : arguments) {
		function.arguments.push_back(argument->return_type);
	}
	function.errors = FunctionErrors::CAN_THROW_RUNTIME_ERROR;
	return make_uniq<BoundFunctionExpression>(result, std::move(function), std::move(arguments), nullptr);
}

std::optional<Value> TryCastValue(const Value &value, const LogicalType &type) {
	Value result;
	string error;
	return value.DefaultTryCastAs(type, result, &error) ? std::optional(result) : std::nullopt;
}

void Flatten(const Vector &vector, idx_t rows) { const_cast<Vector &>(vector).Flatten(rows); }

Vector &FieldOf(Vector &structs, idx_t field) { return *StructVector::GetEntries(structs)[field]; }

Parser ParserFor(ClientContext &context) { return Parser(context.GetParserOptions()); }

void EvictDownTo(BufferPool &pool, idx_t bytes) { pool.EvictBlocks(MemoryTag::EXTENSION, 0, bytes); }

bool ExportsSQL(const LogicalOperator &) { return false; }

string WhyHostKeeps(const LogicalComparisonJoin &asof) {
	for (auto &condition : asof.conditions) {
		// DuckDB 2 puts nested intervals into their normal form as it binds the condition.
		if (auto &type = condition.left->return_type;
		    type.IsNested() && TypeVisitor::Contains(type, LogicalTypeId::INTERVAL)) {
			return "a key of type " + type.ToString() + " needs DuckDB 2";
		}
	}
	// 1.4 tests it after the match and 1.5 before, and both fail to bind it if it reads a column that is not selected.
	return asof.predicate ? "an extra predicate needs DuckDB 2" : "";
}

static vector<vector<idx_t> *> ProjectionMaps(LogicalOperator &op, vector<vector<idx_t> *> maps = {}) {
	if (const auto join = dynamic_cast<LogicalJoin *>(&op)) {
		maps.insert(maps.end(), {&join->left_projection_map, &join->right_projection_map});
	} else if (op.type == LogicalOperatorType::LOGICAL_FILTER) {
		maps.push_back(&op.Cast<LogicalFilter>().projection_map);
	} else if (op.type == LogicalOperatorType::LOGICAL_ORDER_BY) {
		maps.push_back(&op.Cast<LogicalOrder>().projection_map);
	}
	for (auto &child : op.children) {
		maps = ProjectionMaps(*child, std::move(maps));
	}
	return maps;
}

//! DuckDB's copy would drop the projection maps, or apply them to the stand-ins for scans, so it does not see them
unique_ptr<LogicalOperator> CopyOperators(Binder &binder, unique_ptr<LogicalOperator> &plan) {
	const auto maps = ProjectionMaps(*plan);
	vector<vector<idx_t>> kept;
	for (const auto map : maps) {
		kept.push_back(std::exchange(*map, {}));
	}
	auto copy = LogicalOperatorDeepCopy(binder, nullptr).DeepCopy(plan);
	const auto copied = ProjectionMaps(*copy);
	for (idx_t index = 0; index < maps.size(); index++) {
		*maps[index] = *copied[index] = kept[index];
	}
	return copy;
}

void ReplanPreparedStatements(ClientContext &context) {
	struct Replanner final : ClientContextState {
		static bool HasExtension(const PhysicalOperator &op) {
			const auto children = op.GetChildren();
			return op.type == PhysicalOperatorType::EXTENSION ||
			       std::any_of(children.begin(), children.end(), HasExtension);
		}
		static RebindQueryInfo Decide(const PreparedStatementData &statement) {
			const auto is_ours = statement.physical_plan && HasExtension(statement.physical_plan->Root());
			return is_ours ? RebindQueryInfo::ATTEMPT_TO_REBIND : RebindQueryInfo::DO_NOT_REBIND;
		}
		RebindQueryInfo OnExecutePrepared(ClientContext &, PreparedStatementCallbackInfo &info,
		                                  RebindQueryInfo) override {
			return Decide(info.prepared_statement);
		}
		RebindQueryInfo OnRebindPreparedStatement(ClientContext &, BindPreparedStatementCallbackInfo &info,
		                                          RebindQueryInfo) override {
			return Decide(info.prepared_statement);
		}
	};
	context.registered_state->GetOrCreate<Replanner>("aggjoin");
}

unique_ptr<BaseStatistics> ScanStatistics(ClientContext &context, LogicalGet &get, idx_t column) {
	if (!IsPlainColumn(get, column)) {
		return nullptr;
	}
	auto &id = get.GetColumnIds()[column];
#if HOST_RELEASE >= 105
	if (get.function.statistics_extended) {
		TableFunctionGetStatisticsInput input(get.bind_data.get(), id);
		return get.function.statistics_extended(context, input);
	}
#endif
	return get.function.statistics ? get.function.statistics(context, get.bind_data.get(), id.GetPrimaryIndex())
	                               : nullptr;
}

idx_t ScanRows(ClientContext &context, LogicalGet &get) {
	const auto source = get.function.cardinality ? get.function.cardinality(context, get.bind_data.get()) : nullptr;
	return source && source->has_estimated_cardinality ? source->estimated_cardinality : 1;
}

vector<vector<hash_t>> SampleHashes(ClientContext &, LogicalGet &, idx_t) { return {}; }

vector<unique_ptr<Expression>> ScanFilters(const LogicalGet &get, const vector<unique_ptr<Expression>> &columns) {
	vector<unique_ptr<Expression>> conditions;
	auto &ids = get.GetColumnIds();
	// A filter names its column by the position in the table, and not among the column ids.
	for (auto &entry : get.table_filters.filters) {
		const auto id = std::find(ids.begin(), ids.end(), ColumnIndex(entry.first));
		conditions.push_back(entry.second->ToExpression(*columns[NumericCast<idx_t>(id - ids.begin())]));
	}
	return conditions;
}

void PushRange(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, ExpressionType comparison,
               Value value) {
	filters.PushFilter(owner, column, make_uniq<OptionalFilter>(make_uniq<ConstantFilter>(comparison, value)));
}

void PushList(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, vector<Value> values) {
	filters.PushFilter(owner, column, make_uniq<OptionalFilter>(make_uniq<InFilter>(std::move(values))));
}

KeySet::KeySet(ClientContext &context, LogicalType, idx_t, const Value &, const Value &) : context(context) {}
void KeySet::Add(Vector &, idx_t) {}
void KeySet::Push(DynamicTableFilterSet &, const PhysicalOperator &, idx_t, const string &) {}

} // namespace merganser
