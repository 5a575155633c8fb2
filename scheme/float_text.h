#pragma once

#include <string>

namespace fanlog::value {

// Returns the shortest text that reads as a finite `number` and is not halfway to one of its neighbours. An audit reads
// a Float32's text as a double, so all that print one must choose the same digits, and these are PostgreSQL's.
std::string float32_text(float number);

}  // namespace fanlog::value
