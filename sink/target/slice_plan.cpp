#include "sink/target/slice_plan.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

#include "support/error.h"

namespace fanlog {
namespace {

// The last use of each key. Keys of the same hash count as one, which can only make more changes wait.
class LastUses {
 public:
  struct Use {
    uint32_t hash = 0;
    // This counts from 1, and is 0 for a key that has not been used.
    uint32_t slice : 31 = 0;
    uint32_t waits : 1 = 0;
  };

  LastUses(size_t most, std::vector<size_t> key) : key_(std::move(key)), uses_(std::bit_ceil(most + most / 4 + 2)) {
    std::sort(key_.begin(), key_.end());
  }

  uint64_t hash_of(Row row) const {
    uint64_t hash = 0;
    ByteReader reader(row);
    size_t index = 0;
    for (const size_t wanted : key_) {
      for (; index < wanted; ++index) take_cell(reader);
      const std::string_view value = take_cell(reader).bytes;
      hash = XXH3_64bits_withSeed(value.data(), value.size(), hash);
      ++index;
    }
    return hash;
  }

  // A use that is new must get its slice before the next call.
  Use& of(uint64_t hash) {
    const auto check = static_cast<uint32_t>(hash >> 32U);
    for (size_t at = hash;; ++at) {
      Use& use = uses_[at & (uses_.size() - 1)];
      if (use.slice == 0) use.hash = check;
      if (use.hash == check) return use;
    }
  }

 private:
  std::vector<size_t> key_;
  std::vector<Use> uses_;
};

}  // namespace

std::vector<bool> find_waiting_changes(std::span<const Change> changes, const std::vector<size_t>& key,
                                       std::span<const size_t> ends, size_t width, SlicingCost& cost) {
  FANLOG_ASSERT(!ends.empty() && ends.back() == changes.size());
  std::vector<bool> waiting(changes.size());
  if (key.empty()) {
    cost.whole += changes.size();
    cost.parallel += changes.size();
    return waiting;
  }
  const auto has_two_keys = [](const Change& change) { return !change.before.empty() && !change.after.empty(); };
  LastUses uses(changes.size() + static_cast<size_t>(std::count_if(changes.begin(), changes.end(), has_two_keys)), key);
  uint32_t slice = 1;
  for (size_t index = 0; index < changes.size(); ++index) {
    while (index >= ends[slice - 1]) ++slice;
    std::array<LastUses::Use*, 2> touched{};
    size_t count = 0;
    size_t new_in_slice = 0;
    bool waits = false;
    for (const Row row : {changes[index].before, changes[index].after}) {
      if (row.empty()) continue;
      LastUses::Use& use = uses.of(uses.hash_of(row));
      if (use.slice == 0) ++cost.whole;
      if (use.slice != slice) {
        ++new_in_slice;
        use.waits = use.slice != 0 && slice - use.slice < width ? 1U : 0U;
        use.slice = slice & 0x7FFF'FFFFU;
      }
      waits |= use.waits != 0;
      touched.at(count++) = &use;
    }
    for (LastUses::Use* use : std::span(touched).first(count)) use->waits = waits ? 1U : 0U;
    (waits ? cost.serial : cost.parallel) += new_in_slice;
    waiting[index] = waits;
  }
  return waiting;
}

}  // namespace fanlog
