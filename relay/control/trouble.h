#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/runtime/runtime.h"

// A thread that fails and tries again looks busy from outside, and one that waits looks idle. So each states what keeps
// it from its work, and that stays in the node's report until the same work has succeeded.
namespace fanlog {

// The work that a trouble holds up. These numbers go over the wire, so they must not change.
enum class Activity : uint8_t {
  Capture = 0,
  Catalog = 1,
  Load = 2,
  Audit = 3,
  Link = 4,
  Queue = 5,
  Apply = 6,
  Writes = 7
};
std::string_view to_string(Activity activity);

// These numbers go over the wire too, and a larger one is worse.
enum class Severity : uint8_t {
  // The node still does its job, and counts as healthy.
  Warning = 0,
  // The node is unhealthy, though waiting may be all that is needed.
  Error = 1,
  // The node is halted until the operator acts.
  Halt = 2,
};
std::string_view to_string(Severity severity);

struct Trouble {
  Activity activity = Activity::Capture;
  // Tells the troubles of one activity apart, such as a table's or a peer's name. It may be empty.
  std::string subject;
  Severity severity = Severity::Error;
  // What happened and where. It is shown without the activity and the subject, so it must name them itself.
  std::string cause;
  // What the operator should do, as whole sentences without the last full stop. Empty unless it is known to work.
  std::string remedy;
  // How long it has lasted. `Troubles` fills this in.
  double seconds = 0;

  static Trouble of(Activity activity, std::string subject, const Error& error, Severity severity = Severity::Error);

  // The cause and the remedy as one line.
  std::string text() const;

  bool operator==(const Trouble&) const = default;
};

// The present troubles of one stream on one node. They are logged when they begin to show, when their cause changes in
// more than its figures, and when they end. Safe to call from any thread.
class Troubles {
 public:
  // No report has more than this.
  static constexpr size_t kMostListed = 8;

  explicit Troubles(const Clock& clock = runtime()) : clock_(clock) {}

  // Adds the trouble, or replaces the one with its activity and subject, whose age it then keeps. It shows once it is
  // `grace` old, with no further call, so a thread may raise it before it blocks.
  void raise(Trouble trouble, std::chrono::milliseconds grace = {});
  // Call this when the work that failed has succeeded or is no longer wanted, and never because it is tried again. A
  // trouble without a grace that has twice come back within seconds of this call goes on showing for twice as long as
  // that took.
  void cure(Activity activity, std::string_view subject = "");
  // Cures the activity's troubles whose subjects `is_wanted` refuses.
  template <typename Predicate>
  void keep_only(Activity activity, const Predicate& is_wanted) {
    for (const std::string& subject : subjects(activity)) {
      if (!is_wanted(subject)) cure(activity, subject);
    }
  }

  // Those that show: the worst first, and among equals the oldest.
  std::vector<Trouble> list();

 private:
  struct Entry {
    Trouble trouble;
    Instant since;
    Instant shown_from;
    // The text as it was last logged, without its figures. Empty if it has not been.
    std::string logged;
    // A cured trouble is remembered for a while, in case it comes back, and may show until `shown_until`.
    std::optional<Instant> cured_at;
    Instant shown_until;
    int relapses = 0;
    Instant::duration respite{};
  };

  std::vector<std::string> subjects(Activity activity) const;
  static void log_if_new(Entry& entry);

  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::pair<Activity, std::string>, Entry> entries_;
};

// Shows a trouble if the scope that holds this lasts longer than `grace`. It is for a call that may block.
class TroubleScope {
 public:
  TroubleScope(Troubles& troubles, Trouble trouble, std::chrono::milliseconds grace)
      : troubles_(troubles), activity_(trouble.activity), subject_(trouble.subject) {
    troubles_.raise(std::move(trouble), grace);
  }
  TroubleScope(const TroubleScope&) = delete;
  TroubleScope& operator=(const TroubleScope&) = delete;
  ~TroubleScope() { troubles_.cure(activity_, subject_); }

 private:
  Troubles& troubles_;
  const Activity activity_;
  const std::string subject_;
};

}  // namespace fanlog
