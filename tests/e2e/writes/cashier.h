#pragma once

#include <functional>
#include <random>
#include <set>
#include <string>

#include "tests/harness/postgres_server.h"

namespace fanlog::test {

// An application that sells on the source or on a writable copy, and remembers what it has committed.
//
// Each sale has a token of its own, changes a counter, and now and then touches what others do, so that it is refused.
// Between sales the cashier counts up a row that is its alone, which shows a commit that is lost, doubled or hidden.
class Cashier {
 public:
  // Runs statements as one transaction, and returns their rows. It throws an Error if they failed.
  using Transact = std::function<std::string(const std::string&)>;
  // Runs `work`, and passes its Error on unless a fault explains it.
  using Excuse = std::function<void(const std::function<void()>& work)>;

  static const char* const kTables;
  // SINK stands for the sink's name.
  static const char* const kRules;

  // `number` is from 1 to 9, and differs for each cashier. One without sequences brings its own keys.
  Cashier(int number, bool has_sequences, uint64_t seed, Transact transact, Excuse excuse);

  // Throws if the database shows an older count than the cashier has committed.
  void work();

  struct Outcomes {
    size_t applied = 0;
    size_t refused = 0;
  };
  // Throws unless each commit is on the source once or else in `refusals`, the text of `fanlog conflicts`.
  Outcomes account(const Database& source, const std::string& refusals) const;
  // Throws unless the stock has changed by just the sales that the source has.
  static void check_counters(const Database& source);

 private:
  void sell();
  void count_up();
  bool try_commit(const std::string& statements, std::string& rows);
  std::string token(int64_t sale) const;

  int number_;
  bool has_sequences_;
  std::mt19937_64 random_;
  Transact transact_;
  Excuse excuse_;
  int64_t sales_tried_ = 0;
  std::set<int64_t> sales_committed_;
  // A commit whose answer was lost may have happened, so the count is only known to lie between these.
  int64_t least_count_ = 0;
  int64_t most_count_ = 0;
};

}  // namespace fanlog::test
