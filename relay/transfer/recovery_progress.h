#pragma once

#include <string>

namespace fanlog {

// How far an origin that has lost its queue is with fetching the live lane back from its children.
struct RecoveryProgress {
  bool is_done = false;
  // What it waits for, until it is done.
  std::string hindrance;
  // Whether a child has said that it holds frames.
  bool has_offer = false;
  // The child whose frames are in the queue now. Empty if no child has any.
  std::string chosen_child;
  // What the origin last gave that child to keep; may be empty.
  std::string checkpoint_copy;
};

}  // namespace fanlog
