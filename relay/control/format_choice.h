#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "scheme/frames/format.h"

namespace fanlog::link {

// Chooses the frame format: the newest that this node and every node beneath it can read. An origin writes that one.
//
// A frame is signed once and never converted, so one that a node cannot read stops that node until it is upgraded. A
// node's latest report therefore holds, even while it is offline or after a downgrade.
//
// A node that has not been heard from is *awaited*, and counts as reading only the oldest format, if it may hold a
// position in the stream. Otherwise it does not count, so that a shop which is not installed yet costs its siblings
// nothing. Should it turn out to be old, the origin steps back, and the node starts after that point.
class FormatChoice {
 public:
  FrameFormat own() const { return own_; }
  void set_own(FrameFormat format) { own_ = format; }

  // Sets which nodes are beneath this one, and forgets all others. A keeper is always awaited, as it must be able to
  // hold every frame.
  void set_nodes(const std::set<std::string>& nodes, const std::set<std::string>& keepers);
  // Says whether the nodes that have not been heard from may hold a position. Those that are added later hold none.
  // Until the first call, all may.
  void await_unheard(bool may_hold_position);
  // Records the `frame_format` of a node's report, and returns whether it has changed.
  bool note(const std::string& node, FrameFormat format);
  // This is 0 if the node has not said.
  FrameFormat of(const std::string& node) const;

  // The newest format that this node and all beneath it read.
  FrameFormat common() const { return std::min(own_, beneath_); }

  std::string encode() const;
  void restore(std::string_view encoded);

 private:
  struct Reader {
    // A node of 0.1.0 reports 0.
    std::optional<FrameFormat> reported;
    bool may_hold_position = true;
    bool is_keeper = false;
  };

  // Sets `beneath_` to the newest format that all nodes beneath read.
  void choose_format();

  FrameFormat own_ = readable_frame_format();
  std::map<std::string, Reader> readers_;
  bool knows_positions_ = false;
  FrameFormat beneath_ = kOldestFrameFormat;
};

}  // namespace fanlog::link
