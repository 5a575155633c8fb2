#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scheme/ids.h"
#include "scheme/type.h"
#include "support/persistent_map.h"

namespace fanlog {

// The kind of database that a stream comes from. The numbers are stored, and a later version may send one that is not
// listed here. Such a source is read through the neutral definitions alone.
enum class SourceKind : uint16_t { Postgres = 0, Mysql = 1, MariaDb = 2 };

inline bool is_mysql_family(SourceKind kind) { return kind == SourceKind::Mysql || kind == SourceKind::MariaDb; }

// What a reader of the stream must know of its source. The defaults hold for all that version 0.1.0 wrote.
struct SourceDialect {
  SourceKind kind = SourceKind::Postgres;
  // The schema that a table's name means when it names none.
  std::string default_schema = "public";

  bool operator==(const SourceDialect&) const = default;
};

// How the source compares a text column.
enum class TextOrder : uint16_t {
  Bytewise = 0,
  Collated = 1,  // Equality is bytewise, but order is not.
  Opaque = 2,    // Neither equality nor order is bytewise.
};

// What a new row gets in a column that its statement does not name. The numbers are stored.
enum class DefaultKind : uint16_t {
  // It gets NULL, or something that only the native definition tells. A PostgreSQL source says no more than this.
  None = 0,
  Constant = 1,
  CurrentTime = 2,
  // The next value of a counter, which the stream carries as a SequenceValue with the key of the table's definition.
  AutoIncrement = 3,
};

struct Column {
  ColumnId id = 0;
  // What the source's own log calls the column.
  uint64_t source_id = 0;
  std::string name;
  // Rules follow a renamed column by these names. The oldest comes first.
  std::vector<std::string> former_names;
  // The type as the source spells it. Neutral code shows it and compares it, but reads only `kind` and `details`.
  std::string type;
  ValueKind kind = ValueKind::Other;
  TypeDetails details;
  TextOrder order = TextOrder::Bytewise;
  bool not_null = false;
  // This is false for a generated column, for which rows have no cell.
  bool sent = true;
  // Rows that are older than the column hold this value, or NULL if there is none.
  std::optional<std::string> missing_value;
  // This changes whenever stored values get another text with no row change, as when an enum's label is renamed or a
  // composite gains a field. A target that keeps text must then load the table again.
  std::string text_form;
  // An Enum lists its labels here, in the order in which they sort.
  std::vector<std::string> labels;
  DefaultKind default_kind = DefaultKind::None;
  // A Constant, as the text of a cell.
  std::string default_value;
  // The column may hold the values of those that had these names: it is computed from them, or it appeared while the
  // source's DDL could not be followed. A sink that excludes or masks one of them does not get this column.
  std::vector<std::string> possible_sources;
  // The key of the definition of the sequence from which its default draws, or empty.
  std::string sequence;

  bool operator==(const Column&) const = default;
};

// An index on plain columns, for targets of another kind than the source.
struct Index {
  std::string name;
  std::vector<ColumnId> columns;
  bool unique = false;

  bool operator==(const Index&) const = default;
};

struct ForeignKey {
  std::string name;
  std::vector<ColumnId> columns;
  TableId parent = 0;
  // The parent's column for each of `columns`. No two of its rows have the same values in these at any moment.
  std::vector<ColumnId> parent_columns;

  bool operator==(const ForeignKey&) const = default;
};

// What a foreign key does to the rows that point to a parent. The numbers are stored.
enum class ReferentialAction : uint8_t { None = 0, Cascade = 1, SetNull = 2 };

// Which values of a key's column the source takes for equal. The numbers are stored.
enum class KeyMatch : uint8_t {
  Exact = 0,
  // The same but for spaces at the end.
  Unpadded = 1,
  // These four hold only between texts of printable ASCII. Of other texts nothing is known.
  Ascii = 2,
  AsciiUnpadded = 3,
  AsciiCaseless = 4,
  AsciiCaselessUnpadded = 5,
  Unknown = 6,
};

// A foreign key whose actions change this table's rows with no trace in the source's log. The origin works those
// changes out, so no other node reads this.
struct CascadingKey {
  // Its parent is 0 if the stream lacks that table, and its parent's columns need not be unique.
  ForeignKey key;
  ReferentialAction on_delete = ReferentialAction::None;
  ReferentialAction on_update = ReferentialAction::None;
  // One for each of the key's columns.
  std::vector<KeyMatch> matches;

