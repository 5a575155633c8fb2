#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scheme/ids.h"
#include "support/persistent_map.h"

namespace fanlog {

// What a column's text means, for readers that do not know the source's types. A domain has its base type's kind.
// The numbers are stored.
enum class ValueKind : uint16_t {
  Other = 0,  // only the text is known: arrays, composites, ranges, intervals, ...
  Boolean = 1,
  Integer = 2,  // fits 64 bits with a sign
  Float32 = 3,
  Float64 = 4,
  Decimal = 5,
  Text = 6,
  PaddedText = 7,  // trailing spaces mean nothing
  Bytes = 8,       // `\x` and hexadecimal digits
  Date = 9,
  Time = 10,
  Timestamp = 11,
  UtcTimestamp = 12,  // a timestamp with a time zone, written in UTC
  Uuid = 13,
  Json = 14,
  Enum = 15,
};

// How the source compares a text column.
enum class TextOrder : uint16_t {
  Bytewise = 0,
  Collated = 1,  // equality is bytewise, order is not
  Opaque = 2,    // neither is bytewise
};

struct Column {
  ColumnId id = 0;
  uint64_t source_id = 0;
  std::string name;
  // Oldest first. Rules follow a column by these.
  std::vector<std::string> former_names;
  // As the source spells it, for people.
  std::string type;
  ValueKind kind = ValueKind::Other;
  TextOrder order = TextOrder::Bytewise;
  bool not_null = false;
  // False for a generated column: rows have no cell for it.
  bool sent = true;
  // The value in rows that are older than the column, if not NULL.
  std::optional<std::string> missing_value;
  // Changes whenever stored values get another text with no row change, as when an enum's label is renamed or a
  // composite gains a field. A target that keeps text must then load the table again.
  std::string text_form;
  // Of an Enum, in order.
  std::vector<std::string> labels;

  bool operator==(const Column&) const = default;
};

// An index on plain columns, for targets of another kind than the source.
struct Index {
  std::string name;
  std::vector<ColumnId> columns;
  bool unique = false;

  bool operator==(const Index&) const = default;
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
  uint64_t source_id = 0;
  TableName name;
  // Oldest first. Rules follow a table by these.
  std::vector<TableName> former_names;
  std::vector<Column> columns;
  // Sent columns that are unique and never NULL at any moment. Empty: only the whole row identifies a row.
  std::vector<ColumnId> key;
  std::vector<Index> indexes;
  // False for a partitioned table, whose partitions hold the rows.
  bool holds_rows = true;
  // Whether updates and deletes come with the whole old row.
  bool logs_old_rows = false;
  // The partitioned table that this one is a partition of, or 0.
  TableId partition_of = 0;
  // Every name of the tables that it was once a partition of, at any depth. Their rules go on holding for it, and its
  // columns keep their columns' former names.
  std::vector<TableName> former_ancestors;

  const Column* column(ColumnId wanted) const;
  bool operator==(const Table&) const = default;
};

// What one object of the source looks like: a table, a type, a sequence, a function, ...
struct Definition {
  // Names the object for as long as it exists.
  std::string key;
  // The whole definition in the source's own terms. Only a target of the same kind reads it.
  std::string native;
  // Set for a replicable table.
  std::optional<Table> table;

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
  // Null if there is none.
  const Table* table(TableId id) const;
  // The partitions of a table, at any depth.
  std::vector<TableId> partitions_below(TableId id) const;

  // Turns what the source reported into what the stream says: fills in former names, and leaves out what did not
  // change.
  CatalogChange refine(CatalogChange reported) const;
  void apply(const CatalogChange& change);
  // A whole change that rebuilds this catalog.
  CatalogChange restate() const;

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
  // False if `value` is the next to be handed out instead of the last.
  bool called = true;

  bool operator==(const SequenceValue&) const = default;
};

}  // namespace fanlog
