#include "tests/simulation/base/trace.h"

#include "tests/simulation/base/seams.h"

namespace fanlog::test {

Trace::Trace(const Clock& clock) : clock_(clock), start_(clock.now()) {
  seams().log = [this](std::string_view line) {
    note(line);
    on_log(line);
  };
}

Trace::~Trace() { seams().log = nullptr; }

void Trace::note(std::string_view line) {
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(clock_.now() - start_);
  const std::string stamped = fmt::format("{:6} {:7} {}\n", time.count(), node_, line);
  text_ += stamped;
  mix(stamped);
}

void Trace::mix(std::string_view bytes) { digest_ = digest_ * 1'000'003 + std::hash<std::string_view>()(bytes); }

}  // namespace fanlog::test
