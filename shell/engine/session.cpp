#include "engine/session.hpp"

#include "duckdb/common/box_renderer.hpp"
#include "duckdb/common/box_renderer_context.hpp"
#include "duckdb/common/column_data_collection_render_interface.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/main/client_context.hpp"
#include "engine/shell_extension.hpp"
#include "engine/shorthand.hpp"
#include "merganser-shell/src/engine.rs.h"

namespace merganser::shell {

//! The open session's connection, for the signal handler
static std::atomic<ClientContext *> interruptible;

template <class RESULT>
static void ThrowIfFailed(const RESULT &result) {
	if (result.HasError()) {
		throw FormattedError(result.GetError());
	}
}

static rust::Slice<const uint8_t> Bytes(const char *data, size_t size) {
	return {const_data_ptr_cast(data), size};
}

static ColumnKind KindOf(const LogicalType &type) {
	if (type.IsNested() || type.IsJSONType()) {
		return ColumnKind::Structured;
	}
	switch (type.id()) {
	case LogicalTypeId::BOOLEAN:
		return ColumnKind::Boolean;
	case LogicalTypeId::UBIGINT:
	case LogicalTypeId::HUGEINT:
	case LogicalTypeId::UHUGEINT:
	case LogicalTypeId::DECIMAL:
		return ColumnKind::WideNumber;
	default:
		return type.IsNumeric() ? ColumnKind::Number : ColumnKind::Text;
	}
}

Rows::Rows(shared_ptr<ClientContext> context_p, unique_ptr<QueryResult> result, bool streaming)
    : context(std::move(context_p)), types(result->GetTypes()) {
	for (auto &name : result->GetNames()) {
		names.push_back(name.GetIdentifierName());
	}
	if (streaming) {
		stream = make_uniq<QueryResultStream<>>(std::move(result));
	} else {
		materialized = std::move(result);
	}
}

rust::Vec<Column> Rows::columns() const {
	rust::Vec<Column> result;
	for (idx_t index = 0; index < types.size(); index++) {
		result.push_back({rust::String::lossy(names[index]), KindOf(types[index])});
	}
	return result;
}

size_t Rows::fetch(bool as_json) {
	strings.clear();
	if (stream) {
		chunk = stream->Fetch();
		ThrowIfFailed(*stream);
	} else {
		chunk = materialized->Fetch();
	}
	if (!chunk) {
		return 0;
	}
	for (auto &source : chunk->data) {
		const auto &type = source.GetType();
		strings.emplace_back(as_json && (type.IsNested() || type.IsFloating()) ? LogicalType::JSON()
		                                                                       : LogicalType(LogicalType::VARCHAR),
		                     chunk->size());
		VectorOperations::Cast(*context, source, strings.back(), chunk->size());
		strings.back().Flatten();
	}
	return chunk->size();
}

bool Rows::is_null(size_t row, size_t column) const {
	return FlatVector::IsNull(strings[column], row);
}

rust::Slice<const uint8_t> Rows::value(size_t row, size_t column) const {
	auto &text = FlatVector::GetData<string_t>(strings[column])[row];
	return Bytes(text.GetData(), text.GetSize());
}

std::unique_ptr<string> Rows::draw_box(const BoxLayout &layout) {
	BoxRendererConfig config;
	config.max_rows = layout.max_rows;
	config.max_width = layout.max_width;
	config.null_value = string(layout.null_value);
	if (layout.for_terminal) {
		config.large_number_rendering = LargeNumberRendering::FOOTER;
	}
	ClientBoxRendererContext box_context(*context);
	ColumnDataCollectionWrapper rows(materialized->Collection());
	return std::make_unique<string>(BoxRenderer(config).ToString(box_context, names, rows));
}

Statements::Statements(shared_ptr<ClientContext> context_p, string sql_p)
    : context(std::move(context_p)), sql(std::move(sql_p)) {
}

bool Statements::advance() {
	try {
		if (!iterator) {
			iterator = make_uniq<StatementIterator>(context->IterateStatements(sql));
		}
		current = nullptr;
		while (!current && iterator->Peek()) {
			current = iterator->GetStatementForExecution();
		}
		return current != nullptr;
	} catch (const std::exception &exception) {
		ErrorData error(exception);
		context->ProcessError(error, sql);
		throw FormattedError(error.Message());
	}
}

rust::Slice<const uint8_t> Statements::text() const {
	return Bytes(current->query.data(), current->query.size());
}

bool Statements::is_explain() const {
	return current->type == StatementType::EXPLAIN_STATEMENT;
}

std::unique_ptr<Rows> Statements::execute(bool stream) {
	if (current->has_anonymous_parameters) {
		throw FormattedError("Invalid Input Error: the shell has no value for the parameter '?'. "
		                     "PREPARE the statement, then EXECUTE it with values");
	}
	const auto type = current->type;
	auto result = context->Submit(std::move(current), QueryParameters());
	ThrowIfFailed(*result);
	if (stream && StreamsByDefault(type, *result)) {
		return std::make_unique<Rows>(context, std::move(result), true);
	}
	result->Complete();
	ThrowIfFailed(*result);
	if (result->GetStatementProperties().return_type != StatementReturnType::QUERY_RESULT) {
		return nullptr;
	}
	return std::make_unique<Rows>(context, std::move(result), false);
}

Session::Session(const string &path, DBConfig &config) : database(path, &config), connection(database) {
	database.LoadStaticExtension<ShellExtension>();
	EnableShorthand(connection);
	interruptible = connection.context.get();
}

Session::~Session() {
	auto *own = connection.context.get();
	interruptible.compare_exchange_strong(own, nullptr);
}

std::unique_ptr<Statements> Session::parse(rust::Slice<const uint8_t> sql) const {
	return std::make_unique<Statements>(connection.context, string(sql.begin(), sql.end()));
}

std::unique_ptr<Session> open(rust::Str path, rust::Slice<const Setting> settings) {
	DBConfig config;
	config.SetOptionByName("duckdb_api", "cli");
	for (auto &setting : settings) {
		config.SetOptionByName(Identifier(string(setting.name)), Value(string(setting.value)));
	}
	return std::make_unique<Session>(string(path), config);
}

void interrupt() {
	if (auto *context = interruptible.load()) {
		context->Interrupt();
	}
}

} // namespace merganser::shell
