#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "sink/writes/held_table.h"
#include "sink/writes/merged_row.h"
#include "sink/writes/proposal_log.h"

namespace fanlog {

// The proposals that have no receipt, and the rows that they hold. This keeps the books, and changes no row of a
// user's.
class HeldRows {
 public:
  using KeyTest = std::function<void(const HeldTable&, const std::string& key)>;

  explicit HeldRows(TargetSession& session) : session_(session) {}

  // `views` are the sink's tables as the target has them, here and in `set_views`.
  void read(const TableViews& views);
  void save();
  // Forgets what is aside of the tables that have left or have another key, and returns those of the latter that had
  // held rows.
  std::set<TableId> set_views(const TableViews& views);

  const TableViews& views() const { return views_; }
  ProposalLog& log() { return log_; }
  const ProposalLog& log() const { return log_; }
  // These are the tables that are written, or still have held rows.
  std::map<TableId, HeldTable>& tables() { return tables_; }
  const std::map<TableId, HeldTable>& tables() const { return tables_; }
  // Returns null for any other.
  HeldTable* find(TableId table);

  // Turns the outbox's oldest commits into proposals, and tells `on_key` of their rows. Returns whether it has more.
  bool take_some(const KeyTest& on_key = {});
  void take_all(const KeyTest& on_key = {});
  // The log must have this proposal.
  void settle(const ProposalId& id);

  // These read the whole log. The first gives every held row as the source has it, and the second every pending row as
  // applications left it.
  RowVersions source_versions(HeldTable& table);
  RowVersions local_versions(HeldTable& table);
  // This reads it too. The rows must be aside.
  std::map<std::string, MergedRow> merged_rows(HeldTable& table, const std::set<std::string>& keys);
  // Makes `aside` of each table complete.
  void set_echoes_aside();

 private:
  // What a pending change did to the row of one key.
  struct RowChange {
    HeldTable& table;
    const std::string& key;
    const Proposal& head;
    bool is_derived = false;
    // One is empty if there was no row. They have the table's present cells.
    Row before;
    Row after;
  };
  using RowVisitor = std::function<void(const RowChange&)>;

  void note_commit(LocalCommit& commit, const KeyTest& on_key);
  void for_each_row(uint64_t last, const RowVisitor& visit);
  void find_tables();

  TargetSession& session_;
  Journal journal_{session_};
  ProposalLog log_{journal_};
  TableViews views_;
  std::map<TableId, HeldTable> tables_;
};

}  // namespace fanlog
