#pragma once

#include <memory>
#include <string>

#include "sink/sql/ddl/ledger.h"
#include "sink/sqlite/database.h"
#include "sink/target/local_writes.h"

namespace fanlog::sqlite {

// What a row of the outbox stands for. These numbers are stored.
enum class Image : uint8_t {
  // An application has said that a transaction ends here.
  Boundary = 0,
  Inserted = 1,
  Deleted = 2,
  // An update is these two, one after the other.
  BeforeUpdate = 3,
  AfterUpdate = 4,
  // A REPLACE has deleted the row to make room for the next one.
  Replaced = 5,
};

class CommitBuilder;

// The table into which triggers copy the rows that applications change. It has the columns `seq`, `time`, `nonce`,
// `image` and `table_id`, and then `v1`, `v2` and so on, which have no type and so keep any value as it is. They are in
// the order of the table's Layout.
class Outbox {
 public:
  Outbox(Database& database, const sql::Ledger& ledger);
  ~Outbox();

  const std::string& name() const { return name_; }
  // A table like the outbox, with the rows that the running statement may replace.
  const std::string& scratch() const { return scratch_; }

  bool is_installed();
  // Creates the tables, or gives them room for so many values.
  void install(size_t values);
  void uninstall();

  bool has_rows();
  TakenCommits take(size_t most_bytes);

 private:
  Database& database_;
  const sql::Ledger& ledger_;
  std::string name_;
  std::string scratch_;
  Statement any_row_;
  // Between two parts of a large commit, it holds the changes that were read and not given yet.
  std::unique_ptr<CommitBuilder> builder_;
};

}  // namespace fanlog::sqlite
