#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "scheme/frames/format.h"

namespace fanlog::link {

// Chooses the frame format: the newest that this node and every node beneath it can read. An origin writes that one.
//
// A frame is signed once and never converted, so one that a node cannot read stops that node until it is upgraded. A
// node therefore counts as reading only the oldest format until it reports otherwise. Its latest report holds, even
// while it is offline or after a downgrade. An origin asks before each frame, so restarts, role swaps and recoveries
// need no special handling: missing knowledge only leads to the older format.
class FormatChoice {
 public:
  FrameFormat own() const { return own_; }
  void set_own(FrameFormat format) { own_ = format; }

  // Sets which nodes are beneath this one, and forgets all others. A new node counts as not having reported.
  void set_nodes(const std::set<std::string>& nodes);
  // Records the `frame_format` of a node's report, and returns whether it has changed.
  bool note(const std::string& node, FrameFormat format);
  // This is 0 if the node has not said.
  FrameFormat of(const std::string& node) const;

  // The newest format that this node and all beneath it read.
  FrameFormat common() const { return std::min(own_, beneath_); }

  std::string encode() const;
  void restore(std::string_view encoded);

 private:
  // Sets `beneath_` to the newest format that all nodes beneath read.
  void choose_format();

  FrameFormat own_ = readable_frame_format();
  std::map<std::string, FrameFormat> formats_;
  FrameFormat beneath_ = kOldestFrameFormat;
};

}  // namespace fanlog::link
