#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "relay/net/message.h"
#include "scheme/frames/epoch.h"
#include "support/runtime/clock.h"

// Which parent a child pulls a lane from.
namespace fanlog::link {

// Why a parent could not give one frame.
struct FetchFailure {
  enum class Kind {
    Missing,
    // The parent's copy of the frame lacks sections that a sink beneath this node needs.
    Uncovered,
    // The parent's copy of the frame lacks sections that this node itself needs.
    UncoveredHere,
    OtherHistory,
    // The frame does not verify, or the parent will have it later. Neither shows that the frame is lost, so this never
    // leads to a gap.
    Invalid,
  };

  Kind kind = Kind::Missing;
  FrameNumber frame = 0;
};

// What a child knows of one parent.
struct ParentState {
  std::string name;
  bool former = false;
  // Nothing until it answers in this session.
  std::optional<Offer> offer;
  // Until then, a parent that has not answered does not count as gone.
  Instant expected_until;
  // The latest failure in each lane.
  std::map<LaneId, FetchFailure> failures;
  std::optional<Progress> told;
};

// What a child wants of one lane.
struct Need {
  enum class Start { AtNext, AtOldest, AtNewest };

  LaneId lane = kLiveLane;
  Start start = Start::AtNext;
  FrameNumber next = 0;
  // 0 if any will do.
  Epoch epoch = 0;
  // From here on, frames lack nothing for this node's sinks.
  std::optional<FrameNumber> settled_from;
  // Some parent had this many frames a few seconds ago.
  FrameNumber earlier_head = 0;
  // Whether a frame that lacks sections of sinks beneath is better than none.
  bool takes_partial = false;
  // With AtNext, start at the parent's oldest frame if that is earlier, because this node's children may need it.
  bool wants_earlier = false;
  // The latest fork that this node or a parent knows of.
  Fork fork;

  bool is_on_losing_branch() const { return lane == kLiveLane && start == Start::AtNext && fork.beats(epoch, next); }
};

// How well a parent can serve a need, from best to worst.
enum class Fitness {
  Good,
  // The parent failed to give another frame of this lane, for example because its copy lacked the sections of some
  // sink, and may fail on this one too. It is used only if no parent is Good.
  Doubtful,
  // It does not have the frame yet, though another parent may.
  Behind,
  Partial,
  Unable,
  Unknown,
};

struct Choice {
  ParentState* parent_state = nullptr;
  Fitness fitness = Fitness::Unknown;
  // The frame to pull from. Nothing means the parent's oldest, whenever it has one.
  std::optional<FrameNumber> from;
};

Choice assess(ParentState& parent_state, const Need& need);
// Chooses the fittest parent that can serve, and among equals the first. The choice's parent is null if none can.
Choice choose(std::vector<ParentState>& parent_states, const Need& need);
// Why a parent is Unable, for people.
std::string explain(const ParentState& parent_state, const Need& need);

}  // namespace fanlog::link
