#pragma once

#include <functional>
#include <vector>

#include "scheme/frames/section.h"
#include "sink/target_state.h"

namespace fanlog {

// Calls `take` for each change of one frame's sections, in the order that the source made them.
void visit_in_source_order(const std::vector<RowSection>& sections,
                           const std::function<void(size_t section, const Commit&, const Change&)>& take);

// Changes of many frames for a target that is a Feed, in the source's order.
class FeedBatch {
 public:
  // One frame's rows. `start` is where its first transaction begins, which for a piece is an earlier frame.
  void add(const Position& start, std::vector<RowSection> sections);
  // The same, without the transactions that the first snapshot of each table's load saw.
  void add_unseen(const Position& start, std::vector<RowSection> sections, const TargetState& target_state);

  bool is_full() const;

  // Publishes and forgets the changes.
  void publish(TargetState& target_state);

 private:
  struct Piece {
    Position start;
    std::vector<RowSection> sections;
  };

  std::vector<Piece> pieces_;
  size_t bytes_ = 0;
};

}  // namespace fanlog
