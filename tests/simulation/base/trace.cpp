#include "tests/simulation/base/trace.h"

namespace fanlog::test {

void Trace::note(std::string_view line) {
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(clock_.now() - start_);
  const std::string stamped = fmt::format("{:6} {:7} {}\n", time.count(), node_, line);
  text_ += stamped;
  mix(stamped);
}

void Trace::mix(std::string_view bytes) { digest_ = digest_ * 1'000'003 + std::hash<std::string_view>()(bytes); }

}  // namespace fanlog::test
