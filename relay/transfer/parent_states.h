#pragma once

#include <string>
#include <vector>

#include "relay/node/peers.h"
#include "relay/transfer/parent_choice.h"

namespace fanlog::link {

// What a child knows of all its parents in one stream, in order of preference, and what their offers add up to.
class ParentStates {
 public:
  explicit ParentStates(const Clock& clock) : clock_(clock) {}

  // Keeps what is known of the parents that stay. Says whether any is new, or has become or ceased to be a former one.
  bool follow(const std::vector<Peers::Parent>& parents);
  // Forgets all that the parent has said. Says whether it had answered.
  bool on_closed(const std::string& name);

  std::vector<ParentState>& all() { return states_; }
  const std::vector<ParentState>& all() const { return states_; }
  // Null if the node is no parent.
  ParentState* find(const std::string& name);

  // The parents that answer.
  std::vector<std::string> connected() const;
  // Whether some parent has not answered, and has not been silent for long enough to count as gone.
  bool awaits_an_answer() const;
  // The latest of `own` and the forks that parents offer in the same stream.
  Fork latest_fork(Fork own) const;
  // The oldest live frame that any parent offers in the stream of `epoch`.
  std::optional<FrameNumber> oldest_offered(Epoch epoch) const;
  // The oldest live frame that could be fetched for a child. Without an `epoch`, any stream counts.
  std::optional<FrameNumber> reach(std::optional<Epoch> epoch) const;

 private:
  const Clock& clock_;
  std::vector<ParentState> states_;
};

}  // namespace fanlog::link
