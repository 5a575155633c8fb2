#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "scheme/frames/format.h"

namespace fanlog::link {

// Which frame format each node beneath this one reads.
//
// A frame is signed once and never converted, so one that a node cannot read stops that node until it is upgraded. A
// node therefore counts as reading only the oldest format until it says otherwise, and its latest word holds, also
// while it is offline and also if that is a step back. An origin asks before each frame and keeps no decision, so
// restarts, role swaps and recoveries need no care of their own: whatever is not known only means the older format.
class FormatCensus {
 public:
  FrameFormat own() const { return own_; }
  void set_own(FrameFormat format) { own_ = format; }

  // Forgets all other nodes. Those that are new have said nothing yet.
  void set_nodes(const std::set<std::string>& nodes);
  // Takes a report's `frame_format`, and says whether it is news.
  bool note(const std::string& node, FrameFormat format);
  // This is 0 if the node has not said.
  FrameFormat of(const std::string& node) const;

  // The newest format that this node and all beneath it read.
  FrameFormat common() const { return std::min(own_, beneath_); }

  std::string encode() const;
  void restore(std::string_view encoded);

 private:
  void count();

  FrameFormat own_ = readable_frame_format();
  std::map<std::string, FrameFormat> formats_;
  FrameFormat beneath_ = kOldestFrameFormat;
};

}  // namespace fanlog::link
