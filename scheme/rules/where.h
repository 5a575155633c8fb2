#pragma once

#include <cstddef>
#include <string_view>

namespace fanlog {

constexpr size_t kMaxWhereBytes = 65536;
// Parentheses and NOTs may nest this deep.
constexpr size_t kMaxWhereDepth = 64;

// Throws a UsageError that says at which character the syntax of a rule's `where` is wrong. Whether it suits the
// table's columns is only known to `project`.
void check_where(std::string_view text);

}  // namespace fanlog
