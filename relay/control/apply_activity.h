#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What a sink says of why it is slow. It crosses thin links each second, so every list here is short, and an idle sink
// says nothing.
namespace fanlog {

// A session or process that is in the sink's way. What the sink cannot see is 0, empty or missing.
struct LockHolder {
  // This is 0 for a prepared transaction, whose name is then in `application`.
  uint32_t pid = 0;
  std::string role;
  std::string application;
  std::optional<double> transaction_seconds;

  bool operator==(const LockHolder&) const = default;
};

struct LockWait {
  static constexpr size_t kMostHolders = 3;
  // A wait that lasts is also a trouble of apply, with this subject.
  static constexpr const char* kTroubleSubject = "lock";

  // Such as "AccessExclusiveLock on public.orders" or "a row lock in public.orders".
  std::string lock;
  double seconds = 0;
  // The oldest transactions come first.
  std::vector<LockHolder> holders;

  bool operator==(const LockWait&) const = default;
};

struct TableWork {
  // The table's name on the source.
  std::string table;
  // These two count from the start of the process, or from the end of a day in which the table had no change.
  uint64_t changes = 0;
  double apply_seconds = 0;
  // These two are averages over about the last ten seconds. `busy` is the share of the time spent on this table.
  double changes_per_second = 0;
  double busy = 0;

  bool operator==(const TableWork&) const = default;
};

struct ApplyActivity {
  static constexpr size_t kMostTables = 5;

  // The step that has been under way for a second or more, such as "applying changes". It is empty if there is none.
  std::string step;
  // The step's table, if it has one.
  std::string table;
  double seconds = 0;
  std::optional<LockWait> lock_wait;
  // The tables that took most time lately, the busiest first.
  std::vector<TableWork> tables;

  bool operator==(const ApplyActivity&) const = default;
};

// Gives, for example, "pid 4711 (role ann, application psql, in a transaction for 2m)".
std::string describe(const LockHolder& holder);
// Gives, for example, "a row lock in public.orders, held by pid 4711 (role ann)".
std::string describe(const LockWait& wait);

}  // namespace fanlog
