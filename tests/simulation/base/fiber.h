#pragma once

#include <boost/context/stack_context.hpp>
#include <functional>

namespace fanlog::test {

// A stack of its own, on which one job after another runs and can be suspended. Fibers are kept for later use and never
// destroyed, as mapping a stack and telling the sanitizers of it cost more than a whole simulated thread's work.
class Fiber {
 public:
  // `job` must not throw. It begins with the first `resume`.
  static Fiber& take(std::function<void()> job);

  // Runs the job until it calls `suspend` or ends, and returns whether it has ended. The fiber is then another's.
  bool resume();
  // Only the job may call this.
  void suspend();

 private:
  // The layout of the C++ ABI's record of the exceptions that a thread has thrown and not yet done with.
  struct ExceptionsInFlight {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  Fiber();
  [[noreturn]] void serve(void* caller);
  void swap_exceptions();

  std::function<void()> job_;
  boost::context::stack_context stack_;
  // Where the side that is not running goes on.
  void* own_ = nullptr;
  void* caller_ = nullptr;
  ExceptionsInFlight exceptions_;
  // The sanitizers' handles for the two sides.
  [[maybe_unused]] const void* caller_stack_ = nullptr;
  [[maybe_unused]] size_t caller_stack_size_ = 0;
  void* own_thread_ = nullptr;
  void* caller_thread_ = nullptr;
};

}  // namespace fanlog::test
