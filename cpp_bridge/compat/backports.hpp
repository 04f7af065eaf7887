// Members that DuckDB 2 has, and that 1.4 or 1.5 lacks. scripts/build-extension has each of these classes, in a copy of
// the old headers, include its section. No member may be a field or virtual, so that the layout stays the host's. A
// constant stands for a feature that the release does not have.

#if defined(MEMBERS_OF_Expression)
const LogicalType &GetReturnType() const { return return_type; }

#elif defined(MEMBERS_OF_Function) && HOST_RELEASE < 105
const string &GetName() const { return name; }

#elif defined(MEMBERS_OF_AggregateFunction) && HOST_RELEASE < 105
auto GetOrderDependent() const { return order_dependent; }

#elif defined(MEMBERS_OF_BoundAggregateExpression)
auto &Function() const { return function; }
auto &GetChildren() const { return children; }
auto &GetFilter() const { return filter; }
auto &GetOrderBys() const { return order_bys; }
// An aggregate that exports its state has a name of its own.
AggregateStateExportMode StateExportMode() const { return AggregateStateExportMode::NONE; }

#elif defined(MEMBERS_OF_BoundColumnRefExpression)
auto &Binding() const { return binding; }

#elif defined(MEMBERS_OF_BoundComparisonExpression)
static unique_ptr<Expression> Create(ExpressionType type, unique_ptr<Expression> left, unique_ptr<Expression> right) {
	return make_uniq<BoundComparisonExpression>(type, std::move(left), std::move(right));
}

#elif defined(MEMBERS_OF_BoundOperatorExpression) || defined(MEMBERS_OF_BoundConjunctionExpression)
auto &GetChildrenMutable() { return children; }

#elif defined(MEMBERS_OF_BoundConstantExpression)
const Value &GetValue() const { return value; }

#elif defined(MEMBERS_OF_BoundReferenceExpression)
idx_t Index() const { return index; }
idx_t &IndexMutable() { return index; }

#elif defined(MEMBERS_OF_BoundWindowExpression)
auto &Partitions() const { return partitions; }
auto &OrderBy() const { return orders; }
auto &ArgOrders() const { return arg_orders; }

#elif defined(MEMBERS_OF_JoinCondition)
bool IsComparison() const { return true; }
Expression &GetLHS() const { return *left; }
Expression &GetRHS() const { return *right; }
Expression &GetJoinExpression() const { throw InternalException("Every join condition is a comparison"); }
ExpressionType GetComparisonType() const { return comparison; }
JoinCondition Copy() const {
	JoinCondition copy;
	std::tie(copy.left, copy.right, copy.comparison) = std::tuple(left->Copy(), right->Copy(), comparison);
	return copy;
}

#elif defined(MEMBERS_OF_LogicalGet)
static constexpr bool has_pushed_projection = false, bind_info = false;
static constexpr auto source_ordinality = OrdinalityType::WITHOUT_ORDINALITY;
static constexpr std::array<idx_t, 0> scan_partition_indices {};
#if HOST_RELEASE < 105
static constexpr bool row_group_order_options = false;
#endif

#elif defined(MEMBERS_OF_LogicalProjection)
static unique_ptr<LogicalProjection> CreateIdentity(idx_t table, unique_ptr<LogicalOperator> child);

#elif defined(MEMBERS_OF_ColumnIndex)
bool IsRowNumberColumn() const { return false; }
#if HOST_RELEASE < 105
bool HasType() const { return false; }
#endif

#elif defined(MEMBERS_OF_TableFilterSet)
bool HasMultiColumnFilters() const { return false; }
void ClearFilters() { filters.clear(); }

#elif defined(MEMBERS_OF_LogicalCTERef) && HOST_RELEASE < 105
LogicalCTERef(idx_t table, idx_t cte, vector<LogicalType> types, vector<string> names)
    : LogicalCTERef(table, cte, std::move(types), std::move(names), CTEMaterialize::CTE_MATERIALIZE_ALWAYS) {}

#elif defined(MEMBERS_OF_OptimizerExtension) && HOST_RELEASE < 105
template <class CONFIG>
static void Register(CONFIG &config, OptimizerExtension extension) {
	config.optimizer_extensions.push_back(std::move(extension));
}

#elif defined(MEMBERS_OF_ClientContext)
void InterruptCheck() const { interrupted ? throw InterruptException() : void(); }

#elif defined(MEMBERS_OF_StateWithBlockableTasks)
// The caller holds the lock, which only a debug build of DuckDB would check.
SourceResultType BlockSource(const InterruptState &state) { return BlockSource({}, state); }
bool UnblockTasks() { return UnblockTasks({}); }

#elif defined(MEMBERS_OF_BufferManager)
idx_t GetOperatorMemoryLimit() const { return GetQueryMaxMemory(); }

#elif defined(MEMBERS_OF_BufferHandle)
data_ptr_t GetDataMutable() { return Ptr(); }

#elif defined(MEMBERS_OF_DataChunk)
#if HOST_RELEASE < 105
void SetChildCardinality(idx_t rows) { SetCardinality(rows); }
void SetCardinalityUnsafe(idx_t rows) { SetCardinality(rows); }
void CheckCardinality(idx_t rows) { SetCardinality(rows); }
#endif
void Slice(const DataChunk &from, idx_t begin, idx_t end) { Slice(from, {begin, end - begin}, end - begin); }

#elif defined(MEMBERS_OF_ConstantVector)
static void SetNull(Vector &vector, count_t) { vector.Reference(Value(vector.GetType())); }

#elif defined(MEMBERS_OF_FlatVector)
template <class T = data_t>
static T *GetDataMutable(Vector &vector) {
	return reinterpret_cast<T *>(GetData(vector));
}
static const_data_ptr_t GetData(const Vector &vector) { return ConstantVector::GetData(vector); }
static ValidityMask &ValidityMutable(Vector &vector) { return Validity(vector); }
static void SetSize(Vector &, idx_t) {}

#elif defined(MEMBERS_OF_CreateSortKeyHelpers)
static void CreateSortKeyWithValidity(const Vector &input, Vector &keys, const OrderModifiers &order, idx_t rows) {
	CreateSortKeyWithValidity(const_cast<Vector &>(input), keys, order, rows);
}

#elif defined(MEMBERS_OF_ListVector) || defined(MEMBERS_OF_ArrayVector)
static Vector &GetChildMutable(Vector &vector) { return GetEntry(vector); }

#endif