  bool operator==(const CascadingKey&) const = default;
};

struct TableName {
  std::string schema;
  std::string name;

  // "schema.name", without quotes, as rules and messages spell it.
  std::string text() const { return schema + '.' + name; }
  bool operator==(const TableName&) const = default;
};

struct Table {
  TableId id = 0;
  // What the source's own log calls the table.
  uint64_t source_id = 0;
  TableName name;
  // Rules follow a renamed table by these names. The oldest comes first.
  std::vector<TableName> former_names;
  std::vector<Column> columns;
  // These sent columns are unique and never NULL at any moment. With none, only the whole row identifies a row.
  std::vector<ColumnId> key;
  std::vector<Index> indexes;
  // This is false for a partitioned table, whose partitions hold the rows.
  bool holds_rows = true;
  // Whether updates and deletes come with the whole old row.
  bool logs_old_rows = false;
  // The partitioned table that this one is a partition of, or 0.
  TableId partition_of = 0;
  // Every name of the tables that it was once a partition of, at any depth. Their rules go on holding for it, and its
  // columns keep their columns' former names.
  std::vector<TableName> former_ancestors;
  // Version 0.1.0 neither describes nor stores these.
  std::vector<ForeignKey> foreign_keys;
  std::vector<CascadingKey> cascading_keys;

  // Returns null if the table has no such column.
  const Column* column(ColumnId wanted) const;
  bool operator==(const Table&) const = default;
};

// What one object of the source looks like: a table, a type, a sequence, a function, ...
struct Definition {
  // The key names the object for as long as it exists.
  std::string key;
  // The whole definition in the source's own terms. Only code that knows `dialect.kind` reads it.
  std::string native;
  // This is set if the object is a table that can be replicated.
  std::optional<Table> table;
  // Every definition carries this, so that it reaches each place where a catalog is sent or stored.
  SourceDialect dialect;

  bool operator==(const Definition&) const = default;
};
using DefinitionPtr = std::shared_ptr<const Definition>;

// What one statement did to the source's definitions.
struct CatalogChange {
  std::vector<Definition> defined;
  std::vector<std::string> dropped;
  // Tables that this statement created with no rows, so that the stream has all of their changes.
  std::vector<TableId> born;
  // Tables whose rows changed without a trace in the log.
  std::vector<TableId> rewritten;
  // `defined` lists every object, and all others are gone.
  bool whole = false;

  bool empty() const { return defined.empty() && dropped.empty() && rewritten.empty() && !whole; }
};

// The source's definitions at one position. A copy takes constant time, and an object that did not change keeps its
// pointer, so `differing_keys` finds what changed between two positions without a look at the rest.
class Catalog {
 public:
  const PersistentMap<std::string, DefinitionPtr>& definitions() const { return definitions_; }
  // The definitions that are tables.
  const PersistentMap<TableId, DefinitionPtr>& tables() const { return tables_; }
  // The dialect of the definitions, which all have the same one. An empty catalog gives the default.
  const SourceDialect& dialect() const;
  // Returns null if there is no such table.
  const Table* table(TableId id) const;
  // The partitions of a table, at any depth.
  std::vector<TableId> partitions_below(TableId id) const;

  // Turns what the source reported into what the stream says: fills in former names, and leaves out what did not
  // change.
  CatalogChange refine(CatalogChange reported) const;
  void apply(const CatalogChange& change);
  // Returns a whole change that rebuilds this catalog.
  CatalogChange as_change() const;

 private:
  void insert(const DefinitionPtr& definition);
  void erase(const std::string& key);

  PersistentMap<std::string, DefinitionPtr> definitions_;
  PersistentMap<TableId, DefinitionPtr> tables_;
  // The direct partitions of each table that has some.
  PersistentMap<TableId, PersistentMap<TableId, bool>> partitions_;
};

// A sequence's current value, by its definition's key.
struct SequenceValue {
  std::string key;
  int64_t value = 0;
  // This is false if `value` is the next to be handed out instead of the last.
  bool called = true;

  bool operator==(const SequenceValue&) const = default;
};

}  // namespace fanlog
