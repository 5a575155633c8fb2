#pragma once

#include <string>
#include <string_view>

// The ${NAME} in a setting, which keeps secrets out of the file. These functions throw a UsageError that never repeats
// the text.
namespace fanlog {

// Checks that each variable is well formed, without looking at the environment.
void check_variables(std::string_view text);

// `text` with each ${NAME} replaced from the environment. A value that stands for a password is escaped.
std::string expand_variables(std::string_view text);

// Whether a password is spelt out in `text`, and not left to a variable.
bool holds_password(std::string_view text);

}  // namespace fanlog
