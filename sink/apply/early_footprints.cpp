#include "sink/apply/early_footprints.h"

#include <algorithm>

namespace fanlog {

void EarlyFootprints::note(const Frame& frame, Recipient& recipient) {
  const FrameHeader& header = frame.header();
  const std::vector<FrameNumber>& listed = header.open_early;
  has_noted_ = true;
  std::erase_if(open_, [&](const auto& one) { return !std::binary_search(listed.begin(), listed.end(), one.first); });
  for (const FrameNumber first_piece : listed) open_.try_emplace(first_piece);
  if (header.part != Part::Early) return;
  std::optional<std::set<TableId>>& tables = open_[header.first_piece];
  if (header.number == header.first_piece) tables.emplace();
  for (size_t i = 0; tables && i < header.sections.size(); ++i) {
    if (recipient.reads(frame, i)) tables->insert(header.sections[i].table);
  }
}

std::optional<std::set<TableId>> EarlyFootprints::tables_of(FrameNumber first_piece) const {
  const auto found = open_.find(first_piece);
  return found == open_.end() ? std::nullopt : found->second;
}

FrameNumber EarlyFootprints::first_open_from(FrameNumber frame) const {
  if (!has_noted_) return frame;
  const auto found = open_.lower_bound(frame);
  return found == open_.end() ? kNoFrame : found->first;
}

}  // namespace fanlog
