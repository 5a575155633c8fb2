#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scheme/type.h"

namespace fanlog {

struct CounterSum {
  std::string value;
  bool has_risen = false;
};

// Adds the difference from `before` to `after` to `present`. Integers and decimals are added exactly, at any size. It
// gives nothing unless all three are finite numbers of a kind that can count.
std::optional<CounterSum> add_difference(ValueKind kind, std::string_view present, std::string_view before,
                                         std::string_view after);

}  // namespace fanlog
