#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/postgres/session.h"
#include "sink/target/local_writes.h"

// The table into which triggers put what applications change.
//
// A replication slot would cost their commits less. But it shows a change only some time after its row does, and the
// sink could overwrite the row in between. It also needs settings and rights, and is lost in a failover or a restore.
//
// A table does not know the order of commits. Transactions are therefore ordered by the number of their last change,
// which a deferred trigger draws at the commit. If one depends on another, through a row, a unique value or a foreign
// key, the other had committed by then, so it is visible too and has the lower number.
namespace fanlog::pg {

class Outbox {
 public:
  // `session` must outlive this object.
  Outbox(Session& session, const std::string& sink);

  // The name is qualified, and needs no quotes.
  static std::string table_of(const std::string& sink);
  const std::string& table() const { return table_; }
  // The statements that create the table if it is missing.
  std::string creation() const;

  // What a trigger puts into the column `layout` for a row of this table. It needs no escaping.
  static std::string layout_of(const TableView& view, bool is_derived, bool has_update_triggers);

  // These two have the contracts of LocalWrites.
  bool has_commits();
  TakenCommits take(size_t most_bytes);

 private:
  struct Listed {
    uint64_t transaction = 0;
    size_t bytes = 0;
    // Its changes up to this id have been taken as parts.
    int64_t taken_to = 0;

    bool is_large() const { return bytes > kCommitPartBytes; }
  };

  struct RowLayout {
    TableId table = 0;
    bool is_derived = false;
    bool has_update_triggers = false;
    std::vector<ColumnId> columns;
    std::vector<size_t> key;
  };

  const RowLayout& read_layout(std::string_view text);
  void list_new_transactions();
  void take_listed(size_t most_bytes, size_t& bytes, std::vector<LocalCommit>& commits);
  LocalCommit take_part();
  std::optional<int64_t> find_end_of_part(const std::string& transaction);
  void add_commits(const Result& taken, const std::vector<uint64_t>& transactions, std::vector<LocalCommit>& commits);

  Session& session_;
  std::string table_;
  std::string listing_;
  std::string taking_;
  std::deque<Listed> listed_;
  std::map<std::string, RowLayout, std::less<>> layouts_;
  // Every transaction that this snapshot sees is listed or taken. A search starts there, and so passes over the rows
  // that were taken and are yet to be vacuumed.
  std::string covered_ = "1:1:";
};

}  // namespace fanlog::pg
