#include "tests/e2e/rig/workload.h"

#include <thread>
#include <utility>

#include "support/error.h"
#include "tests/harness/poll.h"
#include "tests/harness/session.h"
#include "tests/harness/tree.h"

namespace fanlog::test {

Repeater::Repeater(std::chrono::milliseconds pause, std::function<void()> round)
    : rounds_(std::async(std::launch::async, [this, pause, round = std::move(round)] {
        int rounds = 0;
        for (; !stopping_; ++rounds) {
          round();
          std::this_thread::sleep_for(pause);
        }
        return rounds;
      })) {}

void Repeater::finish() {
  stopping_ = true;
  if (rounds_.get() == 0) throw Error("the work beside the test never ran");
}

void Repeater::check(const std::string& name) {
  if (rounds_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  try {
    finish();
  } catch (const std::exception& error) {
    throw Error("{} failed: {}", name, error.what());
  }
}

void Pgbench::create_tables(const Database& source) {
  output_of({.words = {postgres_program("pgbench"), "--initialize", "--quiet", source.url()}});
}

Pgbench::Pgbench(const Database& source)
    : source_(source),
      process_({.words = {postgres_program("pgbench"), "--no-vacuum", "--client=2", "--rate=500", "--time=900",
                          "--define=scale=1", source.url()}}) {}

void Pgbench::await_transfers() const {
  constexpr int kTransfers = 200;
  const std::string count = "SELECT count(*) FROM pgbench_history";
  Session session(source_);
  const int64_t goal = session.number(count) + kTransfers;
  eventually([&] { return session.number(count) >= goal; }, "pgbench to make more transfers");
}

void Pgbench::finish() {
  process_.send(SIGKILL);
  const Outcome outcome = process_.wait();
  if (outcome.status != 128 + SIGKILL || contains(outcome.err, "error")) throw Error("pgbench failed: {}", outcome.err);
  Session session(source_);
  const std::string sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'";
  eventually([&] { return session.number(sessions) == 0; }, "pgbench's sessions to end");
}

Repeater balance_reader(std::function<std::string(const std::string&)> query) {
  // One statement, so one snapshot.
  static constexpr const char* kImbalance = R"(
    SELECT accounts - history, tellers - history, branches - history, accounts_count FROM
      (SELECT sum(abalance) AS accounts, count(*) AS accounts_count FROM pgbench_accounts WHERE aid > 0) a,
      (SELECT sum(tbalance) AS tellers FROM pgbench_tellers) t,
      (SELECT sum(bbalance) AS branches FROM pgbench_branches) b,
      (SELECT coalesce(sum(delta), 0) AS history FROM pgbench_history) h)";
  return {std::chrono::milliseconds(60), [query = std::move(query)] {
            const std::string imbalance = query(kImbalance);
            if (imbalance != "0|0|0|100000")
              throw Error("a reader saw a state that the source never had: {}", imbalance);
          }};
}

}  // namespace fanlog::test
