#include "relay/net/refusal_log.h"

#include "support/log.h"

namespace fanlog::link {
namespace {

constexpr std::chrono::minutes kInterval{1};
constexpr size_t kLinesPerInterval = 20;

}  // namespace

void RefusalLog::write(const std::string& line) {
  if (clock_.now() >= forget_at_) {
    forget_at_ = clock_.now() + kInterval;
    recent_.clear();
  }
  if (recent_.size() < kLinesPerInterval && recent_.insert(line).second) log::warning("{}", line);
}

}  // namespace fanlog::link
