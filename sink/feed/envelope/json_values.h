#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sink/feed/envelope/values.h"

namespace fanlog::envelope {

// Appends `text` in quotes. Every control character is escaped, so that it cannot steer a terminal.
void put_json_string(std::string& out, std::string_view text);
std::string json_string(std::string_view text);
void put_json_integer(std::string& out, int64_t number);

// Appends cells as JSON. A value that its type's form cannot hold exactly is the source's text.
class JsonValues {
 public:
  void put(std::string& out, ValueType type, Cell cell);

 private:
  void put_scalar(std::string& out, ValueType type, std::string_view text);

  std::string bytes_;
  std::vector<Cell> elements_;
  std::string element_storage_;
};

}  // namespace fanlog::envelope
