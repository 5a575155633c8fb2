#include "origin/postgres/snapshot/binary_row_batcher.h"

#include <utility>

#include "origin/postgres/snapshot/copy_binary.h"

namespace fanlog::pg_source {
namespace {

// A row of this size is a batch by itself, and is not copied. A smaller one leaves a step within one frame.
constexpr size_t kLoneRowBytes = size_t{128} << 10U;

}  // namespace

const BinaryRows* BinaryRowBatcher::next(size_t bytes, const NextMessage& next_message) {
  gathered_.clear();
  batch_.count = 0;
  while (gathered_.size() < bytes && !has_ended_) {
    if (waiting_.empty()) {
      const std::optional<std::span<char>> message = next_message();
      has_ended_ = !message;
      if (message) waiting_ = binary_row_in({message->data(), message->size()}, batch_.columns.size());
      continue;
    }
    const bool is_lone = waiting_.size() >= kLoneRowBytes;
    if (is_lone && batch_.count > 0) break;
    const std::string_view row = std::exchange(waiting_, {});
    ++batch_.count;
    last_row_size_ = row.size();
    if (is_lone) {
      batch_.bytes = row;
      return &batch_;
    }
    gathered_.append(row);
  }
  batch_.bytes = gathered_;
  return batch_.count == 0 ? nullptr : &batch_;
}

}  // namespace fanlog::pg_source
