#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "scheme/change.h"

// Converts the text of cells to PostgreSQL's binary format. The server's one process is what a large COPY waits for, so
// the sink takes the parsing off it.
namespace fanlog::pg {

// Writes at `out` the value that the type's input function makes of `text`, and returns its end. It returns null unless
// `text` has the usual form that the type's output function gives. It needs `kMostBinaryGrowth` more room than `text`.
using ToBinary = char* (*)(std::string_view text, char* out);
constexpr size_t kMostBinaryGrowth = 16;

// Returns null for all but the most common built-in types.
ToBinary binary_form_of(int64_t type_oid);

// The bytes of a binary COPY or array. Unlike a string, it checks its room once a value.
class BinaryWriter {
 public:
  void add_short(uint16_t word);
  void add_long(uint32_t word);
  void add_bytes(std::string_view bytes);
  // Adds a length and the value. An unchanged cell becomes NULL. Where `form` fails, it adds nothing and returns false.
  bool add(Cell cell, ToBinary form);

  std::string_view bytes() const { return {buffer_.data(), size_}; }
  void shorten_to(size_t size) { size_ = size; }
  std::string take();

 private:
  char* room_for(size_t bytes);

  std::string buffer_;
  size_t size_ = 0;
};

}  // namespace fanlog::pg
