#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tests/e2e/rig/fillable_disk.h"
#include "tests/e2e/rig/observer.h"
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

// Brings faults upon a running tree, in an order that the seed fixes. A brief fault lasts until up to three later ones
// have begun, so they overlap, but never for as long as status may take to name it. A lasting one goes on until it is
// ended, and the caller chooses such faults so that none hides another.
class Chaos {
 public:
  // The victim of `CrashServer` is a node with a login, that of `SilenceLink` a link, and that of all others a node.
  enum class Kind {
    Kill,
    Freeze,
    CrashServer,
    SilenceLink,
    FillDisk,
    RefuseLogins,
    FreezeWalsender,
    LockTarget,
    StallReload,
  };

  // What was done, how it shows, and how it is undone.
  struct Blow {
    std::string what;
    Observer::Symptom symptom;
    std::function<void()> end;
  };

  // A node's database, to which it logs in as a role of its own name.
  struct Login {
    std::string server;
    Database database{0, ""};
    // For another kind of server than PostgreSQL, this takes the place of `database`, and deals the faults inside it.
    std::function<Blow(Kind, const std::string& node)> deal;
  };

  struct Link {
    Proxy* proxy = nullptr;
    Observer::Symptom symptom;
  };

  struct Victims {
    std::string origin;
    std::vector<std::string> nodes;
    // The nodes whose files may be damaged.
    std::vector<std::string> disks;
    std::map<std::string, FillableDisk*> fillable_disks;
    std::map<std::string, FragileServer*> servers;
    std::map<std::string, Login> logins;
    std::map<std::string, Link> links;
    // The pauses between brief faults are multiplied by this.
    double pace = 1;
  };

  Chaos(Tree& tree, Victims victims, uint64_t seed) : tree_(tree), victims_(std::move(victims)), random_(seed) {}

  // Begins one brief fault, lets some time pass, and ends the faults that are due.
  void strike();
  // Begins a lasting fault, and returns what status has to say of it.
  Observer::Symptom afflict(Kind kind, const std::string& victim);
  void end_all_faults();
  // A line for each fault so far, with the time of day that the nodes' logs use.
  const std::vector<std::string>& diary() const { return diary_; }

 private:
  struct Fault {
    size_t last_strike;
    std::chrono::steady_clock::time_point began;
    std::function<void()> end;
  };

  uint64_t below(uint64_t limit) { return random_() % limit; }
  template <typename Range>
  const auto& any_of(const Range& range) {
    return *std::next(range.begin(), static_cast<ptrdiff_t>(below(range.size())));
  }

  // Each is false if the victim that it drew has a fault already.
  bool try_any_fault();
  bool try_fault(Kind kind, const std::string& victim);
  bool cut_link();
  bool damage_disk();

  Blow deal(Kind kind, const std::string& victim);
  static bool is_in_server(Kind kind);
  Blow refuse_logins(const std::string& node);
  Blow freeze_walsender();
  Blow lock_target(const std::string& sink);
  Blow stall_reload(const std::string& sink);

  void begin(const std::string& victim, const std::string& what, std::function<void()> end);
  void note(const std::string& victim, const std::string& what);
  void end_faults_up_to(size_t strike);

  Tree& tree_;
  Victims victims_;
  std::mt19937_64 random_;
  std::map<std::string, Fault> faults_;
  std::vector<std::function<void()>> ends_of_lasting_faults_;
  std::vector<std::string> diary_;
};

}  // namespace fanlog::test
