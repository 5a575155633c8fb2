#include "support/postgres/url.h"

#include "support/error.h"

namespace fanlog::pg {
namespace {

bool has_postgres_scheme(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

}  // namespace

bool is_connection_string(std::string_view text) {
  if (has_postgres_scheme(text)) return true;
  const size_t end_of_word = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_ ");
  return end_of_word != std::string_view::npos && end_of_word > 0 && text[end_of_word] == '=';
}

// libpq would take a part of such a password for the host or the port, and its error would put that into the log.
void check_connection_string(std::string_view text) {
  if (!has_postgres_scheme(text)) return;
  std::string_view rest = text.substr(text.find("://") + 3);
  const size_t end = rest.find_first_of("@/");
  if (end != std::string_view::npos && rest[end] == '@') rest.remove_prefix(end + 1);
  if (rest.substr(0, rest.find('?', rest.find('/'))).find('@') == std::string_view::npos) return;
  throw UsageError(
      "the URL is ambiguous, as a name or password in it has @ or /. Write those as %40 and %2F, or take the password "
      "from a variable: user:${{PASSWORD}}@host.");
}

}  // namespace fanlog::pg
