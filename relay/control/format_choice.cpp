#include "relay/control/format_choice.h"

#include <utility>

#include "support/bytes.h"

namespace fanlog::link {

void FormatChoice::set_nodes(const std::set<std::string>& nodes) {
  std::erase_if(formats_, [&](const auto& entry) { return !nodes.contains(entry.first); });
  for (const std::string& node : nodes) formats_.try_emplace(node, 0);
  choose_format();
}

bool FormatChoice::note(const std::string& node, FrameFormat format) {
  if (std::exchange(formats_[node], format) == format) return false;
  choose_format();
  return true;
}

FrameFormat FormatChoice::of(const std::string& node) const {
  const auto found = formats_.find(node);
  return found == formats_.end() ? 0 : found->second;
}

void FormatChoice::choose_format() {
  beneath_ = kNewestFrameFormat;
  for (const auto& [node, format] : formats_) beneath_ = std::min(beneath_, std::max(format, kOldestFrameFormat));
}

std::string FormatChoice::encode() const {
  std::string encoded;
  for (const auto& [node, format] : formats_) {
    if (format == 0) continue;
    put_sized(encoded, node);
    encoded.push_back(static_cast<char>(format));
  }
  return encoded;
}

// The format is not chosen here, because the stored list lacks the nodes that have never reported. It stays the oldest
// until `set_nodes` has named all nodes.
void FormatChoice::restore(std::string_view encoded) {
  for (ByteReader reader(encoded); !reader.done();) {
    const std::string node(reader.sized());
    formats_[node] = reader.byte();
  }
}

}  // namespace fanlog::link
