// The calls of shell/src/engine.rs that need no database.
#pragma once

#include "rust/cxx.h"

namespace merganser::shell {

struct Token;

rust::String version();
rust::Vec<Token> tokenize(rust::Slice<const uint8_t> sql);
rust::String quote_identifier(rust::Str name);
size_t display_width(rust::Slice<const uint8_t> text);

} // namespace merganser::shell
