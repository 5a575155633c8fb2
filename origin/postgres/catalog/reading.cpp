#include "origin/postgres/catalog/reading.h"

#include <algorithm>
#include <optional>

#include "origin/postgres/catalog/bodies.h"

namespace fanlog::pg_source::catalog {
namespace {

// One definition that differs from the stream's, or may.
struct Difference {
  // This is absent if the object is gone or unread.
  std::optional<Definition> definition;
  bool is_rewritten = false;
  // The keys that the object needed or needs, and the names that it had or has. Differences that share one of these
  // enter the stream together or not at all.
  std::set<std::string> ties;
};

void add_ties(const Json& body, std::set<std::string>& ties) {
  ties.merge(needs_of(body));
  ties.insert(fmt::format("{}.{}", body.value("schema", ""), body.value("name", "")));
}

// Holds back every difference that is tied to an unsettled one. A key ties two differences only if its own definition
// differs too, as tables that merely share a schema or a type are independent.
void spread_unsettled(std::map<std::string, Difference>& differences, std::set<std::string>& unsettled) {
  std::map<std::string, std::vector<std::string>> holders;
  for (auto& [key, difference] : differences) {
    std::erase_if(difference.ties, [&](const std::string& tie) {
      return tie.find('.') == std::string::npos && !differences.contains(tie);
    });
    difference.ties.insert(key);
    for (const std::string& tie : difference.ties) holders[tie].push_back(key);
  }
  for (std::vector<std::string> next(unsettled.begin(), unsettled.end()); !next.empty();) {
    const std::string key = std::move(next.back());
    next.pop_back();
    for (const std::string& tie : differences.at(key).ties) {
      for (const std::string& other : std::exchange(holders[tie], {})) {
        if (unsettled.insert(other).second) next.push_back(other);
      }
    }
  }
}

// Holds back definitions that depend on an object which the stream does not know yet. A sink would conclude that it
// cannot have them.
void hold_back_for_unknown_needs(const std::map<std::string, Difference>& differences, const Catalog& known,
                                 const ReadingPlace& place, std::set<std::string>& unsettled) {
  for (const auto& [key, difference] : differences) {
    if (!difference.definition) continue;
    for (const std::string& tie : difference.ties) {
      if (find(known, tie) == nullptr && place.is_newer(tie)) unsettled.insert(key);
    }
  }
}

Placed place_differences(const Reading& reading, const Catalog& known, const IdMap& ids, const ReadingPlace& place) {
  const Authorship by{known.definitions().empty() ? TransactionId() : place.transaction, place.commit_lsn};
  Placed placed;
  std::map<std::string, Difference> differences;
  const auto note = [&](const std::string& key) -> Difference& {
    Difference& difference = differences[key];
    if (const Definition* former = find(known, key)) add_ties(body_of(*former), difference.ties);
    if (place.is_newer(key)) placed.unsettled.insert(key);
    return difference;
  };

  std::set<std::string> present;
  for (const auto& [source_key, stamp] : reading.stamps) {
    const auto body = reading.bodies.find(source_key);
    if (is_definition_key(source_key) && (body == reading.bodies.end() || !body->second.empty())) {
      present.insert(ids.key(source_key));
    }
  }
  for (const auto& [key, definition] : known.definitions()) {
    if (!present.contains(key)) note(key);
  }
  for (const std::string& source_key : reading.unread) {
    note(ids.key(source_key));
    placed.unsettled.insert(ids.key(source_key));
  }
  for (const auto& [source_key, text] : reading.bodies) {
    if (text.empty()) continue;
    Json body = Json::parse(text);
    ids.translate_body(source_key, body);
    const std::string key = ids.key(source_key);
    const Definition* former = find(known, key);
    const bool is_rewritten = former != nullptr && former->table && body.at("kind") == "table" &&
                              may_have_changed_unseen(body_of(*former), body, place.publication);
    if (body.at("kind") == "table") placed.table_stamps[source_key] = body.at("polled").dump();
    if (!place.polls) body.erase("polled");
    Definition definition = make_definition(key, body, former, by);
    if (former != nullptr && former->native == definition.native) {
      // An unchanged definition is skipped, unless its author is a transaction in the future, as after a restore of the
      // source. That author is removed, or every later event would seem to have missed it.
      if (author_of(*former) <= place.transaction || place.transaction == 0 || place.is_newer(key)) continue;
      definition.native = body_of(definition).dump();
    }
    Difference& difference = note(key);
    add_ties(body, difference.ties);
    difference.definition = std::move(definition);
    difference.is_rewritten = is_rewritten;
  }

  hold_back_for_unknown_needs(differences, known, place, placed.unsettled);
  spread_unsettled(differences, placed.unsettled);
  for (auto& [key, difference] : differences) {
    if (placed.unsettled.contains(key)) continue;
    if (!difference.definition) {
      placed.change.dropped.push_back(key);
      continue;
    }
    if (difference.is_rewritten) placed.change.rewritten.push_back(difference.definition->table->id);
    placed.change.defined.push_back(std::move(*difference.definition));
  }
  add_tables_that_spell_names(placed.change, known, by);
  return placed;
}

}  // namespace

bool is_definition_key(std::string_view key) { return key.starts_with("pg_"); }

Stamps read_stamps(pg::Connection& source) {
  const pg::Result rows = source.execute("select * from fanlog.ddl_origin_stamps()");
  Stamps stamps;
  for (int row = 0; row < rows.rows(); ++row) stamps[rows.string(row, 0)] = {rows.string(row, 1), rows.string(row, 2)};
  return stamps;
}

Reading read_changes(pg::Connection& source, const Stamps& former, const std::set<std::string>& also) {
  Reading reading{.stamps = read_stamps(source)};
  std::set<std::string> changed;
  std::set<std::string> renamed;
  bool is_role_renamed = false;
  for (const auto& [key, stamp] : reading.stamps) {
    const auto was = former.find(key);
    const bool is_known = was != former.end();
    if (is_known && was->second == stamp && !also.contains(key)) continue;
    is_role_renamed = is_role_renamed || (is_known && key.starts_with("role:"));
    if (!is_definition_key(key)) continue;
    changed.insert(key);
    if (is_known && was->second.spelling != stamp.spelling) renamed.insert(key);
  }
  for (const auto& entry : reading.stamps) {
    if (is_role_renamed && is_definition_key(entry.first)) changed.insert(entry.first);
  }
  if (changed.empty()) return reading;
  const pg::Result rows =
      source.execute("select * from fanlog.ddl_origin_read($1, $2)", {array_text(changed), array_text(renamed)});
  for (int row = 0; row < rows.rows(); ++row) {
    const std::string key = rows.string(row, 0);
    if (!reading.stamps.contains(key)) continue;
    if (rows.boolean(row, 2)) {
      reading.bodies[key] = rows.string(row, 1);
    } else {
      reading.unread.insert(key);
    }
  }
  return reading;
}

void discard_torn_bodies(pg::Connection& source, Reading& reading) {
  if (reading.bodies.empty()) return;
  const Stamps now = read_stamps(source);
  std::set<std::string> renamed;
  for (const auto& [key, stamp] : reading.stamps) {
    const auto found = now.find(key);
    if (found == now.end() || found->second.spelling != stamp.spelling) renamed.insert(key);
  }
  for (auto body = reading.bodies.begin(); body != reading.bodies.end();) {
    const auto found = now.find(body->first);
    bool is_torn = found == now.end() || found->second != reading.stamps.at(body->first);
    if (!is_torn && !renamed.empty() && !body->second.empty()) {
      for (const std::string& need : needs_of(Json::parse(body->second))) is_torn = is_torn || renamed.contains(need);
    }
    if (is_torn) reading.unread.insert(body->first);
    body = is_torn ? reading.bodies.erase(body) : std::next(body);
  }
}

Placed place_reading(const Reading& reading, const Catalog& known, const IdMap& ids, const ReadingPlace& place) {
  try {
    return place_differences(reading, known, ids, place);
  } catch (const Json::exception& failure) {
    throw Error("the source's description of its catalog is malformed: {}", failure.what());
  }
}

void add_untold_rewrites(Placed& placed, const TableStamps& earlier, const std::set<std::string>& told,
                         const Catalog& known, const IdMap& ids) {
  for (const auto& [source_key, text] : placed.table_stamps) {
    const auto former = earlier.find(source_key);
    const Definition* table = find(known, ids.key(source_key));
    if (former == earlier.end() || former->second == text || table == nullptr || !table->table ||
        told.contains(table->key))
      continue;
    Json then = Json::parse(former->second);
    Json now = Json::parse(text);
    // VACUUM FULL writes the catalog row of a column that has a stored default, and changes no value.
    for (const Column& column : table->table->columns) {
      if (!column.missing_value) continue;
      for (Json* stamps : {&then, &now}) stamps->at("columns").erase(std::to_string(column.source_id));
    }
    if (then.at("file") != now.at("file") && then.at("columns") != now.at("columns")) {
      placed.change.rewritten.push_back(table->table->id);
    }
  }
}

bool is_current(pg::Connection& source, const Definition& definition, const IdMap& ids) {
  const std::string key = fmt::format("pg_class:{}", definition.table->source_id);
  const pg::Result read = source.execute("select body, is_read from fanlog.ddl_origin_read(array[$1], '{}')", {key});
  if (read.is_null(0, 0) || !read.boolean(0, 1)) return false;
  Json now = Json::parse(read.text());
  ids.translate_body(key, now);
  Json was = body_of(definition);
  if (may_have_changed_unseen(was, now, "")) return false;
  for (const char* name : {"polled", "respelt"}) {
    now.erase(name);
    was.erase(name);
  }
  return now == was;
}

}  // namespace fanlog::pg_source::catalog
