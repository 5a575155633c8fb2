#pragma once

#include <list>
#include <string>

#include "support/runtime/runtime.h"
#include "tests/simulation/base/dice.h"
#include "tests/simulation/base/trace.h"
#include "tests/simulation/fakes/memory_disk.h"

// The product's threads become fibers on the simulator's one thread. A fiber runs until it waits or calls a fake
// database, and the dice choose which one runs next, so a seed decides every interleaving.
//
// A real kill runs no destructor, but thousands of runs cannot leak their nodes, and no exception can pass through the
// engines' threads. So a killed process is cut off instead: its disk is set aside as it is, and its databases refuse
// it. It then stops in the ordinary way, on a clock of its own, and nothing that it does meanwhile has any effect.
namespace fanlog::test {

class Fiber;

struct SimulatedProcess {
  MemoryDisk& disk;
  bool is_dead = false;
  // Set if it ended itself.
  std::string failure;
  // How far its clock has run ahead while it was stopping.
  Instant::duration skew{};
};

// It is the runtime for as long as it lives.
class Scheduler final : public Runtime {
 public:
  Scheduler(const Clock& clock, Dice& dice, Trace& trace);
  ~Scheduler() override;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // The code that follows, and any thread that it starts, belongs to this process.
  void enter(SimulatedProcess& process) { process_ = &process; }
  // Runs the process's threads until all of them wait, or it dies.
  void run();
  // Cuts the process off. Destroy its objects next, and then call `bury`.
  void kill();
  // Gives the process its disk back as it was at the kill, so that it can be started again.
  void bury();
  bool is_dead() const { return process_ != nullptr && process_->is_dead; }
  bool is_in_thread() const { return running_ != nullptr; }
  // Stands for the time that a call to a database takes: other threads may run meanwhile, and time may pass.
  void pause();

  Instant now() const override;
  int64_t wall_time() const override;
  FileSystem& disk() override { return process_->disk; }
  uint64_t random_id() override;
  std::unique_ptr<RunningThread> start_thread(std::function<void()> work) override;
  void wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock, Instant deadline) override;
  void notify_all(std::condition_variable& condition) override;
  void end_process(std::string_view reason) override;

  // A thread is held up at one in so many of its waits and pauses, for no longer than `longest_delay`.
  unsigned delay_rarity = 50;
  std::chrono::milliseconds longest_delay{1};

 private:
  class Handle;

  struct SimulatedThread {
    SimulatedProcess* process = nullptr;
    // Null once it has ended.
    Fiber* fiber = nullptr;
    // It runs again when this is signalled, or at the deadline.
    const void* awaits = nullptr;
    Instant deadline;
  };

  // False if no thread of the process can run now.
  bool run_one();
  void suspend(const void* awaits, Instant deadline);
  void signal(const void* awaited);
  Instant after_a_delay();
  void join(std::list<SimulatedThread>::iterator thread);
  void wait_for_a_mutex();

  const Clock& clock_;
  Dice& dice_;
  Trace& trace_;
  std::list<SimulatedThread> threads_;
  SimulatedProcess* process_ = nullptr;
  SimulatedThread* running_ = nullptr;
};

}  // namespace fanlog::test
