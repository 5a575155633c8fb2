#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/runtime/clock.h"

namespace fanlog::link {

// Looks host names up on threads of their own. ZeroMQ would do it on its one I/O thread, where a name server that does
// not answer stops every link.
class Resolver {
 public:
  struct Answer {
    // Numeric addresses, those of IPv4 first.
    std::vector<std::string> hosts;
    // Why there are none.
    std::string failure;
  };

  // `wake` is called, on another thread, whenever a look-up has ended.
  explicit Resolver(std::function<void()> wake);
  // It does not wait for the look-ups that are under way.
  ~Resolver();

  // Has the name looked up, unless that has been done since `asked_at`. It gives nothing until then, so call it again
  // with the same time. While a look-up fails or is slow, the name's last known addresses stand in.
  std::optional<Answer> poll(const std::string& name, Instant asked_at);

  // The answer for a name whose look-up has taken too long.
  static Answer timed_out(const std::string& name);
  // Blocks until the answer is there.
  static Answer look_up(const std::string& name);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace fanlog::link
