#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "scheme/change.h"
#include "sink/target/conflicts.h"

namespace fanlog::sql {

// A row's values by the target's names for its columns. A NULL has no value.
using NamedRow = std::vector<std::pair<std::string, std::optional<std::string>>>;

// What took a row's place or removed it.
enum class Loss { Insert, KeyChange, Repair, Load };

// Gathers the rows of one table that a writer destroys, until the ConflictLog takes them. A row that is replaced by an
// equal one is not lost, and is left out.
class LostRows {
 public:
  // `columns` names the cells of the source's rows, and `key` gives places among them.
  LostRows(std::vector<std::string> columns, std::vector<size_t> key)
      : columns_(std::move(columns)), key_(std::move(key)) {}

  // Whether anything that is added is kept. If not, writers need not read the rows.
  bool is_wanted() const { return is_wanted_; }
  void set_wanted(bool is_wanted) { is_wanted_ = is_wanted; }

  // The row gets the cells of `by`, and keeps its other columns.
  void add_overwritten(Loss reason, const NamedRow& row, Row by);
  // The row goes whole. `by` is empty if no other takes its key.
  void add_deleted(Loss reason, const NamedRow& row, Row by);

  // Gives, for each of some rows, all stored rows that a delete of it could remove.
  using Finder = std::function<std::vector<std::vector<NamedRow>>(const std::vector<Row>&)>;
  // Calls `apply`, which applies a repair's changes, and adds the rows that it changed or removed.
  void watch_repair(std::span<const Change> changes, const Finder& find, const std::function<void()>& apply);

  size_t size() const { return rows_.size(); }
  // Forgets those that were added since it had this size, as their loss was rolled back.
  void roll_back_to(size_t size) { rows_.resize(size); }
  // The rows lack their number, time and table.
  std::vector<KeptConflict> take() { return std::exchange(rows_, {}); }

 private:
  NamedRow named(Row row) const;
  void add(Loss reason, const NamedRow& row, NamedRow by);

  std::vector<std::string> columns_;
  std::vector<size_t> key_;
  bool is_wanted_ = true;
  std::vector<KeptConflict> rows_;
};

// The packed cells of a row's key, or the whole row if there is no key.
std::string identity_of(Row row, const std::vector<size_t>& key);

}  // namespace fanlog::sql
