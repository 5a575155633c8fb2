#include "support/mysql/quote.h"

namespace fanlog::mysql {

std::string quote_name(std::string_view name) {
  std::string quoted = "`";
  for (const char letter : name) quoted.append(letter == '`' ? 2 : 1, letter);
  return quoted + '`';
}

std::string quote_name(std::string_view database, std::string_view name) {
  return quote_name(database) + '.' + quote_name(name);
}

void append_text(std::string& sql, std::string_view text) {
  sql += '\'';
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter != '\'' && letter != '\\' && letter != '\0') continue;
    sql.append(text, start, i - start);
    sql += letter == '\'' ? "''" : letter == '\\' ? "\\\\" : "\\0";
    start = i + 1;
  }
  sql.append(text, start);
  sql += '\'';
}

std::string quote_text(std::string_view text) {
  std::string sql;
  append_text(sql, text);
  return sql;
}

}  // namespace fanlog::mysql
