#include "origin/load/visibility.h"

#include <optional>

#include "support/error.h"
#include "support/runtime/pacing.h"

namespace fanlog {

using namespace std::chrono_literals;

void await_visible_commits(ReadSession& session, const OriginContext& origin, const std::stop_token& stop) {
  const RecentCommits& recent = origin.recent_commits;
  std::vector<TransactionId> unseen = recent.list();
  session.await_unlisted_commits(recent.complete_from());
  await_before_reading(
      origin.queue.signals().troubles(),
      [&]() -> std::string {
        const Snapshot snapshot = session.current_snapshot();
        std::erase_if(unseen, [&](TransactionId transaction) { return snapshot.saw(transaction); });
        if (unseen.empty()) return "";
        const std::string names = session.describe_transactions(unseen);
        return "commits that the source has logged and does not show yet" + (names.empty() ? "" : ": " + names);
      },
      stop);
}

void await_before_reading(Troubles& troubles, const std::function<std::string()>& hindrance,
                          const std::stop_token& stop) {
  const Instant shown_from = steady_now() + 2s;
  std::optional<TroubleScope> shown;
  for (std::chrono::milliseconds pause = 5ms;; pause = std::min(2 * pause, 200ms)) {
    const std::string awaited = hindrance();
    if (awaited.empty()) return;
    if (steady_now() >= shown_from) {
      const Trouble wait{Activity::Load, "visibility", Severity::Warning, "loads and audits wait for " + awaited};
      if (!shown) shown.emplace(troubles, wait, 0ms);
      troubles.raise(wait);
    }
    if (!rest(stop, pause)) throw Unavailable("interrupted");
  }
}

}  // namespace fanlog
