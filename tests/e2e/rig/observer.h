#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

namespace fanlog::test {

// Holds status against the truth. It commits a rising number to the source, and notes by its own clock when each was
// committed. A target's true lag is then the age of the first number that it lacks.
//
// One thread calls `beat` and another `look`, again and again. Any thread may call the rest.
class Observer {
 public:
  using Seconds = std::chrono::duration<double>;

  // The number is in two tables, so that one of them can load again while the other goes on.
  static constexpr const char* kTables = R"(
    CREATE TABLE pulse (id int PRIMARY KEY, beat bigint); INSERT INTO pulse VALUES (1, 0);
    CREATE TABLE echo (id int PRIMARY KEY, beat bigint); INSERT INTO echo VALUES (1, 0))";

  // Runs statements, and gives their result, or nothing if the server is down.
  using Query = std::function<std::optional<std::string>(const std::string&)>;

  struct Limits {
    // How far below the true lag the one in status may be.
    Seconds lag_error{5};
    // How old a fault may be before status has to name it.
    Seconds unnamed{15};
  };

  // What status has to say of a fault.
  struct Symptom {
    std::string node;
    std::string words;
  };

  // `status` gives what `nodes_in_status` does.
  Observer(Query source, std::map<std::string, Query> targets, std::function<nlohmann::json()> status, Limits limits)
      : source_(std::move(source)), targets_(std::move(targets)), status_(std::move(status)), limits_(limits) {}

  void beat();
  // Takes one sample. Throws a std::logic_error if status shows too little lag, or fails to name a fault.
  void look();

  // A fault has begun. From the limit on, every sample must show its symptom, until `forget_faults`.
  void expect(Symptom symptom);
  // Whether each of those faults has been in a sample that had to name it.
  bool has_seen_all_named() const;
  void forget_faults();

  struct Tally {
    uint64_t lags_compared = 0;
    // Of those, the ones whose true lag was over the limit, so that a lag of 0 would have failed.
    uint64_t large_lags = 0;
    uint64_t unknown_lags = 0;
    uint64_t faults_named = 0;
    Seconds worst_shortfall{0};
  };
  Tally tally() const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Fault {
    Symptom symptom;
    Time began;
    bool was_named = false;
  };

  void check_faults(const nlohmann::json& nodes, Time asked_at);
  void check_lag(const nlohmann::json& sink, int64_t held, Time asked_at);

  const Query source_;
  const std::map<std::string, Query> targets_;
  const std::function<nlohmann::json()> status_;
  const Limits limits_;
  int64_t last_beat_ = 0;

  mutable std::mutex mutex_;
  std::map<int64_t, Time> committed_;
  std::vector<Fault> faults_;
  Tally tally_;
};

}  // namespace fanlog::test
