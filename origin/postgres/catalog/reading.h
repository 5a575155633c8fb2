#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "origin/postgres/catalog/id_map.h"
#include "scheme/definition.h"
#include "support/postgres/connection.h"

// Reads the definitions that changed with no event, from outside the application's transactions. Keys are the source's
// unless they are called the stream's.
namespace fanlog::pg_source::catalog {

struct Stamp {
  // This changes with anything in the definition.
  std::string whole;
  // This changes with those parts of the object, such as its name, that appear in the text of other definitions.
  std::string spelling;

  bool operator==(const Stamp&) const = default;
};
// There is a stamp for each definition, and also for each "role:OID" and "publication:OID".
using Stamps = std::map<std::string, Stamp>;

bool is_definition_key(std::string_view key);

Stamps read_stamps(pg::Connection& source);

struct Reading {
  // These cover all that existed in the reading's snapshot.
  Stamps stamps;
  // Each is JSON, or empty for an object that is not replicated.
  std::map<std::string, std::string> bodies;
  // These could not be described, as DDL held a lock or changed them meanwhile.
  std::set<std::string> unread;
};

// Describes what differs from `former`, and the keys in `also`. Call it in a transaction that has one snapshot.
Reading read_changes(pg::Connection& source, const Stamps& former, const std::set<std::string>& also);

// Call it after that transaction. PostgreSQL spells a definition from its newest catalog rather than the snapshot's,
// so what has changed since counts as unread.
void discard_torn_bodies(pg::Connection& source, Reading& reading);

// Where a reading enters the stream.
struct ReadingPlace {
  std::string publication;
  bool polls = false;
  TransactionId transaction = 0;
  uint64_t commit_lsn = 0;
  // Whether the stream knows more of one of its keys than the reading's snapshot did.
  std::function<bool(const std::string&)> is_newer = [](const std::string&) { return false; };
};

// Maps a table's key to the JSON from ddl_table_stamps, which tells of rewrites.
using TableStamps = std::map<std::string, std::string>;

struct Placed {
  // Tables whose rows may have changed unseen are `rewritten`.
  CatalogChange change;
  // The stream's keys that must be read again.
  std::set<std::string> unsettled;
  TableStamps table_stamps;
};

// Leaves out what is unread or newer in the stream, and with it all that would not make sense alone.
Placed place_reading(const Reading& reading, const Catalog& known, const IdMap& ids, const ReadingPlace& place);

// Finds table rewrites that no event reported, and adds those tables to `placed`, except the stream's keys in `told`.
// With event triggers the stream's definitions have no stamps, so the comparison is with the stamps of an earlier
// reading.
void add_untold_rewrites(Placed& placed, const TableStamps& earlier, const std::set<std::string>& told,
                         const Catalog& known, const IdMap& ids);

// Whether a table is just what the stream's definition says.
bool is_current(pg::Connection& source, const Definition& definition, const IdMap& ids);

// Writes the items as an array's text, for a statement's parameter. They must need no quotes.
template <typename Items>
std::string array_text(const Items& items) {
  std::string text;
  for (const auto& item : items) text += fmt::format("{}{}", text.empty() ? "" : ",", item);
  return '{' + text + '}';
}

}  // namespace fanlog::pg_source::catalog
