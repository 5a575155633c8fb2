#include "sink/postgres/record_text.h"

#include "scheme/change.h"

namespace fanlog::pg {

std::string row_of_record(std::string_view record) {
  std::string row;
  row.reserve(record.size());
  std::string unquoted;
  // Each round begins at the parenthesis or comma before a field.
  for (size_t at = 0; record.at(at) != ')';) {
    const size_t start = ++at;
    if (record.at(start) != '"') {
      while (record.at(at) != ',' && record[at] != ')') ++at;
      // Only a NULL is written as nothing.
      put_cell(row, at == start ? Cell::null() : Cell::value(record.substr(start, at - start)));
      continue;
    }
    unquoted.clear();
    // Between quotes, a quote or a backslash is doubled.
    for (++at; record.at(at) != '"' || record.at(at + 1) == '"'; ++at) {
      if (record[at] == '"' || record[at] == '\\') ++at;
      unquoted += record.at(at);
    }
    ++at;
    put_cell(row, Cell::value(unquoted));
  }
  return row;
}

}  // namespace fanlog::pg
