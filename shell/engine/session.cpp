#include "engine/session.hpp"

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/execution/operator/persistent/physical_export.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parser/tableref/column_data_ref.hpp"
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

Rows::Rows(shared_ptr<ClientContext> context_p, StatementType type_p, unique_ptr<QueryResult> submitted_p)
    : context(std::move(context_p)), type(type_p), submitted(std::move(submitted_p)) {
}

StatementReturnType Rows::run(bool may_stream) {
	auto result = std::move(submitted);
	const auto streams = may_stream && StreamsByDefault(type, *result);
	if (!streams) {
		result->Complete();
		ThrowIfFailed(*result);
	}
	types = result->GetTypes();
	names = result->GetNames();
	const auto returned = result->GetStatementProperties().return_type;
	if (streams) {
		stream = make_uniq<QueryResultStream<>>(std::move(result));
	} else if (returned != StatementReturnType::NOTHING) {
		whole = result->TakeCollection();
		whole->InitializeScan(position);
	}
	return returned;
}

rust::Vec<Column> Rows::columns() const {
	rust::Vec<Column> result;
	for (idx_t index = 0; index < types.size(); index++) {
		auto &column = types[index];
		result.push_back({rust::String::lossy(names[index].GetIdentifierName()), LogicalTypeIdToString(column.id()),
		                  column.IsNumeric(), column.IsNested() || column.IsJSONType()});
	}
	return result;
}

size_t Rows::fetch(bool as_json) {
	strings.clear();
	if (stream) {
		chunk = stream->Fetch();
		ThrowIfFailed(*stream);
	} else if (whole) {
		chunk = make_uniq<DataChunk>();
		whole->InitializeScanChunk(*chunk);
		whole->Scan(position, *chunk);
	}
	if (!chunk || chunk->size() == 0) {
		return 0;
	}
	for (auto &source : chunk->data) {
		const auto json = as_json && (source.GetType().IsNested() || source.GetType().IsFloating());
		strings.emplace_back(json ? LogicalType::JSON() : LogicalType(LogicalType::VARCHAR), chunk->size());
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

rust::String Rows::literal(size_t row, size_t column) const {
	return chunk->GetValue(column, row).ToSQLString();
}

std::unique_ptr<string> Rows::draw_box(const BoxLayout &layout) const {
	BoxRendererConfig config;
	config.max_rows = layout.max_rows;
	config.max_width = layout.max_width;
	config.max_analyze_rows = layout.measured_rows;
	config.null_value = string(layout.null_value);
	config.hidden_rows_hint = string(layout.hint);
	config.decimal_separator = char(layout.decimal_separator);
	config.thousand_separator = char(layout.thousand_separator);
	config.render_mode = layout.transposed ? RenderMode::COLUMNS : RenderMode::ROWS;
	config.large_number_rendering = layout.large_numbers;
	ClientBoxRendererContext box_context(*context);
	ColumnDataCollectionWrapper rows(*whole);
	return std::make_unique<string>(BoxRenderer(config).ToString(box_context, IdentifiersToStrings(names), rows));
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

std::unique_ptr<Rows> Statements::submit(bool may_spill) {
	if (current->has_anonymous_parameters) {
		throw FormattedError("Invalid Input Error: the shell has no value for the parameter '?'. "
		                     "PREPARE the statement, then EXECUTE it with values");
	}
	const auto type = current->type;
	const auto &format = may_spill ? ChunkFormat::BufferManaged() : ChunkFormat::InMemory();
	auto result = context->Submit(std::move(current), QueryParameters(format));
	ThrowIfFailed(*result);
	return std::make_unique<Rows>(context, type, std::move(result));
}

//! The table `_`. A plan that reads it shares its rows, because a prepared statement may outlive the result.
struct LastResult : ReplacementScanData {
	weak_ptr<ColumnDataCollection> rows;
	vector<Identifier> names;
	bool was_read = false;
};

static unique_ptr<TableRef> ScanLastResult(ClientContext &, ReplacementScanInput &input,
                                           optional_ptr<ReplacementScanData> data) {
	if (input.table_name != "_") {
		return nullptr;
	}
	auto &last = data->Cast<LastResult>();
	if (last.rows.expired()) {
		throw BinderException("Failed to query last result \"_\": no result available");
	}
	last.was_read = true;
	return make_uniq<ColumnDataRef>(last.rows.lock(), last.names);
}

Session::Session(const string &path, DBConfig &config) : database(path, &config), connection(database) {
	LoadShellExtension(database);
	EnableShorthand(connection);
	auto data = make_uniq<LastResult>();
	last = data.get();
	DBConfig::GetConfig(*database.instance).replacement_scans.emplace_back(ScanLastResult, std::move(data));
	interruptible = connection.context.get();
}

Session::~Session() {
	auto *own = connection.context.get();
	interruptible.compare_exchange_strong(own, nullptr);
}

std::unique_ptr<Statements> Session::parse(rust::Slice<const uint8_t> sql) const {
	return std::make_unique<Statements>(connection.context, string(sql.begin(), sql.end()));
}

bool Session::offer_as_last(const Rows &rows) const {
	if (rows.whole) {
		last->rows = rows.whole;
		last->names = rows.names;
	}
	return rows.whole != nullptr;
}

bool Session::take_last_was_read() const {
	return std::exchange(last->was_read, false);
}

rust::Vec<Definition> Session::definitions() const {
	rust::Vec<Definition> result;
	auto &context = *connection.context;
	context.RunFunctionInTransaction([&] {
		for (CatalogEntry &entry : PhysicalExport::GetNaiveExportOrder(context, Catalog::GetCatalog(context, {}))) {
			if (entry.type != CatalogType::SCHEMA_ENTRY) {
				auto info = entry.GetInfo();
				info->StripCatalogQualification();
				result.push_back({entry.oid, entry.ParentSchema().oid, CatalogTypeToString(entry.type),
				                  entry.name.GetIdentifierName(), info->ToString()});
			}
		}
	});
	return result;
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
