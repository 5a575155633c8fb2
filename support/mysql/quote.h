#pragma once

#include <string>
#include <string_view>

// Names and values in the SQL of a Connection, whose sql_mode and character set are pinned. These functions hide those
// of support/text/text.h, whose double quotes MySQL would take for a string.
namespace fanlog::mysql {

// An identifier in backquotes.
std::string quote_name(std::string_view name);
std::string quote_name(std::string_view database, std::string_view name);

// A string of UTF-8, which may hold zero bytes.
std::string quote_text(std::string_view text);
void append_text(std::string& sql, std::string_view text);

}  // namespace fanlog::mysql
