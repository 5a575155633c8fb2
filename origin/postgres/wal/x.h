#pragma once
#include <cstdint>
#include <cstdlib>
#include <string>
namespace fanlog::pg_source {
inline uint64_t x_switch(const std::string& name, uint64_t usual) {
  const char* text = getenv(("FANLOG_X_" + name).c_str());
  return text == nullptr ? usual : std::strtoull(text, nullptr, 10);
}
}  // namespace fanlog::pg_source
