#include "sink/sqlite/writes/outbox.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "sink/sqlite/values.h"
#include "sink/sqlite/writes/proposed_text.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

enum OutboxColumn : int { kSeq, kTime, kNonce, kImage, kTableId, kFirstValue };

std::string key_cells(const Layout& layout, Row row) {
  std::string key;
  ByteReader cells(row);
  for (const StoredColumn& column : layout.columns) {
    const Cell cell = take_cell(cells);
    if (std::ranges::count(layout.key, column.id) > 0) put_cell(key, cell);
  }
  return key;
}

size_t bytes_of(const LocalChange& change) { return sizeof(LocalChange) + change.before.size() + change.after.size(); }

// Such an update has set only columns that the user added.
void drop_idle_changes(std::vector<LocalChange>& changes) {
  std::erase_if(changes, [](const LocalChange& change) { return change.before == change.after; });
}

}  // namespace

// Turns the outbox's rows into the changes of one commit.
class CommitBuilder {
 public:
  explicit CommitBuilder(const sql::Ledger& ledger) : ledger_(ledger) {}

  // Returns the size of what it has read.
  size_t add(const Statement& row) {
    const auto image = static_cast<Image>(row.integer(kImage));
    const TableId table(static_cast<uint64_t>(row.integer(kTableId)));
    const Layout& layout = ledger_.writable(table).live;
    if (image != Image::AfterUpdate || changes_.empty()) {
      changes_.push_back({.table = table,
                          .columns = layout.ids(),
                          .time = row.integer(kTime),
                          .id = static_cast<uint64_t>(row.integer(kNonce))});
    }
    LocalChange& change = changes_.back();
    const bool is_new_row = image == Image::Inserted || image == Image::AfterUpdate;
    is_new_row ? read_row(row, layout, change.after, change.proposed_after)
               : read_row(row, layout, change.before, change.proposed_before);
    const size_t bytes = bytes_of(change);
    bytes_ += bytes;
    if (image == Image::Replaced) ++replaced_;
    if (image == Image::Inserted) merge_replaced_row(layout);
    if (image != Image::Replaced) replaced_ = 0;
    if (image != Image::Replaced && image != Image::BeforeUpdate) move_before_its_effects();
    return bytes;
  }

  bool has_part() const { return bytes_ >= kCommitPartBytes; }

  // The newest changes stay, as the next rows may complete them, merge with them or belong before them.
  LocalCommit take_part() {
    constexpr size_t kKeptBytes = kCommitPartBytes / 8;
    auto kept = changes_.end();
    std::set<uint64_t> kept_ids;
    size_t kept_bytes = 0;
    while (kept != changes_.begin() && (kept_bytes < kKeptBytes || kept_ids.size() < replaced_ + 2)) {
      kept_bytes += bytes_of(*--kept);
      kept_ids.insert(kept->id);
    }
    LocalCommit part{.changes = {std::make_move_iterator(changes_.begin()), std::make_move_iterator(kept)},
                     .is_continued = true};
    changes_.erase(changes_.begin(), kept);
    std::erase_if(newest_changes_, [&](const auto& newest) { return !kept_ids.contains(newest.second); });
    drop_idle_changes(part.changes);
    bytes_ = 0;
    return part;
  }

  LocalCommit take(bool is_one_transaction) {
    drop_idle_changes(changes_);
    LocalCommit commit{std::move(changes_), is_one_transaction};
    changes_.clear();
    forget_statement();
    replaced_ = bytes_ = 0;
    return commit;
  }

 private:
  void read_row(const Statement& row, const Layout& layout, std::string& stored, std::string& proposed) {
    bool has_foreign_value = false;
    int place = kFirstValue;
    for (const StoredColumn& column : layout.columns) {
      const Cell cell = read_cell(column, row.value(place++), buffer_);
      has_foreign_value |= is_foreign_value(cell);
      put_cell(stored, cell);
    }
    if (!has_foreign_value) return;
    place = kFirstValue;
    for (const StoredColumn& column : layout.columns) {
      const Value value = row.value(place++);
      const Cell cell = read_cell(column, value, buffer_);
      is_foreign_value(cell) ? put_cell(proposed, Cell::value(proposed_text(column, value))) : put_cell(proposed, cell);
    }
  }

  // A REPLACE of a row by one of the same key is an update. As a delete, it would run the source's cascades.
  void merge_replaced_row(const Layout& layout) {
    LocalChange& insert = changes_.back();
    for (size_t back = 2; back <= replaced_ + 1; ++back) {
      const auto old = changes_.end() - static_cast<ptrdiff_t>(back);
      if (old->table != insert.table || key_cells(layout, old->before) != key_cells(layout, insert.after)) continue;
      insert.before = std::move(old->before);
      insert.proposed_before = std::move(old->proposed_before);
      changes_.erase(old);
      return;
    }
  }

