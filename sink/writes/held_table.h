#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "scheme/audit.h"
#include "scheme/rules/shape.h"
#include "sink/writes/journal.h"

namespace fanlog {

// A row, or the lack of one. Then only the cells of the key count.
struct RowVersion {
  std::string row;
  bool exists = true;
};

// Row versions by the bytes of their keys.
using RowVersions = std::map<std::string, RowVersion>;

// Gives rows of a view bytes that are equal if their keys are, however a target spells a number.
class RowKeys {
 public:
  explicit RowKeys(const TableView& view);

  std::string of(Row row);

 private:
  RowHasher hasher_;
  std::vector<Cell> cells_;
};

// The *held* rows of one table, which the stream may not write. A row is held while it is *pending*, that is, changed
// by a proposal that has no receipt, and while the source's version of it is kept *aside*.
//
// The source's version of a pending row that is not aside is what its oldest pending change found. So a write that
// merely comes back from the source costs the target nothing but the proposal.
//
// The rows of a large commit would not fit into memory when they come back, just before their receipt. One that comes
// as it was sent is therefore only noted as an *echo*, as the proposal has its values.
class HeldTable {
 public:
  struct Aside {
    RowVersion version;
    // The sink has changed the row or its columns since a pending change, whose rows therefore prove nothing.
    bool is_pinned = false;
  };

  explicit HeldTable(TableViewPtr view);

  const TableView& view() const { return *view_; }
  const std::vector<ColumnId>& columns() const { return columns_; }
  const std::string& key_identity() const { return key_identity_; }
  std::string key_of(Row row) { return keys_.of(row); }

  bool holds_any() const { return !pending_.empty() || !aside_.empty(); }
  bool holds(const std::string& key) const { return pending_.contains(key) || aside_.contains(key); }
  bool has_pending_rows() const { return !pending_.empty(); }
  bool is_pending(const std::string& key) const { return pending_.contains(key); }
  const std::unordered_map<std::string, Aside>& aside() const { return aside_; }
  // The rows that are aside and not pending, whose source's version should therefore be put in place.
  const std::set<std::string>& due() const { return due_; }

  // The proposal `number` left the row as `after`, which is empty for no row.
  void note_pending(const std::string& key, uint64_t number, Row after, bool is_large);
  // The proposal `number` has its receipt. It found the row as `before` and left it as `after`, which are empty for no
  // row.
  void settle(const std::string& key, uint64_t number, Row before, Row after);
  void set_aside(const std::string& key, RowVersion version, bool pins = false);
  // The same for a version that the stream has brought, which may be an echo.
  void note_arrival(const std::string& key, RowVersion version);
  bool has_echoes() const { return echoes_ > 0; }
  bool is_echoed_as(const std::string& key, Row row) const;
  void pin(const std::string& key);
  void drop_aside(const std::string& key);
  void drop_all_aside();

  // Takes an entry that `save` wrote for this table.
  void read(const JournalEntry& entry);
  void save(Journal& journal);
  static TableId table_of(const JournalEntry& entry);

 private:
  struct Pending {
    // The newest proposal that changed the row.
    uint64_t number = 0;
    // Digests of the row as that proposal left it, if that is a large one, and of its echo. Each is 0 if there is none.
    uint64_t written = 0;
    uint64_t echo = 0;
  };

  void forget_echo(Pending& pending);
  std::string journal_key(const std::string& key) const;

  TableViewPtr view_;
  std::vector<ColumnId> columns_;
  std::string key_identity_;
  RowKeys keys_;
  std::unordered_map<std::string, Pending> pending_;
  size_t echoes_ = 0;
  std::unordered_map<std::string, Aside> aside_;
  std::set<std::string> due_;
  // The rows that differ from the journal, and whether that has an entry for each.
  std::unordered_map<std::string, bool> unsaved_;
};

}  // namespace fanlog
