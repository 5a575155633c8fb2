#pragma once

#include <cstdint>
#include <string>

#include "scheme/change.h"
#include "support/postgres/connection.h"

namespace fanlog::pg_source {

// A parameter of the type text[] or bytea[] in PostgreSQL's binary format, which needs no quoting.
class BinaryArray {
 public:
  enum class Of : uint32_t { Bytes = 17, Text = 25 };

  BinaryArray(Of element, size_t size) {
    // The number of dimensions, a flag that is not read, the element's type, the length, and the lower bound.
    for (const uint32_t part : {1U, 0U, static_cast<uint32_t>(element), static_cast<uint32_t>(size), 1U}) {
      put_big_endian(bytes_, part);
    }
  }

  void add(Cell cell) {
    put_big_endian(bytes_, cell.is_null() ? UINT32_MAX : static_cast<uint32_t>(cell.bytes.size()));
    bytes_.append(cell.bytes);
  }

  // Call it once, when all elements have been added.
  pg::Parameter take() { return pg::Parameter::binary(std::move(bytes_)); }

 private:
  std::string bytes_;
};

}  // namespace fanlog::pg_source
