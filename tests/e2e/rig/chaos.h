#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/harness/postgres_server.h"
#include "tests/harness/proxy.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

// A server whose clients can tell the errors of a crash from all others.
class FragileServer : public PostgresServer {
 public:
  using PostgresServer::PostgresServer;

  void go_down();
  void come_up();
  // Runs `work`, and passes an Error on unless the server has been down since the last call that `seen` was given to.
  void use(int& seen, const std::function<void()>& work) const;

 private:
  // Odd while the server is down.
  std::atomic<int> changes_ = 0;
};

// Brings faults upon a running tree, in an order that the seed fixes. A fault lasts until up to three later ones have
// begun, so they overlap.
class Chaos {
 public:
  struct Victims {
    std::vector<std::string> nodes;
    // The nodes whose files may be damaged.
    std::vector<std::string> disks;
    std::map<std::string, FragileServer*> servers;
    std::map<std::string, Proxy*> links;
  };

  Chaos(Tree& tree, Victims victims, uint64_t seed) : tree_(tree), victims_(std::move(victims)), random_(seed) {}

  // Begins one fault, lets some time pass, and ends the faults that are due.
  void strike();
  void end_all_faults();
  // A line for each fault so far, with the time of day that the nodes' logs use.
  const std::vector<std::string>& diary() const { return diary_; }

 private:
  struct Fault {
    size_t last_strike;
    std::function<void()> end;
  };

  uint64_t below(uint64_t limit) { return random_() % limit; }
  template <typename Range>
  const auto& any_of(const Range& range) {
    return *std::next(range.begin(), static_cast<ptrdiff_t>(below(range.size())));
  }

  // Each is false if the victim that it drew has a fault already.
  bool try_any_fault();
  bool kill_node();
  bool freeze_node();
  bool crash_server();
  bool cut_link();
  bool damage_disk();

  void begin(const std::string& victim, const std::string& what, std::function<void()> end);
  void end_faults_up_to(size_t strike);

  Tree& tree_;
  Victims victims_;
  std::mt19937_64 random_;
  std::map<std::string, Fault> faults_;
  std::vector<std::string> diary_;
};

}  // namespace fanlog::test
