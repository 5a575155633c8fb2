#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "scheme/change.h"

namespace fanlog::test {

// Rows are written as text in tests, and these two stand for the cells that are not values.
inline const std::string kNull = "<null>";
inline const std::string kSame = "<unchanged>";
using Cells = std::vector<std::string>;

inline Cells cells_of(Row row) {
  Cells cells;
  for (ByteReader reader(row); !reader.done();) {
    const Cell cell = take_cell(reader);
    cells.push_back(cell.is_null() ? kNull : cell.is_unchanged() ? kSame : std::string(cell.bytes));
  }
  return cells;
}

// Changes, and the bytes that they point into.
class Script {
 public:
  Script() = default;
  Script(Script&&) = default;

  Script& insert(const Cells& row) { return add({Operation::Insert, {}, pack(row)}); }
  Script& update(const Cells& row) { return add({Operation::Update, {}, pack(row)}); }
  Script& update(const Cells& before, const Cells& row) { return add({Operation::Update, pack(before), pack(row)}); }
  Script& remove(const Cells& before) { return add({Operation::Delete, pack(before), {}}); }
  Script& truncate() { return add({Operation::Truncate, {}, {}}); }

  Row pack(const Cells& cells) {
    std::string& row = bytes_.emplace_back();
    for (const std::string& text : cells) {
      put_cell(row, text == kNull ? Cell::null() : text == kSame ? Cell::unchanged() : Cell::value(text));
    }
    return row;
  }

  std::span<const Change> changes() const { return changes_; }

 private:
  Script& add(Change change) {
    changes_.push_back(change);
    return *this;
  }

  std::deque<std::string> bytes_;
  std::vector<Change> changes_;
};

// A table that takes changes one by one, by the rules at the top of net_changes.h.
struct RowModel {
  std::vector<size_t> key;
  std::vector<Cells> rows;
  // How many changes met a missing row, or one in their way.
  size_t disagreements = 0;

  std::vector<Cells>::iterator find(const Cells& wanted) {
    return std::find_if(rows.begin(), rows.end(), [&](const Cells& row) {
      if (key.empty()) return row == wanted;
      return std::all_of(key.begin(), key.end(), [&](size_t cell) { return row[cell] == wanted[cell]; });
    });
  }

  std::optional<Cells> take(const Cells& wanted) {
    const auto found = find(wanted);
    if (found == rows.end()) return std::nullopt;
    Cells row = std::move(*found);
    rows.erase(found);
    return row;
  }

  void apply(const Change& change) {
    Cells row = cells_of(change.after);
    std::optional<Cells> old;
    if (!change.before.empty()) old = take(cells_of(change.before));
    if (!change.before.empty() && !old) ++disagreements;
    if (change.operation == Operation::Truncate) rows.clear();
    if (change.operation == Operation::Truncate || change.operation == Operation::Delete) return;
    const std::optional<Cells> in_the_way = key.empty() ? std::nullopt : take(row);
    const bool expects_a_row = change.operation == Operation::Update && change.before.empty();
    if (in_the_way.has_value() != expects_a_row) ++disagreements;
    if (!old) old = in_the_way;
    for (size_t cell = 0; cell < row.size(); ++cell) {
      if (row[cell] != kSame) continue;
      if (!old) return;
      row[cell] = (*old)[cell];
    }
    rows.push_back(std::move(row));
  }

  void apply(std::span<const Change> changes) {
    for (const Change& change : changes) apply(change);
  }

  std::vector<Cells> sorted() const {
    std::vector<Cells> copy = rows;
    std::sort(copy.begin(), copy.end());
    return copy;
  }
};

// Makes up what a source might do to a table of five columns: three of small integers and two of text. The key is
// among the first three.
class RandomSource {
 public:
  // No two rows ever share a value in the `unique` column.
  RandomSource(unsigned seed, std::vector<size_t> key, std::optional<size_t> unique = std::nullopt)
      : random_(seed), table_{std::move(key), {}}, unique_(unique) {}

  size_t below(size_t limit) { return random_() % limit; }

  Cells any_row() {
    const size_t range = table_.key.size() == 1 ? 30 : table_.key.empty() ? 2 : 6;
    Cells row;
    for (int number = 0; number < 3; ++number) row.push_back(std::to_string(below(range)));
    for (int text = 0; text < 2; ++text) {
      const size_t choice = below(table_.key.empty() ? 3 : 50);
      row.push_back(choice == 0 ? kNull : choice == 1 ? "" : "t" + std::to_string(choice));
    }
    return row;
  }

  Script next(size_t count) {
    Script script;
    // Some batches have few key changes, and so long stretches between them.
    const size_t moves = below(2) == 0 ? 2 : 25;
    while (script.changes().size() < count) {
      const size_t before = script.changes().size();
      const size_t dice = below(100);
      if (below(300) == 0) {
        script.truncate();
      } else if (dice < 30 || table_.rows.empty()) {
        const Cells row = any_row();
        if (fits(row, nullptr)) script.insert(row);
      } else if (dice < 48) {
        script.remove(old_key(table_.rows[below(table_.rows.size())]));
      } else {
        add_update(script, dice < 48 + moves);
      }
      table_.apply(script.changes().subspan(before));
    }
    return script;
  }

 private:
  bool in_key(size_t cell) const { return std::count(table_.key.begin(), table_.key.end(), cell) > 0; }

  bool fits(const Cells& row, const Cells* replaced) {
    const auto same_key = table_.find(row);
    if (!table_.key.empty() && same_key != table_.rows.end() && &*same_key != replaced) return false;
    return !unique_ || std::none_of(table_.rows.begin(), table_.rows.end(), [&](const Cells& other) {
      return &other != replaced && other[*unique_] == row[*unique_];
    });
  }

  Cells old_key(Cells row) const {
    for (size_t cell = 0; cell < row.size() && !table_.key.empty(); ++cell) {
      if (!in_key(cell)) row[cell] = kSame;
    }
    return row;
  }

  void add_update(Script& script, bool moves) {
    const Cells& old = table_.rows[below(table_.rows.size())];
    Cells row = any_row();
    for (const size_t cell : table_.key) {
      if (!moves) row[cell] = old[cell];
    }
    if (!fits(row, &old)) return;
    for (size_t cell = 3; cell < row.size() && !table_.key.empty(); ++cell) {
      if (below(3) == 0) row[cell] = kSame;
    }
    if (moves || table_.key.empty() || below(10) == 0) {
      script.update(old_key(old), row);
    } else {
      script.update(row);
    }
  }

  std::mt19937 random_;
  RowModel table_;
  std::optional<size_t> unique_;
};

// Makes a target disagree with its source: rows go missing, appear and change.
inline Script disturbance(RandomSource& source, const RowModel& target) {
  Script script;
  for (const Cells& row : target.rows) {
    if (source.below(4) == 0) script.remove(row);
  }
  for (size_t count = source.below(12); count > 0; --count) script.insert(source.any_row());
  return script;
}

}  // namespace fanlog::test