  // A user's trigger that is newer than the sink's runs first. If it updates the very row, as one that sets a time of
  // change does, its update is in the outbox before the change that caused it.
  void move_before_its_effects() {
    const LocalChange& last = changes_.back();
    if (last.time != statement_time_) forget_statement();
    statement_time_ = last.time;
    const Layout& layout = ledger_.writable(last.table).live;
    const std::string key = key_cells(layout, last.after.empty() ? last.before : last.after);
    const auto [known, is_new] = newest_changes_.try_emplace({last.table, key}, last.id);
    if (is_new) return;
    const auto earlier = std::find_if(changes_.rbegin() + 1, changes_.rend(),
                                      [id = known->second](const LocalChange& change) { return change.id == id; });
    if (earlier != changes_.rend() && !last.after.empty() && earlier->before == last.after &&
        earlier->after != last.before) {
      std::rotate(earlier.base() - 1, changes_.end() - 1, changes_.end());
    } else {
      known->second = last.id;
    }
  }

  void forget_statement() { newest_changes_.clear(); }

  const sql::Ledger& ledger_;
  std::vector<LocalChange> changes_;
  // How much it has read since the last part.
  size_t bytes_ = 0;
  // How many of the last changes are rows that a REPLACE has deleted.
  size_t replaced_ = 0;
  // SQLite's clock stands still during a statement. This has the id of each row's newest change at that time.
  int64_t statement_time_ = 0;
  std::map<std::pair<TableId, std::string>, uint64_t> newest_changes_;
  std::string buffer_;
};

Outbox::Outbox(Database& database, const sql::Ledger& ledger)
    : database_(database),
      ledger_(ledger),
      name_(sql::own_name(ledger.sink(), "outbox", 0)),
      scratch_(sql::own_name(ledger.sink(), "replaced", 0)) {}

Outbox::~Outbox() = default;

bool Outbox::is_installed() {
  return database_.integer("SELECT 1 FROM sqlite_schema WHERE name = " + quote_text(name_)) != 0;
}

void Outbox::install(size_t values) {
  for (const std::string& table : {name_, scratch_}) {
    database_.execute(
        fmt::format("CREATE TABLE IF NOT EXISTS {} (seq INTEGER PRIMARY KEY, time INTEGER, "
                    "nonce INTEGER, image INTEGER, table_id INTEGER)",
                    table));
    const int64_t present = database_.integer(fmt::format("SELECT count(*) FROM pragma_table_info('{}')", table));
    for (auto next = static_cast<size_t>(present - kFirstValue + 1); next <= values; ++next) {
      database_.execute(fmt::format("ALTER TABLE {} ADD COLUMN v{}", table, next));
    }
  }
}

void Outbox::uninstall() {
  any_row_ = {};
  database_.execute(fmt::format("DROP TABLE IF EXISTS {}; DROP TABLE IF EXISTS {}", name_, scratch_));
}

bool Outbox::has_rows() {
  if (!any_row_) any_row_ = Statement(database_, fmt::format("SELECT 1 FROM {} LIMIT 1", name_));
  const bool has_one = any_row_.next();
  any_row_.reset();
  return has_one;
}

// Only a boundary and the outbox's end are known to lie between two transactions, so a commit ends nowhere else.
TakenCommits Outbox::take(size_t most_bytes) {
  TakenCommits taken;
  bool goes_on = builder_ != nullptr;
  if (!goes_on && !has_rows()) return taken;
  std::unique_ptr<CommitBuilder> builder = goes_on ? std::move(builder_) : std::make_unique<CommitBuilder>(ledger_);
  const auto end_commit = [&](bool is_marked) {
    LocalCommit commit = builder->take(is_marked);
    if (std::exchange(goes_on, false) || !commit.changes.empty()) taken.commits.push_back(std::move(commit));
  };
  size_t bytes = 0;
  int64_t last = 0;
  for (Statement rows(database_, fmt::format("SELECT * FROM {} ORDER BY seq", name_));
       !taken.has_more && rows.next();) {
    last = rows.integer(kSeq);
    if (static_cast<Image>(rows.integer(kImage)) != Image::Boundary) {
      bytes += builder->add(rows);
      taken.has_more = builder->has_part();
      continue;
    }
    end_commit(true);
    taken.has_more = bytes >= most_bytes;
  }
  if (builder->has_part()) {
    taken.commits.push_back(builder->take_part());
    builder_ = std::move(builder);
  } else {
    end_commit(false);
  }
  Statement(database_, fmt::format("DELETE FROM {} WHERE seq <= ?", name_)).bind_integer(1, last).run();
  return taken;
}

}  // namespace fanlog::sqlite
