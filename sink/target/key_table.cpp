#include "sink/target/key_table.h"

#include <xxhash.h>

#include <bit>

#include "support/error.h"

namespace fanlog {

void KeyTable::reset(size_t most) {
  FANLOG_ASSERT(most < UINT32_MAX / 4);
  slots_.assign(std::bit_ceil(most + most / 2 + 2), Slot{});
  keys_.clear();
}

uint32_t KeyTable::number_of(std::string_view key) {
  const uint64_t hash = XXH3_64bits(key.data(), key.size());
  const auto check = static_cast<uint32_t>(hash >> 32U);
  const size_t mask = slots_.size() - 1;
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    Slot& slot = slots_[at];
    if (slot.number_plus_one == 0) {
      keys_.push_back(key);
      FANLOG_ASSERT(keys_.size() < slots_.size());
      slot = {check, static_cast<uint32_t>(keys_.size())};
      return slot.number_plus_one - 1;
    }
    if (slot.hash == check && keys_[slot.number_plus_one - 1] == key) return slot.number_plus_one - 1;
  }
}

}  // namespace fanlog
