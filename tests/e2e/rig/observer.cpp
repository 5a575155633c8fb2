#include "tests/e2e/rig/observer.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "tests/e2e/rig/status_json.h"

namespace fanlog::test {

void Observer::beat() {
  const int64_t number = ++last_beat_;
  if (!source_(fmt::format("UPDATE pulse SET beat = {0}; UPDATE echo SET beat = {0}", number))) return;
  const std::lock_guard lock(mutex_);
  committed_[number] = std::chrono::steady_clock::now();
}

// The targets are read after status has answered. So what they lack, they also lacked when it was asked.
void Observer::look() {
  const Time asked_at = std::chrono::steady_clock::now();
  const nlohmann::json nodes = status_();
  check_faults(nodes, asked_at);
  for (const auto& [name, target] : targets_) {
    const std::optional<std::string> held =
        target("SELECT min(beat) FROM (SELECT beat FROM pulse UNION ALL SELECT beat FROM echo) beats");
    if (held) check_lag(nodes.at(name), std::stoll(*held), asked_at);
  }
}

void Observer::check_faults(const nlohmann::json& nodes, Time asked_at) {
  const std::lock_guard lock(mutex_);
  for (Fault& fault : faults_) {
    const Seconds age = asked_at - fault.began;
    if (age < limits_.unnamed) continue;
    const std::string words = words_about(nodes.at(fault.symptom.node));
    if (!contains(words, fault.symptom.words)) {
      throw std::logic_error(fmt::format("after {:.1f} s, status does not say \"{}\" of {}, but: {}", age.count(),
                                         fault.symptom.words, fault.symptom.node, words));
    }
    if (!std::exchange(fault.was_named, true)) ++tally_.faults_named;
  }
}

void Observer::check_lag(const nlohmann::json& sink, int64_t held, Time asked_at) {
  const std::lock_guard lock(mutex_);
  const nlohmann::json& shown = sink.at("lag_seconds");
  if (shown.is_null()) {
    ++tally_.unknown_lags;
    if (sink.at("state") == "streaming") throw std::logic_error("a sink streams with no lag known: " + sink.dump());
    return;
  }
  const auto lacked = committed_.upper_bound(held);
  const Seconds truth = lacked == committed_.end() ? Seconds(0) : asked_at - lacked->second;
  const Seconds shortfall = truth - Seconds(shown.get<double>());
  if (shortfall > limits_.lag_error) {
    throw std::logic_error(fmt::format("a sink is {:.1f} s behind, and status shows {}", truth.count(), sink.dump()));
  }
  ++tally_.lags_compared;
  if (truth > limits_.lag_error) ++tally_.large_lags;
  tally_.worst_shortfall = std::max(tally_.worst_shortfall, shortfall);
}

void Observer::expect(Symptom symptom) {
  const std::lock_guard lock(mutex_);
  faults_.push_back({std::move(symptom), std::chrono::steady_clock::now()});
}

bool Observer::has_seen_all_named() const {
  const std::lock_guard lock(mutex_);
  return std::all_of(faults_.begin(), faults_.end(), [](const Fault& fault) { return fault.was_named; });
}

void Observer::forget_faults() {
  const std::lock_guard lock(mutex_);
  faults_.clear();
}

Observer::Tally Observer::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

}  // namespace fanlog::test
