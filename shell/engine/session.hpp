// The C++ half of shell/src/engine.rs, which documents each call.
#pragma once

#include "duckdb/common/box_renderer.hpp"
#include "duckdb/common/error_data.hpp"
#include "duckdb/main/connection.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb/main/query_result_stream.hpp"
#include "duckdb/main/statement_iterator.hpp"
#include "duckdb/parser/simplified_token.hpp"
#include "rust/cxx.h"

namespace merganser::shell {

using namespace duckdb;

struct BoxLayout;
struct Column;
struct Definition;
struct LastResult;
struct Setting;
struct Token;

//! An error whose text is ready to print
struct FormattedError : std::runtime_error {
	using std::runtime_error::runtime_error;
};

class Rows {
public:
	Rows(shared_ptr<ClientContext> context, StatementType type, unique_ptr<QueryResult> submitted);

	StatementReturnType run(bool may_stream);
	rust::Vec<Column> columns() const;
	size_t fetch(bool as_json);
	bool is_null(size_t row, size_t column) const;
	rust::Slice<const uint8_t> value(size_t row, size_t column) const;
	rust::String literal(size_t row, size_t column) const;
	std::unique_ptr<string> draw_box(const BoxLayout &layout) const;

private:
	friend class Session;

	shared_ptr<ClientContext> context;
	StatementType type;
	vector<LogicalType> types;
	vector<Identifier> names;
	//! `run` turns the submitted statement into either a stream or a whole result
	unique_ptr<QueryResult> submitted;
	unique_ptr<QueryResultStream<>> stream;
	shared_ptr<ColumnDataCollection> whole;
	ColumnDataScanState position;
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
	std::unique_ptr<Rows> submit(bool may_spill);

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
	bool offer_as_last(const Rows &rows) const;
	bool take_last_was_read() const;
	rust::Vec<Definition> definitions() const;

private:
	DuckDB database;
	Connection connection;
	//! Owned by the database
	LastResult *last;
};

//! Adds what scripts expect of a database that the shell opened: `getenv`, and warnings that are shown
void LoadShellExtension(DuckDB &database);
//! Lets this connection leave out the keyword of `FROM t` and of `SELECT 1 + 1`, as the official shell does
void EnableShorthand(Connection &connection);

std::unique_ptr<Session> open(rust::Str path, rust::Slice<const Setting> settings);
void interrupt();

rust::String version();
rust::Vec<Token> tokenize(rust::Slice<const uint8_t> sql);
rust::String quote_identifier(rust::Str name);
size_t display_width(rust::Slice<const uint8_t> text);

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
