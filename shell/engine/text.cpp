// The calls of shell/src/engine.rs that need no database.
#include "duckdb/common/sql_identifier.hpp"
#include "duckdb/parser/parser.hpp"
#include "merganser-shell/src/engine.rs.h"
#include "utf8proc_wrapper.hpp"

namespace merganser::shell {

rust::String version() {
	return StringUtil::Format("%s (%s) %s", DuckDB::LibraryVersion(), DuckDB::ReleaseCodename(), DuckDB::SourceID());
}

rust::Vec<Token> tokenize(rust::Slice<const uint8_t> sql) {
	rust::Vec<Token> result;
	for (auto &token : Parser::Tokenize(string(const_char_ptr_cast(sql.data()), sql.size()))) {
		result.push_back({token.start, token.type});
	}
	return result;
}

rust::String quote_identifier(rust::Str name) {
	return StringUtil::Format("%s", SQLIdentifier(string(name)));
}

size_t display_width(rust::Slice<const uint8_t> text) {
	const auto data = const_char_ptr_cast(text.data());
	size_t width = 0;
	for (auto cluster : Utf8Proc::GraphemeClusters(data, text.size())) {
		width += Utf8Proc::RenderWidth(data, text.size(), cluster.start);
	}
	return width;
}

} // namespace merganser::shell
