#pragma once

#include "duckdb/main/connection.hpp"

namespace merganser::shell {

//! Lets this connection leave out the keyword of `FROM t` and of `SELECT 1 + 1`, as the official shell does
void EnableShorthand(duckdb::Connection &connection);

} // namespace merganser::shell
