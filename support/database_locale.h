#pragma once

#include <string>
#include <vector>

namespace fanlog {

// How a database sorts and classifies text. A target that computes generated columns, checks and indexes itself may get
// other results than its source if their locales differ.
struct DatabaseLocale {
  // Such as "ENCODING UTF8, LC_COLLATE C, LC_CTYPE C".
  std::string text;
  // Such as "UTF8".
  std::string encoding;
  // The generated columns that work on text under this locale.
  std::vector<std::string> dependents;
};

}  // namespace fanlog
