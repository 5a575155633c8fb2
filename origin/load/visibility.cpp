#include "origin/load/visibility.h"

#include <utility>

#include "support/error.h"
#include "support/log.h"
#include "support/runtime/pacing.h"

namespace fanlog {

using namespace std::chrono_literals;

void await_visible_commits(ReadSession& session, const RecentCommits& recent, const std::stop_token& stop) {
  std::vector<TransactionId> unseen = recent.list();
  session.await_unlisted_commits(recent.complete_from());
  await_before_reading(
      [&]() -> std::string {
        const Snapshot snapshot = session.current_snapshot();
        std::erase_if(unseen, [&](TransactionId transaction) { return snapshot.saw(transaction); });
        return unseen.empty() ? "" : "commits that the source has logged and does not show yet";
      },
      stop);
}

void await_before_reading(const std::function<std::string()>& hindrance, const std::stop_token& stop) {
  Every remark(2s);
  remark.due();
  bool remarked = false;
  for (std::chrono::milliseconds pause = 5ms;; pause = std::min(2 * pause, 200ms)) {
    const std::string awaited = hindrance();
    if (awaited.empty()) return;
    if (remark.due() && !std::exchange(remarked, true)) log::warning("loads and audits wait for {}", awaited);
    if (!rest(stop, pause)) throw Unavailable("interrupted");
  }
}

}  // namespace fanlog
