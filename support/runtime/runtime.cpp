#include "support/runtime/runtime.h"

#include <cstdlib>
#include <thread>

#include "support/crypto.h"
#include "support/log.h"
#include "support/runtime/file_system.h"

namespace fanlog {
namespace {

class SystemThread final : public Runtime::RunningThread {
 public:
  explicit SystemThread(std::function<void()> work) : thread_(std::move(work)) {}

 private:
  std::jthread thread_;
};

class SystemRuntime final : public Runtime {
 public:
  Instant now() const override { return real_clock().now(); }
  int64_t wall_time() const override { return real_clock().wall_time(); }
  FileSystem& disk() override { return real_file_system(); }
  uint64_t random_id() override { return fanlog::random_id(); }

  std::unique_ptr<RunningThread> start_thread(std::function<void()> work) override {
    return std::make_unique<SystemThread>(std::move(work));
  }

  void wait(std::condition_variable& condition, std::unique_lock<std::mutex>& lock, Instant deadline) override {
    if (deadline == Instant::max()) {
      condition.wait(lock);
    } else {
      condition.wait_until(lock, deadline);
    }
  }

  void notify_all(std::condition_variable& condition) override { condition.notify_all(); }

  void end_process(std::string_view reason) override {
    log::write(log::Level::Error, reason);
    std::_Exit(1);
  }
};

Runtime* installed_runtime = nullptr;

}  // namespace

Runtime& runtime() {
  static SystemRuntime system;
  return installed_runtime != nullptr ? *installed_runtime : system;
}

void install_runtime(Runtime* replacement) { installed_runtime = replacement; }

}  // namespace fanlog
