#include "topology/settings/variables.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/error.h"
#include "support/text/units.h"
#include "topology/limits.h"

namespace fanlog {
namespace {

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

// Escapes a value for a string of keywords, so that it reads the same inside quotes and outside.
std::string backslashed(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\\' || letter == '\'' || std::isspace(static_cast<unsigned char>(letter)) != 0) result += '\\';
    result += letter;
  }
  return result;
}

std::string percent_encoded(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    result += std::isalnum(byte) != 0 ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return result;
}

}  // namespace

void check_variables(std::string_view text) {
  for (size_t start = text.find("${"); start != kNone; start = text.find("${", start + 2)) variable_at(text, start);
}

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
    if (result.size() > kMaxExpandedValueBytes) {
      throw UsageError("with its variables, the value is longer than {}.", format_size(kMaxExpandedValueBytes));
    }
    done = start + name.size() + 3;
  }
  return result.append(text.substr(done));
}

bool holds_password(std::string_view text) {
  const std::string_view password = password_in(text);
  if (password.empty()) return false;
  return !password.starts_with("${") || password.find('}') + 1 != password.size();
}

}  // namespace fanlog
