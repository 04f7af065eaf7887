// What differs in meaning between the releases of DuckDB. duckdb_2.cpp and duckdb_1.cpp each implement all of it.
// What differs only in spelling is in backports.hpp, so the rest of the bridge is written for DuckDB 2.0 alone.

#pragma once

#include "duckdb/function/scalar_function.hpp"
#include "duckdb/planner/expression_iterator.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "duckdb/storage/statistics/base_statistics.hpp"

#include <optional>

// 104 or 105 where scripts/build-extension builds for DuckDB 1.4 or 1.5
#ifndef HOST_RELEASE
#define HOST_RELEASE 200
#endif

namespace duckdb {
class Binder;
class BloomFilter;
class BoundAggregateExpression;
class BufferPool;
class LogicalComparisonJoin;
class Parser;
} // namespace duckdb

namespace merganser {
using namespace duckdb;

//! Whether a sum of DECIMALs fails beyond 38 digits, and not only beyond 128 bits
constexpr bool CHECKS_DECIMAL_SUMS = HOST_RELEASE >= 200;
//! Whether a source may give an empty chunk before its last. DuckDB 1.4 takes that for the end of its batches.
constexpr bool TAKES_EMPTY_CHUNKS = HOST_RELEASE >= 105;

//! An Identifier, or before DuckDB 2 a string
using Name = decltype(LogicalGet::names)::value_type;

const string &TextOf(const Name &name);
size_t NumberOf(TableIndex table);
std::optional<Value> TryCastValue(const Value &value, const LogicalType &type);
//! A parser with the connection's settings
Parser ParserFor(ClientContext &context);
//! Writes blocks to the temporary directory until the pool holds at most so many bytes
void EvictDownTo(BufferPool &pool, idx_t bytes);
//! Whether the operator is EXPLAIN (SQL), which DuckDB 2 introduced
bool ExportsSQL(const LogicalOperator &op);
//! Why this release must run the ASOF join itself, or nothing
string WhyHostKeeps(const LogicalComparisonJoin &asof);
//! A copy with table indexes of its own, and the same projection maps
unique_ptr<LogicalOperator> CopyOperators(Binder &binder, unique_ptr<LogicalOperator> &plan);
//! Our plans rely on statistics, so a prepared statement that has one must be planned anew for each run
void ReplanPreparedStatements(ClientContext &context);

//===--------------------------------------------------------------------===//
// Expressions. Casts, comparisons and BETWEEN are functions in DuckDB 2, and classes of their own before it.
//===--------------------------------------------------------------------===//

//! The name is empty unless the expression is a function, and none of those three
const string &CallName(const Expression &expression);
//! False for a function of another schema, and for one that was registered through the C API, whatever its name
bool IsBuiltIn(const BoundAggregateExpression &aggregate);
bool IsTryCast(const Expression &expression);
//! Whether DuckDB says that this call, apart from its operands, can fail
bool DeclaresErrors(const Expression &expression);
std::array<unique_ptr<Expression>, 2> SplitBetween(const Expression &between);
//! 1 if the call never falls as this argument rises, -1 if it never rises, and 0 if that is not known
int Slope(const Expression &call, idx_t argument);
//! A call to a function that is in no catalog, and that may fail
unique_ptr<Expression> MakeCall(const char *name, LogicalType result, scalar_function_t body,
                                vector<unique_ptr<Expression>> arguments);

//===--------------------------------------------------------------------===//
// Vectors. They know their size only in DuckDB 2.
//===--------------------------------------------------------------------===//

void Flatten(const Vector &vector, idx_t rows);
Vector &FieldOf(Vector &structs, idx_t field);

//===--------------------------------------------------------------------===//
// Scans. A `column` is a position in the scan's column ids, as in a binding.
//===--------------------------------------------------------------------===//

//! Whether the scan gives the column as it is stored
inline bool IsPlainColumn(const LogicalGet &get, idx_t column) {
	auto &ids = get.GetColumnIds();
	return column < ids.size() && !ids[column].IsVirtualColumn() && !ids[column].HasChildren() &&
	       !ids[column].HasType();
}
//! Null if there are none, or the column is not plain
unique_ptr<BaseStatistics> ScanStatistics(ClientContext &context, LogicalGet &get, idx_t column);
//! The estimated rows of the scan before its filters
idx_t ScanRows(ClientContext &context, LogicalGet &get);
//! The hashes of a column's values in a few stretches of rows. There are none if the scan filters that column or is
//! not of a stored table, and before DuckDB 2.
vector<vector<hash_t>> SampleHashes(ClientContext &context, LogicalGet &get, idx_t column);
//! The scan's filters as conditions on `columns`, which has an expression for each of its column ids
vector<unique_ptr<Expression>> ScanFilters(const LogicalGet &get, const vector<unique_ptr<Expression>> &columns);

//! These two let a scan skip row groups, and the second some rows too, but rows that fail the test may still come. No
//! value may be NULL.
void PushRange(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, ExpressionType comparison,
               Value value);
void PushList(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, vector<Value> values);

//! A bitmap or a Bloom filter, with which a scan drops most rows that have none of the keys. Before DuckDB 2 it drops
//! nothing.
class KeySet {
public:
	//! The least and the greatest key are of this type, or are NULL if they are not known
	KeySet(ClientContext &context, LogicalType type, idx_t keys, const Value &least, const Value &greatest);

	void Add(Vector &keys, idx_t rows);
	void Push(DynamicTableFilterSet &filters, const PhysicalOperator &owner, idx_t column, const string &label);

private:
	[[maybe_unused]] ClientContext &context;
	const LogicalType type;
	//! One of these two
	struct Bitmap;
	shared_ptr<Bitmap> bitmap;
	shared_ptr<BloomFilter> filter;
};

} // namespace merganser
