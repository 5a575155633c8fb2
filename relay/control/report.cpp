#include "relay/control/report.h"

namespace fanlog {

std::string_view to_string(NodeState state) {
  switch (state) {
    case NodeState::Starting:
      return "starting";
    case NodeState::Loading:
      return "loading";
    case NodeState::CatchingUp:
      return "catching-up";
    case NodeState::Streaming:
      return "streaming";
    case NodeState::Paused:
      return "paused";
    case NodeState::Standby:
      return "standby";
    case NodeState::Halted:
      return "halted";
    case NodeState::Unreachable:
      return "unreachable";
  }
  return "unknown";
}

}  // namespace fanlog
