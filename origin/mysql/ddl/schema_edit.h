#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "origin/mysql/ddl/column_types.h"
#include "support/persistent_map.h"

namespace fanlog::mysql_source {

using NativeTablePtr = std::shared_ptr<const NativeTable>;

// Tables' names by their keys.
using TableNames = std::map<std::string, TableName>;

// Which of a server's tables are the source, and which names the server takes for equal.
struct NameScope {
  // If it is empty, the source is every database but the server's own.
  std::string database;
  // See `ServerFacts::lower_case_names`.
  int lower_case_names = 0;

  // The name as the server stores it.
  TableName stored(TableName name) const;
  // Equal names have equal keys. A name with no table stands for its database.
  std::string key(const TableName& name) const;
  bool covers(const TableName& name) const;
};

// The source's tables at one point of its log, with the shadows of online migrations. A copy is cheap.
struct Schema {
  PersistentMap<std::string, NativeTablePtr> by_name;
  PersistentMap<TableId, NativeTablePtr> by_id;
  // The default collation of each database, by the name that it is stored under.
  PersistentMap<std::string, std::string> databases;
};

// What one statement, or one reading of the server's catalog, does to a schema.
class SchemaEdit {
 public:
  struct Notes {
    // These have the reason for each table. The rows of the first changed unseen, and the definitions of the second may
    // be wrong.
    std::map<TableId, std::string> rewritten;
    std::map<TableId, std::string> stale;
    std::set<TableId> born;
    // Those of them that were made with IF NOT EXISTS, and so may have been there unknown to the stream.
    std::vector<TableName> born_if_missing;
    std::set<TableId> truncated;
    // What the rows that exist get in new columns, unless that is NULL.
    std::map<std::pair<TableId, ColumnId>, std::string> missing_values;
    // The names that may mean something else now, and those that only the server can describe.
    TableNames touched;
    TableNames needed;
    // A statement was not understood, and may have made tables whose names are not known.
    bool may_have_new_tables = false;
  };

  // New tables' ids follow from their names and `salt`.
  SchemaEdit(Schema schema, NameScope scope, uint64_t salt)
      : before_(schema), schema_(std::move(schema)), scope_(std::move(scope)), salt_(salt) {}

  const Schema& before() const { return before_; }
  const Schema& schema() const { return schema_; }
  const NameScope& scope() const { return scope_; }
  Notes& notes() { return notes_; }
  const Notes& notes() const { return notes_; }

  // Null if there is no such table.
  NativeTablePtr find(const TableName& name) const { return schema_.by_name.get(scope_.key(name)); }
  // The tables that have a foreign key to this name.
  std::vector<NativeTablePtr> children_of(const TableName& name) const;
  TableId new_id(const TableName& name) const;

  // It replaces any table of the same name.
  void put(NativeTable table);
  void drop(const TableName& name);
  // An empty collation forgets the database.
  void set_database(const std::string& name, const std::string& collation);

  // These do nothing for a name outside the scope.
  void touch(const TableName& name);
  void rewrite(const TableName& name, const std::string& reason);
  // Has the table's definition read from the server, and its rows loaded again.
  void doubt(const TableName& name, const std::string& reason);

 private:
  const Schema before_;
  Schema schema_;
  const NameScope scope_;
  const uint64_t salt_;
  Notes notes_;
};

}  // namespace fanlog::mysql_source
