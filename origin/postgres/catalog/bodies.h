#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>

#include "scheme/definition.h"
#include "support/tagged_json.h"
#include "support/text/json_members.h"

// A body is the JSON in which the source describes one object. It becomes a definition's `native`, with some members
// that only origins read:
//
//  - "by": the transaction that last changed it.
//  - "respelt": the position of the last commit that gave some of a table's stored values another text.
//  - "polled": a table's stamps, from an origin without event triggers. See stamps.sql.
namespace fanlog::pg_source::catalog {

using Json = nlohmann::json;
using json_members::list;

// The transaction in which a definition enters the stream. Either may be 0 if it is not known.
struct Authorship {
  TransactionId transaction = 0;
  uint64_t commit_lsn = 0;
};

// Returns 0 if the text does not begin with a digit.
uint64_t leading_number(std::string_view text);

// Returns the member of a body's list that has this id, or null.
const Json* part_of(const Json& body, const char* name, const Json& id);

// Parses the definition's `native`, and leaves out "by".
Json body_of(const Definition& definition);
uint64_t author_of(const Definition& definition);
const Definition* find(const Catalog& catalog, const std::string& key);

// Collects the keys of all that the object or any of its parts cannot exist without, and of a table's parents.
std::set<std::string> needs_of(const Json& body);

// Whether a column's stored values still print as the same text, as they do when an enum only gains a label.
bool keeps_texts(const Json& was, const Json& now);

// `former` is what the stream has for the key, or null. If nothing changed, the result is equal to it.
Definition make_definition(const std::string& key, Json body, const Definition* former, const Authorship& by);

// Values of regclass and its kin are stored as oids and read as names. Adds the tables that hold such values to
// `change`, as rewritten, if it renames or drops what they may name.
void add_tables_that_spell_names(CatalogChange& change, const Catalog& known, const Authorship& by);

// Whether a table's rows may have changed without a trace between two bodies, with no event to tell.
bool may_have_changed_unseen(const Json& was, const Json& now, const std::string& publication);

}  // namespace fanlog::pg_source::catalog
