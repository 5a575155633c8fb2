#pragma once

#include <string>
#include <vector>

#include "tools/fanlog/status/rows.h"

// The sentences beneath the table of `status`.
namespace fanlog {

// What there is to say of a row, each to follow its name and a colon.
std::vector<std::string> notes_on(const StatusRow& row);

// A sentence on the tree's worst bottleneck. It is empty if there is none.
std::string describe_bottleneck(const TreeStatus& status);

// What holds for the whole tree.
std::vector<std::string> notes_on(const TreeStatus& status);

// Printable lines of at most `width` bytes, all but the first indented. A command in backticks stays whole if it can.
std::string wrapped(const std::string& note, size_t width);

}  // namespace fanlog
