#include "origin/postgres/snapshot/copy_binary.h"

#include "support/bytes.h"
#include "support/error.h"
#include "support/postgres/binary_format.h"

namespace fanlog::pg_source {

// No row can be mistaken for the header or the trailer, which would give it more values than a table can have.
std::string_view binary_row_in(std::string_view message, size_t count) {
  if (message.starts_with(pg::kBinaryCopyHeader)) message.remove_prefix(pg::kBinaryCopyHeader.size());
  if (message.empty() || message == pg::kBinaryCopyTrailer) return {};
  const auto values = ByteReader(message).big_endian<uint16_t>();
  if (values != count) throw Error("the source sent a row of {} values instead of {}", values, count);
  return message;
}

std::vector<std::string_view> split_binary_row(std::string_view row) {
  ByteReader reader(row);
  std::vector<std::string_view> values(reader.big_endian<uint16_t>());
  for (std::string_view& value : values) {
    if (const auto size = reader.big_endian<uint32_t>(); size != UINT32_MAX) value = reader.take(size);
  }
  return values;
}

}  // namespace fanlog::pg_source
