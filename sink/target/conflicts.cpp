#include "sink/target/conflicts.h"

#include "support/bytes.h"

// The counts and each conflict are items with a size, so that a later release can add fields at their ends.
namespace fanlog {

std::string encode_conflict_page(const ConflictPage& page) {
  std::string bytes;
  std::string item;
  for (const uint64_t count : {page.counts.recorded, page.counts.dropped_for_size, page.counts.dropped_for_age}) {
    put_varint(item, count);
  }
  put_sized(bytes, item);
  for (const KeptConflict& conflict : page.conflicts) {
    item.clear();
    put_varint(item, conflict.number);
    put_varint(item, static_cast<uint64_t>(conflict.time));
    for (const std::string* text :
         {&conflict.table, &conflict.reason, &conflict.key, &conflict.lost, &conflict.replacement}) {
      put_sized(item, *text);
    }
    put_sized(bytes, item);
  }
  return bytes;
}

ConflictPage decode_conflict_page(std::string_view bytes) {
  ByteReader items(bytes);
  ByteReader counts(items.sized());
  ConflictPage page{.counts = {counts.varint(), counts.varint(), counts.varint()}};
  while (!items.done()) {
    ByteReader item(items.sized());
    KeptConflict& conflict = page.conflicts.emplace_back();
    conflict.number = item.varint();
    conflict.time = static_cast<int64_t>(item.varint());
    for (std::string* text :
         {&conflict.table, &conflict.reason, &conflict.key, &conflict.lost, &conflict.replacement}) {
      *text = item.sized();
    }
  }
  return page;
}

}  // namespace fanlog
