#pragma once

#include <string>
#include <vector>

#include "sink/mysql/ddl/table_spec.h"

namespace fanlog::mysql_sink {

// A part of an ALTER TABLE, and when it is still to be done.
struct AlterClause {
  enum class When : uint8_t { Always, ColumnIsThere, ColumnIsMissing, IndexIsThere };

  When when = When::Always;
  // The name of that column or index.
  std::string subject;
  std::string sql;

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.when, self.subject, self.sql);
  }
};

// One piece of work that a committed transaction has left to do. It can be run again, if no later step has run since.
struct JournalStep {
  enum class Kind : uint8_t {
    // `sql` is DDL that is harmless to repeat.
    Ddl,
    // The same with its names in double quotes.
    CreateView,
    // `clauses` alter the table `name`.
    Alter,
    // `sql` follows RENAME TABLE, and is still to be done if the table `name` is there.
    Rename,
    // The same for putting a load in place. Swaps that follow each other are done in one statement.
    Swap,
    // `sql` changes rows, and commits with the step's removal.
    Dml,
    // The same for `changes` of the table `name`, whose cells are the columns of `layout`.
    Changes,
    StagedChanges,
  };

  enum class IfRefused : uint8_t {
    // The sink halts, and tries the step again.
    Halt,
    // The table is left as `before`, and is loaded again.
    Reload,
    // The sink goes on without it, and warns.
    Warn,
  };

  Kind kind = Kind::Ddl;
  IfRefused if_refused = IfRefused::Halt;
  TableId table = 0;
  std::string name;
  std::string sql;
  std::vector<AlterClause> clauses;
  std::string changes;
  TableSpec layout;
  // What the live table is like until this step is done.
  TableSpec before;

  template <typename Self, typename Visit>
  static void members(Self& self, Visit& visit) {
    visit(self.kind, self.if_refused, self.table, self.name, self.sql, self.clauses, self.changes, self.layout,
          self.before);
  }
};

}  // namespace fanlog::mysql_sink
