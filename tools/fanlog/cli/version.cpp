#include <fmt/core.h>

#include "relay/net/message.h"
#include "scheme/frames/frame.h"
#include "support/formats.h"
#include "tools/fanlog/cli/usage.h"

namespace fanlog {

std::string version_text() {
  return fmt::format("fanlog {}\nformats: frame {}, queue {}, link {}, topology {}, key {}, target {}", FANLOG_VERSION,
                     kNewestFrameFormat, kQueueFormat, link::kProtocol, kTopologyFormat, kKeyFormat, kTargetFormat);
}

}  // namespace fanlog
