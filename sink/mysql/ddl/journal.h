#pragma once

#include <span>
#include <string>
#include <vector>

#include "sink/mysql/ddl/built_tables.h"
#include "sink/mysql/ddl/journal_step.h"
#include "sink/mysql/session.h"
#include "sink/sql/conflicts/conflict_log.h"

// MySQL commits the open transaction at any DDL. Run where it comes, DDL would commit rows without their position, and
// could not be taken back if the source's transaction were aborted.
//
// So no DDL runs inside a transaction. It is written to a journal in an InnoDB table, and commits with the position and
// the ledger. Rows that need a table's new form are written there too, behind it. The steps run after the commit, in
// order, and each is removed when it is done. After a crash the sink runs the rest before it does anything else.
namespace fanlog::mysql_sink {

class Journal {
 public:
  // The arguments must outlive this object.
  Journal(Session& session, BuiltTables& tables, sql::ConflictLog& conflicts);

  // These write in the open transaction.
  void add(const JournalStep& step);
  // `step` lacks only its changes.
  void add_changes(JournalStep step, std::span<const Change> changes);
  // Swaps wait for the next other step, so that tables which are loaded together go live together.
  void add_swap(JournalStep step) { swaps_.push_back(std::move(step)); }
  // A step that prepares a swap may pass those that wait.
  void add_ahead_of_swaps(const JournalStep& step);
  // Call it before the commit. Returns whether the transaction has added a step.
  bool seal();

  // Runs all steps, between transactions, and drops the working tables that are left.
  void run();

 private:
  struct Entry {
    uint64_t number = 0;
    JournalStep step;
  };

  std::optional<Entry> read_from(uint64_t number);
  void remove_through(uint64_t number);
  uint64_t run_step(const Entry& entry);
  uint64_t run_swaps(const Entry& first);
  void run_changes(const JournalStep& step);
  void pass_over(const Entry& entry, const Error& refusal);
  void drop_stray_tables();

  Session& session_;
  BuiltTables& tables_;
  sql::ConflictLog& conflicts_;
  // This is quoted.
  std::string sink_;
  uint64_t added_ = 0;
  std::vector<JournalStep> swaps_;
};

// Says what holds each of these names, as SchemaEditor::find_objects does.
std::map<std::string, std::string> find_tables(Session& session, const std::vector<std::string>& names);

}  // namespace fanlog::mysql_sink
