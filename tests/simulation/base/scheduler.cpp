#include "tests/simulation/base/scheduler.h"

#include <algorithm>
#include <cstdio>

#include "support/error.h"
#include "tests/simulation/base/fiber.h"
#include "tests/simulation/base/seams.h"

namespace fanlog::test {
namespace {

constexpr unsigned kMostSwitchesInATurn = 100'000;
constexpr std::chrono::seconds kPatienceWithStop{30};

}  // namespace

class Scheduler::Handle final : public RunningThread {
 public:
  Handle(Scheduler& scheduler, std::list<SimulatedThread>::iterator thread) : scheduler_(scheduler), thread_(thread) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() override { scheduler_.join(thread_); }

 private:
  Scheduler& scheduler_;
  std::list<SimulatedThread>::iterator thread_;
};

Scheduler::Scheduler(const Clock& clock, Dice& dice, Trace& trace) : clock_(clock), dice_(dice), trace_(trace) {
  install_runtime(this);
  seams().wait_for_a_mutex = [this] { wait_for_a_mutex(); };
}

Scheduler::~Scheduler() {
  seams().wait_for_a_mutex = nullptr;
  install_runtime(nullptr);
}

Instant Scheduler::now() const { return clock_.now() + (process_ != nullptr ? process_->skew : Instant::duration()); }

int64_t Scheduler::wall_time() const {
  return clock_.wall_time() + std::chrono::duration_cast<std::chrono::microseconds>(now() - clock_.now()).count();
}

uint64_t Scheduler::random_id() { return (uint64_t{dice_.engine()} << 32U) | dice_.engine() | 1U; }

std::unique_ptr<Runtime::RunningThread> Scheduler::start_thread(std::function<void()> work) {
  threads_.push_back({.process = process_, .fiber = &Fiber::take(std::move(work)), .deadline = after_a_delay()});
  return std::make_unique<Handle>(*this, std::prev(threads_.end()));
}

Instant Scheduler::after_a_delay() {
  return now() + (dice_.one_in(delay_rarity) ? dice_.up_to(longest_delay) : std::chrono::milliseconds(0));
}

void Scheduler::suspend(const void* awaits, Instant deadline) {
  FANLOG_ASSERT(is_in_thread());
  running_->awaits = awaits;
  running_->deadline = deadline;
  running_->fiber->suspend();
}

void Scheduler::signal(const void* awaited) {
  for (SimulatedThread& thread : threads_) {
    if (thread.awaits != awaited) continue;
    thread.awaits = nullptr;
    thread.deadline = after_a_delay();
  }
}

void Scheduler::pause() {
  if (is_in_thread()) suspend(nullptr, after_a_delay());
}

void Scheduler::wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock, Instant deadline) {
  lock.unlock();
  suspend(&condition, deadline);
  lock.lock();
}

void Scheduler::notify_all(std::condition_variable& condition) { signal(&condition); }

// Its holder is a thread that waits. Outside a thread, that means that the product makes its links wait for it.
void Scheduler::wait_for_a_mutex() { suspend(nullptr, now() + std::chrono::milliseconds(1)); }

bool Scheduler::run_one() {
  const Instant present = now();
  const auto can_run = [&](const SimulatedThread& thread) {
    return thread.process == process_ && thread.fiber != nullptr && thread.deadline <= present;
  };
  const auto count = static_cast<size_t>(std::ranges::count_if(threads_, can_run));
  if (count == 0) return false;
  size_t left = dice_.below(count);
  SimulatedThread& chosen =
      *std::ranges::find_if(threads_, [&](const SimulatedThread& thread) { return can_run(thread) && left-- == 0; });
  chosen.awaits = nullptr;
  running_ = &chosen;
  const bool has_ended = chosen.fiber->resume();
  running_ = nullptr;
  if (has_ended) {
    chosen.fiber = nullptr;
    signal(&chosen);
  }
  return true;
}

void Scheduler::run() {
  for (unsigned switches = 0; !is_dead() && run_one(); ++switches) {
    if (switches == kMostSwitchesInATurn) return trace_.expect(false, "a thread keeps running without a wait");
  }
}

// Outside a thread there is nobody else to run the process, so the wait runs it, and moves its clock on.
void Scheduler::join(std::list<SimulatedThread>::iterator thread) {
  while (thread->fiber != nullptr && is_in_thread()) suspend(&*thread, Instant::max());
  while (thread->fiber != nullptr) {
    if (run_one()) continue;
    Instant next = Instant::max();
    for (const SimulatedThread& other : threads_) {
      if (other.process == process_ && other.fiber != nullptr) next = std::min(next, other.deadline);
    }
    process_->skew = next - clock_.now();
    // The thread still uses what is about to be destroyed, so the run cannot go on.
    const bool threads_end_after_a_stop = process_->skew < kPatienceWithStop + 20 * longest_delay;
    if (!threads_end_after_a_stop) std::fputs(trace_.text().c_str(), stdout);
    FANLOG_ASSERT(threads_end_after_a_stop);
  }
  threads_.erase(thread);
}

void Scheduler::kill() {
  if (!std::exchange(process_->is_dead, true)) process_->disk.set_aside();
}

void Scheduler::bury() {
  process_->disk.bring_back();
  process_->is_dead = false;
  process_->failure.clear();
  process_->skew = {};
}

void Scheduler::end_process(std::string_view reason) {
  if (!is_dead()) process_->failure = reason;
  kill();
}

}  // namespace fanlog::test
