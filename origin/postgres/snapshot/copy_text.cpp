#include "origin/postgres/snapshot/copy_text.h"

#include <cstring>

#include "support/error.h"

namespace fanlog::pg_source {
namespace {

// COPY TO writes no octal or hexadecimal escapes.
char unescape(char letter) {
  constexpr std::string_view kLetters = "bfnrtv";
  const size_t found = kLetters.find(letter);
  return found == std::string_view::npos ? letter : "\b\f\n\r\t\v"[found];
}

// `start` is where the field lies.
std::string_view unescape_in_place(std::string_view field, char* start) {
  char* out = start;
  const auto keep = [&](std::string_view plain) {
    if (out != plain.data()) std::memmove(out, plain.data(), plain.size());
    out += plain.size();
  };
  for (size_t at = field.find('\\'); at != std::string_view::npos && at + 1 < field.size(); at = field.find('\\')) {
    keep(field.substr(0, at));
    *out++ = unescape(field[at + 1]);
    field.remove_prefix(at + 2);
  }
  keep(field);
  return {start, out};
}

}  // namespace

void parse_copy_line(std::span<char> text, size_t count, std::vector<Cell>& cells) {
  std::string_view line(text.data(), text.size());
  cells.clear();
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (count == 0 && line.empty()) return;
  const bool has_escapes = line.find('\\') != std::string_view::npos;
  for (size_t tab = 0; tab != std::string_view::npos; line.remove_prefix(tab + 1)) {
    tab = line.find('\t');
    const std::string_view field = line.substr(0, tab);
    if (!has_escapes) {
      cells.push_back(Cell::value(field));
    } else if (field == "\\N") {
      cells.push_back(Cell::null());
    } else {
      cells.push_back(Cell::value(unescape_in_place(field, text.data() + (field.data() - text.data()))));
    }
  }
  if (cells.size() != count) throw Error("the source sent a row of {} values instead of {}", cells.size(), count);
}

}  // namespace fanlog::pg_source
