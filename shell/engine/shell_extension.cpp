#include "duckdb/common/enum_util.hpp"
#include "duckdb/common/printer.hpp"
#include "duckdb/common/vector_operations/unary_executor.hpp"
#include "duckdb/logging/log_manager.hpp"
#include "duckdb/logging/log_sink.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/main/settings.hpp"
#include "engine/session.hpp"

namespace merganser::shell {

namespace {

//! Prints the log on standard error, and each warning only once
class ConsoleLogSink : public LogSink {
public:
	static constexpr auto NAME = "shell_log_sink";

	const string GetSinkName() override {
		return NAME;
	}
	void WriteLogEntry(timestamp_t, LogLevel level, const string &, const string &message,
	                   const RegisteredLoggingContext &) override {
		lock_guard<mutex> guard(lock);
		if (level != LogLevel::LOG_WARNING || warnings.insert(message).second) {
			Printer::Print(OutputStream::STREAM_STDERR, EnumUtil::ToString(level) + ": " + message);
		}
	}
	void WriteLogEntries(DataChunk &, const RegisteredLoggingContext &) override {
		throw NotImplementedException("The shell's log takes one entry at a time");
	}
	void FlushAll() override {
	}
	void Flush(LoggingTargetTable) override {
	}
	bool IsEnabled(LoggingTargetTable) override {
		return true;
	}

private:
	mutex lock;
	unordered_set<string> warnings;
};

unique_ptr<FunctionData> BindGetEnv(BindScalarFunctionInput &input) {
	if (!Settings::Get<EnableExternalAccessSetting>(input.GetClientContext())) {
		throw PermissionException("getenv is disabled through configuration");
	}
	return nullptr;
}

void GetEnv(DataChunk &arguments, ExpressionState &, Vector &result) {
	UnaryExecutor::Execute<string_t, string_t>(arguments.data[0], result, [&](string_t name) {
		const auto value = getenv(name.GetString().c_str());
		return StringVector::AddString(result, value ? Value(value).ToString() : string());
	});
}

struct ShellExtension : Extension {
	string Name() override {
		return "shell";
	}
	void Load(ExtensionLoader &loader) override {
		loader.SetDescription("Functions of the command-line shell");
		ScalarFunction function("getenv", {LogicalType::VARCHAR}, LogicalType::VARCHAR, GetEnv, BindGetEnv);
		function.SetFallible();
		loader.RegisterFunction(std::move(function));

		auto &database = loader.GetDatabaseInstance();
		auto &log = database.GetLogManager();
		shared_ptr<LogSink> sink = make_shared_ptr<ConsoleLogSink>();
		log.RegisterLogSink(ConsoleLogSink::NAME, sink);
		log.SetLogSink(database, ConsoleLogSink::NAME);
		log.SetLogLevel(LogLevel::LOG_WARNING);
		log.SetEnableLogging(true);
	}
};

} // namespace

void LoadShellExtension(DuckDB &database) {
	database.LoadStaticExtension<ShellExtension>();
}

} // namespace merganser::shell
