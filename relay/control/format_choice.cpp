#include "relay/control/format_choice.h"

#include <utility>

#include "support/bytes.h"

namespace fanlog::link {

void FormatChoice::set_nodes(const std::set<std::string>& nodes, const std::set<std::string>& keepers) {
  std::erase_if(readers_, [&](const auto& entry) { return !nodes.contains(entry.first); });
  for (const std::string& node : nodes) {
    Reader& reader = readers_.try_emplace(node, Reader{.may_hold_position = !knows_positions_}).first->second;
    reader.is_keeper = keepers.contains(node);
  }
  choose_format();
}

void FormatChoice::await_unheard(bool may_hold_position) {
  knows_positions_ = true;
  for (auto& [node, reader] : readers_) reader.may_hold_position = may_hold_position;
  choose_format();
}

bool FormatChoice::note(const std::string& node, FrameFormat format) {
  if (std::exchange(readers_[node].reported, format) == format) return false;
  choose_format();
  return true;
}

FrameFormat FormatChoice::of(const std::string& node) const {
  const auto found = readers_.find(node);
  return found == readers_.end() ? 0 : found->second.reported.value_or(0);
}

void FormatChoice::choose_format() {
  beneath_ = kNewestFrameFormat;
  for (const auto& [node, reader] : readers_) {
    if (!reader.reported && !reader.may_hold_position && !reader.is_keeper) continue;
    beneath_ = std::min(beneath_, std::max(reader.reported.value_or(0), kOldestFrameFormat));
  }
}

std::string FormatChoice::encode() const {
  std::string encoded;
  for (const auto& [node, reader] : readers_) {
    if (!reader.reported) continue;
    put_sized(encoded, node);
    encoded.push_back(static_cast<char>(*reader.reported));
  }
  return encoded;
}

// The format is not chosen here, because the stored list lacks the nodes that have never reported. It stays the oldest
// until `set_nodes` has named all nodes.
void FormatChoice::restore(std::string_view encoded) {
  for (ByteReader reader(encoded); !reader.done();) {
    const std::string node(reader.sized());
    readers_[node].reported = reader.byte();
  }
}

}  // namespace fanlog::link
