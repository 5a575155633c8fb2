// Boost.Context swaps registers and nothing else. But a thread's state also lies in the C++ runtime, which lists the
// exceptions that are being handled, and the engines do wait inside `catch` blocks. AddressSanitizer and
// ThreadSanitizer have to be told of each switch too.

#include "tests/simulation/base/fiber.h"

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/common_interface_defs.h>
#define FANLOG_TELL_ASAN(call) call
#else
#define FANLOG_TELL_ASAN(call)
#endif

#if defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#define FANLOG_TELL_TSAN(call) call
#else
#define FANLOG_TELL_TSAN(call)
#endif

namespace fanlog::test {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20U;

std::vector<Fiber*>& idle_fibers() {
  static auto* const fibers = new std::vector<Fiber*>;
  return *fibers;
}

// Returns the place from which the other side jumps back. ThreadSanitizer must see no access to memory between being
// told of the jump and the jump itself, so this uses the bare call beneath boost::context::fiber.
__attribute__((no_sanitize("thread"))) void* jump_to(void* place, [[maybe_unused]] void* thread, Fiber* fiber) {
  FANLOG_TELL_TSAN(__tsan_switch_to_fiber(thread, 0));
  return boost::context::detail::jump_fcontext(place, fiber).fctx;
}

}  // namespace

Fiber::Fiber() : stack_(boost::context::protected_fixedsize_stack(kStackBytes).allocate()) {
  FANLOG_TELL_TSAN(own_thread_ = __tsan_create_fiber(0));
  own_ = boost::context::detail::make_fcontext(stack_.sp, stack_.size, [](boost::context::detail::transfer_t first) {
    static_cast<Fiber*>(first.data)->serve(first.fctx);
  });
}

Fiber& Fiber::take(std::function<void()> job) {
  std::vector<Fiber*>& idle = idle_fibers();
  if (idle.empty()) idle.push_back(new Fiber);
  Fiber& fiber = *idle.back();
  idle.pop_back();
  fiber.job_ = std::move(job);
  return fiber;
}

void Fiber::serve(void* caller) {
  FANLOG_TELL_ASAN(__sanitizer_finish_switch_fiber(nullptr, &caller_stack_, &caller_stack_size_));
  caller_ = caller;
  while (true) {
    job_();
    job_ = nullptr;
    suspend();
  }
}

void Fiber::swap_exceptions() {
  void* const running = abi::__cxa_get_globals();
  const ExceptionsInFlight waiting = exceptions_;
  std::memcpy(static_cast<void*>(&exceptions_), running, sizeof exceptions_);
  std::memcpy(running, &waiting, sizeof waiting);
}

bool Fiber::resume() {
  [[maybe_unused]] void* fake_stack = nullptr;
  swap_exceptions();
  FANLOG_TELL_ASAN(
      __sanitizer_start_switch_fiber(&fake_stack, static_cast<char*>(stack_.sp) - stack_.size, stack_.size));
  FANLOG_TELL_TSAN(caller_thread_ = __tsan_get_current_fiber());
  own_ = jump_to(own_, own_thread_, this);
  FANLOG_TELL_ASAN(__sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr));
  swap_exceptions();
  if (job_) return false;
  idle_fibers().push_back(this);
  return true;
}

void Fiber::suspend() {
  [[maybe_unused]] void* fake_stack = nullptr;
  FANLOG_TELL_ASAN(__sanitizer_start_switch_fiber(&fake_stack, caller_stack_, caller_stack_size_));
  caller_ = jump_to(caller_, caller_thread_, this);
  FANLOG_TELL_ASAN(__sanitizer_finish_switch_fiber(fake_stack, &caller_stack_, &caller_stack_size_));
}

}  // namespace fanlog::test
