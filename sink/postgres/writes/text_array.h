#pragma once

#include <string>
#include <vector>

namespace fanlog::pg {

// Spells `elements` as the value of a text[].
inline std::string text_array(const std::vector<std::string>& elements) {
  std::string array = "{";
  for (const std::string& element : elements) {
    array += array.size() > 1 ? ",\"" : "\"";
    for (const char letter : element) {
      if (letter == '"' || letter == '\\') array += '\\';
      array += letter;
    }
    array += '"';
  }
  return array + '}';
}

}  // namespace fanlog::pg
