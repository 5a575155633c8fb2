#include "topology/settings/database.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/error.h"
#include "support/postgres/connection.h"

namespace fanlog {
namespace {

constexpr std::string_view kSqlite = "sqlite:";
constexpr std::string_view kPasswordKey = "password";
constexpr size_t kNone = std::string_view::npos;

// The name in the ${NAME} that starts at `start`.
std::string variable_at(std::string_view text, size_t start) {
  const size_t end =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", start + 2);
  if (end == kNone || end == start + 2 || text[end] != '}') {
    throw UsageError("a variable is malformed. Write ${{NAME}}, with letters, digits and _ in the name.");
  }
  return std::string(text.substr(start + 2, end - start - 2));
}

// The part of `text` that is a password, in a URL or a keyword string; empty if there is none.
std::string_view password_in(std::string_view text) {
  const size_t scheme_end = text.find("://");
  if (scheme_end != kNone) {
    const std::string_view rest = text.substr(scheme_end + 3);
    const std::string_view authority = rest.substr(0, rest.find('/'));
    const size_t colon = authority.find(':');
    const size_t at = authority.rfind('@');
    if (at != kNone && colon < at) return authority.substr(colon + 1, at - colon - 1);
  }
  for (size_t key = text.find(kPasswordKey); key != kNone; key = text.find(kPasswordKey, key + 1)) {
    const size_t sign = text.find_first_not_of(' ', key + kPasswordKey.size());
    if (sign == kNone || text[sign] != '=') continue;
    const std::string_view value = text.substr(std::min(text.size(), text.find_first_not_of(' ', sign + 1)));
    if (value.starts_with('\'')) return value.substr(1, value.find('\'', 1) - 1);
    return value.substr(0, value.find_first_of("& "));
  }
  return text.substr(text.size());
}

// As libpq reads a keyword's value, inside quotes or not.
std::string backslashed(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\' || letter == '\'' || std::isspace(static_cast<unsigned char>(letter)) != 0) result += '\\';
    result += letter;
  }
  return result;
}

// libpq would take a part of such a password for the host or the port, and its error would put that into the log.
void check_postgres_url(std::string_view text) {
  if (!text.starts_with("postgresql://") && !text.starts_with("postgres://")) return;
  std::string_view rest = text.substr(text.find("://") + 3);
  if (const size_t end = rest.find_first_of("@/"); end != kNone && rest[end] == '@') rest.remove_prefix(end + 1);
  if (rest.substr(0, rest.find('?', rest.find('/'))).find('@') == kNone) return;
  throw UsageError(
      "the URL is ambiguous, as a name or password in it has @ or /. Write those as %40 and %2F, or take the password "
      "from a variable: user:${{PASSWORD}}@host.");
}

void check_no_blank_ends(std::string_view path) {
  if (!path.starts_with(' ') && !path.ends_with(' ')) return;
  throw UsageError("the target's path begins or ends with a space. Remove it.");
}

std::string percent_encoded(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += std::isalnum(byte) != 0 ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return result;
}

void check_sqlite_path(std::string_view path) {
  check_no_blank_ends(path);
  if (path.empty() || path.ends_with('/') || (path.starts_with("//") && !path.starts_with("///"))) {
    throw UsageError("an SQLite target names a file. Write \"sqlite:copy.db\" or \"sqlite:/var/lib/copy.db\".");
  }
  if (path.starts_with("~/")) throw UsageError("~ is not expanded. Write \"sqlite:${{HOME}}/copy.db\".");
}

void check_jsonl_path(std::string_view path) {
  check_no_blank_ends(path);
  if (path.empty() || (path.starts_with("//") && !path.starts_with("///"))) {
    throw UsageError("a JSON Lines target names a folder. Write \"jsonl:changes\" or \"jsonl:/var/lib/changes\".");
  }
  if (path.starts_with("~/")) throw UsageError("~ is not expanded. Write \"jsonl:${{HOME}}/changes\".");
}

void check_brokers(std::string_view text) {
  if (text.starts_with(kKafkaScheme) && text != kKafkaScheme &&
      text.find_first_of("/@? ", kKafkaScheme.size()) == kNone)
    return;
  throw UsageError(
      "a Kafka target names only brokers. Write \"kafka://host:9092\" or \"kafka://one:9092,two:9092\", and put "
      "passwords and other settings under [sink.NAME.kafka].");
}

void check_kind(Role role, std::string_view text) {
  if (role == Role::Sink && text.starts_with(kSqlite)) return check_sqlite_path(text.substr(kSqlite.size()));
  if (role == Role::Sink && text.starts_with(kJsonlScheme)) return check_jsonl_path(text.substr(kJsonlScheme.size()));
  if (role == Role::Sink && text.starts_with("kafka:")) return check_brokers(text);
  if (pg::is_connection_string(text)) return check_postgres_url(text);
  if (role == Role::Origin) {
    throw UsageError("a source is a PostgreSQL database. Write \"postgresql://user@host/database\".");
  }
  throw UsageError(
      "this is no known kind of target. Write \"postgresql://host/database\", \"sqlite:copy.db\", "
      "\"kafka://host:9092\" or \"jsonl:folder\".");
}

}  // namespace

bool is_feed(std::string_view target) { return target.starts_with(kKafkaScheme) || target.starts_with(kJsonlScheme); }

std::string expand_variables(std::string_view text) {
  const std::string_view password = password_in(text);
  const auto password_start = static_cast<size_t>(password.data() - text.data());
  const bool is_url = text.find("://") != kNone;
  std::string result;
  size_t done = 0;
  for (size_t start = text.find("${"); start != kNone; start = text.find("${", done)) {
    const std::string name = variable_at(text, start);
    const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): nothing sets variables
    if (value == nullptr) throw UsageError("the variable {0} is not set. Run: export {0}=...", name);
    const bool in_password = start >= password_start && start < password_start + password.size();
    result += text.substr(done, start - done);
    result += !in_password ? value : is_url ? percent_encoded(value) : backslashed(value);
    done = start + name.size() + 3;
  }
  return result.append(text.substr(done));
}

void check_database(Role role, std::string_view text) {
  for (size_t start = text.find("${"); start != kNone; start = text.find("${", start + 2)) variable_at(text, start);
  if (!text.starts_with("${")) check_kind(role, text);
}

std::string resolve_database(Role role, std::string_view text, const std::filesystem::path& folder) {
  std::string expanded = expand_variables(text);
  check_kind(role, expanded);
  if (is_feed(expanded) && !is_feed(text)) {
    throw UsageError(
        "other hosts must know this kind of target. Write \"kafka://${{BROKERS}}\" or \"jsonl:${{FOLDER}}\".");
  }
  const std::string_view scheme = expanded.starts_with(kSqlite) ? kSqlite : kJsonlScheme;
  if (!expanded.starts_with(scheme)) return expanded;
  std::string_view path = std::string_view(expanded).substr(scheme.size());
  if (path.starts_with("///")) path.remove_prefix(2);
  return std::string(scheme) + (folder / path).lexically_normal().string();
}

bool holds_password(std::string_view text) {
  const std::string_view password = password_in(text);
  if (password.empty()) return false;
  return !password.starts_with("${") || password.find('}') + 1 != password.size();
}

}  // namespace fanlog
