// The C++ half of shell/src/engine.rs, which documents each call.
#pragma once

#include "duckdb/common/error_data.hpp"
#include "duckdb/main/connection.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb/main/query_result_stream.hpp"
#include "duckdb/main/statement_iterator.hpp"
#include "rust/cxx.h"

namespace merganser::shell {

using namespace duckdb;

struct BoxLayout;
struct Column;
struct Setting;

//! An error whose text is ready to print
struct FormattedError : std::runtime_error {
	using std::runtime_error::runtime_error;
};

class Rows {
public:
	Rows(shared_ptr<ClientContext> context, unique_ptr<QueryResult> result, bool streaming);

	rust::Vec<Column> columns() const;
	size_t fetch(bool as_json);
	bool is_null(size_t row, size_t column) const;
	rust::Slice<const uint8_t> value(size_t row, size_t column) const;
	std::unique_ptr<string> draw_box(const BoxLayout &layout);

private:
	shared_ptr<ClientContext> context;
	vector<LogicalType> types;
	vector<string> names;
	//! One of these two is set
	unique_ptr<QueryResult> materialized;
	unique_ptr<QueryResultStream<>> stream;
	//! The current batch, and its columns as flat strings, which may point into it
	unique_ptr<DataChunk> chunk;
	vector<Vector> strings;
};

class Statements {
public:
	Statements(shared_ptr<ClientContext> context, string sql);

	bool advance();
	rust::Slice<const uint8_t> text() const;
	bool is_explain() const;
	std::unique_ptr<Rows> execute(bool stream);

private:
	shared_ptr<ClientContext> context;
	string sql;
	unique_ptr<StatementIterator> iterator;
	unique_ptr<SQLStatement> current;
};

class Session {
public:
	Session(const string &path, DBConfig &config);
	~Session();

	std::unique_ptr<Statements> parse(rust::Slice<const uint8_t> sql) const;

private:
	DuckDB database;
	Connection connection;
};

std::unique_ptr<Session> open(rust::Str path, rust::Slice<const Setting> settings);
void interrupt();

} // namespace merganser::shell

namespace rust::behavior {

//! How cxx turns an exception into a Rust error. DuckDB's own what() is JSON.
template <typename Try, typename Fail>
static void trycatch(Try &&call, Fail &&fail) noexcept {
	try {
		call();
	} catch (const merganser::shell::FormattedError &error) {
		fail(error.what());
	} catch (const std::exception &error) {
		fail(duckdb::ErrorData(error).Message());
	}
}

} // namespace rust::behavior
