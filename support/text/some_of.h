#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/text/text.h"

namespace fanlog {

// A list for a message, which names the first few and counts the rest.
inline std::string some_of(std::vector<std::string> names) {
  constexpr size_t kMostNamed = 10;
  const size_t count = names.size();
  names.resize(std::min(count, kMostNamed));
  return join(names, ", ") + (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
}

}  // namespace fanlog
