#include "origin/postgres/snapshot/copy_text.h"

#include "support/error.h"

namespace fanlog::pg_source {
namespace {

// COPY TO writes no octal or hexadecimal escapes.
char unescape(char letter) {
  constexpr std::string_view kLetters = "bfnrtv";
  const size_t found = kLetters.find(letter);
  return found == std::string_view::npos ? letter : "\b\f\n\r\t\v"[found];
}

std::string_view append_unescaped(std::string_view field, std::string& out) {
  const size_t start = out.size();
  for (size_t at = field.find('\\'); at != std::string_view::npos && at + 1 < field.size(); at = field.find('\\')) {
    out.append(field.substr(0, at)).push_back(unescape(field[at + 1]));
    field.remove_prefix(at + 2);
  }
  return std::string_view(out.append(field)).substr(start);
}

}  // namespace

void parse_copy_line(std::string_view line, size_t count, std::string& unescaped, std::vector<Cell>& cells) {
  cells.clear();
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (count == 0 && line.empty()) return;
  const bool has_escapes = line.find('\\') != std::string_view::npos;
  unescaped.clear();
  // Cells point into it, so it must not grow under them.
  if (has_escapes) unescaped.reserve(line.size());
  for (size_t tab = 0; tab != std::string_view::npos; line.remove_prefix(tab + 1)) {
    tab = line.find('\t');
    const std::string_view field = line.substr(0, tab);
    if (!has_escapes) {
      cells.push_back(Cell::value(field));
    } else {
      cells.push_back(field == "\\N" ? Cell::null() : Cell::value(append_unescaped(field, unescaped)));
    }
  }
  if (cells.size() != count) throw Error("the source sent a row of {} values instead of {}", cells.size(), count);
}

}  // namespace fanlog::pg_source
