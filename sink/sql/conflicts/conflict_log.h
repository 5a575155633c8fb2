#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheme/rules/shape.h"
#include "sink/sql/conflicts/lost_rows.h"
#include "sink/target/conflicts.h"

namespace fanlog::sql {

// The two tables in which a database keeps the conflicts of all its sinks:
//
//   `table()`           (sink, number, at, table_name, reason, key, lost, replacement, bytes), by sink and number
//   that with "_count"  (sink, recorded, dropped_for_size, dropped_for_age), by sink
class ConflictStore {
 public:
  virtual ~ConflictStore() = default;

  virtual std::string table() const = 0;
  virtual bool exists() = 0;
  virtual void create() = 0;
  // Returns how many rows the statement touched.
  virtual uint64_t run(const std::string& sql) = 0;
  // A NULL is returned as empty text.
  virtual std::vector<std::vector<std::string>> query(const std::string& sql) = 0;

  // The defaults suit PostgreSQL and SQLite.
  virtual std::string literal(std::string_view text) const;
  // What comes before the assignments with which an INSERT overwrites the row of its `sink`.
  virtual std::string_view overwrite_clause() const { return "on conflict (sink) do update set"; }
  // PostgreSQL refuses a literal of 512 MiB.
  virtual uint64_t largest_row_bytes() const { return uint64_t{256} << 20U; }
};

// One sink's kept rows. It writes in the target's open transaction, so they commit together with their loss. The oldest
// are dropped to stay within the limits, and are counted.
class ConflictLog {
 public:
  // `store` must outlive this object.
  ConflictLog(ConflictStore& store, const std::string& sink);

  // Until this is called, nothing is dropped. Returns whether `trim` has something to do, and needs no transaction.
  bool set_limits(const ConflictLimits& limits);
  void trim();

  // Takes the rows, if there are any, and returns their size.
  uint64_t keep(const TableView& view, LostRows& lost) {
    return lost.size() == 0 ? 0 : keep(view.table().name.text(), lost);
  }
  uint64_t keep(const std::string& table, LostRows& lost);
  // Whether rows of this size fill the log by themselves.
  bool is_filled_by(uint64_t bytes) const { return limits_ && bytes >= limits_->max_bytes; }
  // Counts rows that were lost when there was no room for them.
  void count_unkept(uint64_t rows);

  // Returns about a megabyte of the rows after that number. It needs no transaction.
  ConflictPage read(uint64_t after);
  // Removes the sink's rows and counts. The tables stay.
  void remove();

 private:
  struct Contents {
    ConflictCounts counts;
    uint64_t bytes = 0;
    std::optional<int64_t> oldest_time;
  };

  Contents& contents();
  ConflictCounts read_counts();
  void measure();
  void save_counts();
  int64_t expiry() const;

  ConflictStore& store_;
  std::string table_;
  // This is quoted.
  std::string sink_;
  std::optional<ConflictLimits> limits_;
  // This is read at its first use.
  std::optional<Contents> contents_;
};

}  // namespace fanlog::sql
