#include <fmt/core.h>

#include "relay/message.h"
#include "scheme/frame.h"
#include "support/formats.h"
#include "tools/fanlog/usage.h"

namespace fanlog {

std::string version_text() {
  return fmt::format("fanlog {}\nformats: frame {}, queue {}, link {}, topology {}, key {}, target {}", FANLOG_VERSION,
                     kFrameFormat, kQueueFormat, link::kProtocol, kTopologyFormat, kKeyFormat, kTargetFormat);
}

}  // namespace fanlog
