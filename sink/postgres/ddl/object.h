#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A definition becomes one or more objects on a target: a table's defaults, indexes and constraints are each one.
namespace fanlog::ddl {

// PostgreSQL cuts a name short after this many bytes.
inline constexpr size_t kLongestName = 63;

// The kinds are in the order of creation, as far as needs leave a choice. Parts of tables are dropped in the opposite
// order.
enum class Kind : uint8_t {
  Schema,
  Extension,
  ExtensionRoutines,  // the properties that the source has given to an extension's functions
  Collation,
  BaseType,  // with its input and output functions
  Dictionary,
  SearchConfiguration,
  Enum,
  OperatorFamily,
  OperatorClass,
  FamilyMember,  // an operator or a function that belongs to no class
  Range,
  Domain,
  DomainCheck,
  Composite,
  Sequence,
  ExtensionTable,  // the extension makes it, and the sink only its rows
  Table,
  Function,
  Operator,
  Cast,
  Ownership,  // of a sequence by a column
  Identity,   // with its sequence
  Default,
  Check,
  Index,
  Key,         // a primary key, or a unique or exclusion constraint
  Attachment,  // of a partition or an inheritor to one parent
  IndexLink,   // of a partition's index to its parent's
  ForeignKey,
  View,
  MaterializedView,
  Refresh,  // the rows of a materialized view
  Statistics,
  Trigger,
  Rule,
  Policy,
  Privileges,
  Comment,
};

struct KindInfo {
  // The ledger stores this name, and messages show it.
  std::string_view name;
  // This follows ALTER and DROP.
  std::string_view word;
  std::string_view catalog;
};
const KindInfo& info(Kind kind);
// Throws an Error if there is none.
Kind kind_named(std::string_view name);

// A standalone object is neither a table nor a part of something. Several sinks, and the target's users, may share it.
bool is_standalone(Kind kind);

// A column, an attribute of a composite type, or a label of an enum.
struct Field {
  // This is the source's id, which stays through renames.
  uint64_t id = 0;
  std::string name;
  std::string type;
  std::string collation;
  // This changes with the type or the collation, but not with their names. `generation_id` does so for the expression.
  std::string type_id;
  // Only a column from a neutral definition has this. When it changes, no cast gives the values, so a load must.
  std::string stored_form;
  std::string generation;
  std::string generation_id;
  bool is_virtual = false;
  bool not_null = false;
  // A column of the key, or an identity column, is NOT NULL even while the table is bare.
  bool essential = false;
  // Rows that are older than the column hold this value.
  std::optional<std::string> missing;
  std::string storage;
  std::string compression;

  bool operator==(const Field&) const = default;
};

// One thing that the target is to have. All names and text in it are the target's.
struct Object {
  // This is the key of its definition. A part adds "/" and a suffix.
  std::string key;
  Kind kind = Kind::Schema;
  std::string schema;
  std::string name;
  // A part has the key and the quoted name of what it is a part of, and its column if it has one.
  std::string host_key;
  std::string host;
  std::string column;
  // The types of a function, an operator or a cast, or the index method of an operator family or class.
  std::vector<std::string> arguments;
  // SQL whose place in a statement depends on the kind.
  std::string text;
  std::map<std::string, std::string> traits;
  std::vector<Field> fields;
  // It cannot exist without these. Each is the key of a definition, or "key.number" for a column.
  std::vector<std::string> needs;
  // How many ancestors its table has.
  int depth = 0;

  // The text is empty if the object lacks the trait.
  const std::string& trait(const std::string& wanted) const;
  bool has(const std::string& wanted) const { return traits.contains(wanted); }
  const Field* field(uint64_t id) const;
  // Returns the quoted name with its schema.
  std::string path() const;
  // Names the object for messages, as in "index public.t_idx".
  std::string title() const;

  bool operator==(const Object&) const = default;
};

// A table has a trait of this prefix and a name for each foreign key that the source derived from another. Its value is
// the key of the table referred to, a space, and "FOREIGN KEY (columns)".
inline constexpr std::string_view kDerivedKey = "derived key ";

// A table has a trait of this prefix and an id for each column whose older rows have a value that PostgreSQL lacks.
inline constexpr std::string_view kUnfitMissing = "unfit missing ";

// There is also a trait for each storage parameter of a table, and for each kind of token that a text search
// configuration maps.
inline constexpr std::string_view kOption = "option ";
inline constexpr std::string_view kMapping = "mapping ";

// An object that the target has.
struct Built {
  Object object;
  // This is false if the object was there before any sink.
  bool created = true;
  // A bare table was made for a load that has not finished, and has no indexes or constraints yet.
  bool bare = false;
  // In an unfinished table, some NOT NULL may be waiting for a load.
  bool unfinished = false;
  // A released table is one that the rules no longer choose. It stays, but is no longer written.
  bool released = false;

  bool operator==(const Built&) const = default;
};

// The definition that an object's key or a need belongs to.
std::string definition_key(std::string_view key);

}  // namespace fanlog::ddl
