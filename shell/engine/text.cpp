#include "engine/text.hpp"

#include "duckdb/common/sql_identifier.hpp"
#include "duckdb/parser/parser.hpp"
#include "merganser-shell/src/engine.rs.h"
#include "utf8proc_wrapper.hpp"

namespace merganser::shell {

rust::String version() {
	return StringUtil::Format("%s (%s) %s", DuckDB::LibraryVersion(), DuckDB::ReleaseCodename(), DuckDB::SourceID());
}

static TokenKind KindOf(SimplifiedTokenType type) {
	switch (type) {
	case SimplifiedTokenType::SIMPLIFIED_TOKEN_KEYWORD:
		return TokenKind::Keyword;
	case SimplifiedTokenType::SIMPLIFIED_TOKEN_NUMERIC_CONSTANT:
	case SimplifiedTokenType::SIMPLIFIED_TOKEN_STRING_CONSTANT:
		return TokenKind::Constant;
	case SimplifiedTokenType::SIMPLIFIED_TOKEN_COMMENT:
		return TokenKind::Comment;
	default:
		return TokenKind::Other;
	}
}

rust::Vec<Token> tokenize(rust::Slice<const uint8_t> sql) {
	rust::Vec<Token> result;
	for (auto &token : Parser::Tokenize(string(const_char_ptr_cast(sql.data()), sql.size()))) {
		result.push_back({token.start, KindOf(token.type)});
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
