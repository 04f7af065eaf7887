// DuckDB narrows columns before an aggregate or a join and widens them after ("compressed materialization").
// AGGJOIN builds no rows, so it gains nothing from that, and the narrowing holds only for rows that join.
#pragma once

#include "duckdb/planner/expression.hpp"

namespace merganser {
using namespace duckdb;

//! What the expression narrows, if that is what it does
optional_ptr<const Expression> CompressedInput(const Expression &expression);
//! Whether it narrows or widens
bool IsCompression(const Expression &expression);
//! Removes each widening of a narrowing
void CancelCompression(unique_ptr<Expression> &expression);
//! Removes a narrowing that both sides of an equality have
void CancelCompression(unique_ptr<Expression> &left, unique_ptr<Expression> &right);

} // namespace merganser
