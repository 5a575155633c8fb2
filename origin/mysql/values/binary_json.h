#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// MySQL logs a JSON column in the form in which it stores it, and a SELECT gives text. These functions print the same
// text. They throw an Error if the bytes are malformed.
namespace fanlog::mysql_source {

void append_json(std::string& out, std::string_view stored);

// Prints the document that results when `changes`, a partial update from the binary log, are made to `stored`. Throws
// an UnreadableValue if a change does not fit the document.
void append_changed_json(std::string& out, std::string_view stored, std::string_view changes);

// A part of a stored document.
struct JsonValue {
  uint8_t type = 0;
  // They begin with the value's own, and may go on beyond them.
  std::string_view bytes;

  // The document's top.
  static JsonValue of(std::string_view stored);

  bool is_object() const { return type <= 1; }
  bool is_array() const { return type == 2 || type == 3; }
  // Gives the members of an object, or the elements of an array with empty keys.
  void for_each(const std::function<void(std::string_view key, JsonValue)>& take) const;
  // Throws an Error if `out` grows beyond `most_bytes`.
  void append_to(std::string& out, size_t most_bytes, int depth = 0) const;
};

void append_json_string(std::string& out, std::string_view text);

// No document of this size has a longer text, unless its parts overlap, which only damage can bring about.
constexpr size_t most_json_text(size_t stored_bytes) { return 64 + 16 * stored_bytes; }

}  // namespace fanlog::mysql_source
