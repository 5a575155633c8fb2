#pragma once

#include <string>
#include <vector>

// A PostgreSQL target computes generated columns, checks and indexes under its own database's locale.
namespace fanlog {

struct DatabaseLocale {
  // Such as "ENCODING UTF8, LC_COLLATE C, LC_CTYPE C".
  std::string text;
  // The generated columns that work on text under this locale.
  std::vector<std::string> dependents;
};

DatabaseLocale read_locale(const std::string& url);

// A sentence for `fanlog check`. Empty if the two are alike.
std::string compare_locales(const DatabaseLocale& source, const DatabaseLocale& target);

}  // namespace fanlog
