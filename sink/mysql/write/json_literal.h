#pragma once

#include <string>
#include <string_view>

namespace fanlog::mysql_sink {

// Appends an expression of MySQL's type JSON that prints as `text`, which a MySQL server has printed.
//
// The server's parser reads every fraction as a double, and not always as the nearest one. So 0.50 would become 0.5,
// and a number of 17 digits might change its last. Such numbers are put in afterwards, as SQL's own literals.
void append_json(std::string& sql, std::string_view text);

}  // namespace fanlog::mysql_sink
