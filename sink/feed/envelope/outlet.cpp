#include "sink/feed/envelope/outlet.h"

namespace fanlog::envelope {

void apply_changes(const RecordChanges& changes, Records& records) {
  for (const auto& [key, value] : changes) {
    if (value) {
      records[key] = *value;
    } else {
      records.erase(key);
    }
  }
}

std::string encode_changes(const RecordChanges& changes) {
  std::string out;
  for (const auto& [key, value] : changes) {
    put_sized(out, key);
    put_cell(out, value ? Cell::value(*value) : Cell::null());
  }
  return out;
}

RecordChanges decode_changes(std::string_view bytes) {
  RecordChanges changes;
  for (ByteReader in(bytes); !in.done();) {
    std::optional<std::string>& value = changes[std::string(in.sized())];
    if (const Cell cell = take_cell(in); !cell.is_null()) value = cell.bytes;
  }
  return changes;
}

}  // namespace fanlog::envelope
