#pragma once

#include <string>
#include <string_view>

#include "origin/mysql/values/charsets.h"
#include "origin/mysql/values/format.h"

// Values as a SELECT gives them in the text protocol. The session must have `character_set_results = binary` and
// `time_zone = '+00:00'`, and its `sql_mode` must not have PAD_CHAR_TO_FULL_LENGTH.
namespace fanlog::mysql_source {

// What to select for a column, so that no digit is lost.
std::string select_expression(Form form, std::string_view quoted_name);

// Returns the stream's text for what that expression gave. It points into `selected` or into `buffer`, which is
// overwritten. Only a Text needs a `charset`. Throws an UnreadableValue if there is no such text.
std::string_view format_selected(Form form, Charset* charset, std::string_view selected, std::string& buffer);

}  // namespace fanlog::mysql_source
