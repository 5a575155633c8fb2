#pragma once

#include <string_view>

// The environment chooses how the log looks, so that the nodes that `up` starts follow it.
namespace fanlog::log {

constexpr const char* kLevelVariable = "FANLOG_LOG_LEVEL";
constexpr const char* kFormatVariable = "FANLOG_LOG_FORMAT";

// Sets the variables from those arguments that are not empty, and follows them. Call it before starting threads.
// Throws a UsageError if a value is unknown.
void configure(std::string_view level, std::string_view format);

// Whether a program reads the log, as JSON or through the journal, so that every line must have its level.
bool is_structured();

}  // namespace fanlog::log
