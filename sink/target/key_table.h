#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fanlog {

// Numbers distinct byte strings from 0, in the order in which they first appear. It does not copy them.
class KeyTable {
 public:
  // Forgets every key, and makes room for `most` of them.
  void reset(size_t most);

  uint32_t number_of(std::string_view key);

 private:
  struct Slot {
    uint32_t hash = 0;
    // This is 0 in a free slot.
    uint32_t number_plus_one = 0;
  };

  std::vector<Slot> slots_;
  std::vector<std::string_view> keys_;
};

}  // namespace fanlog
