#include "origin/postgres/catalog/look_ahead.h"

#include <algorithm>
#include <map>
#include <optional>

#include "origin/postgres/catalog/bodies.h"
#include "origin/postgres/catalog/reading.h"

namespace fanlog::pg_source::catalog {
namespace {

constexpr uint32_t kFirstUsersOid = 16384;

// This is thrown where more than one history could lead from the stream's definition to the present one.
struct Ambiguity {
  std::string reason;
};

// An object as the stream has it, and as it is now in the stream's ids.
struct Pair {
  const Definition* known = nullptr;
  Json was;
  Json now;
  // This is `now` with the source's own ids.
  Json raw;
};

bool is_unique_without_constraint(const Json& index) {
  return index.at("unique").get<bool>() && !index.contains("constraint");
}

// Whether a foreign key in the stream could rest on the index. A target could not drop it then.
bool may_serve_foreign_key(const Catalog& known, const std::string& key, const Json& index) {
  const std::string mention = fmt::format(R"("references":"{}")", key);
  for (const auto& [id, other] : known.tables()) {
    if (other->native.find(mention) == std::string::npos) continue;
    const Json body = body_of(*other);
    for (const Json& constraint : list(body, "constraints")) {
      const Json& needs = list(constraint, "needs");
      const auto is_needed = [&](const Json& column) {
        return std::find(needs.begin(), needs.end(), Json(key + '.' + column.dump())) != needs.end();
      };
      const Json& columns = list(index, "columns");
      if (constraint.value("references", "") == key && !columns.empty() &&
          std::all_of(columns.begin(), columns.end(), is_needed)) {
        return true;
      }
    }
  }
  return false;
}

bool is_type_or_function(const std::string& key) { return key.starts_with("pg_type:") || key.starts_with("pg_proc:"); }

// The objects that a target depends on when it writes the table's rows. Those of defaults, triggers and policies are
// not among them.
std::set<std::string> needs_of_rows(const Json& table) {
  Json parts = Json::array({list(table, "constraints"), list(table, "indexes")});
  for (Json column : list(table, "columns")) {
    if (!column.contains("generated")) column.erase("default");
    parts.push_back(std::move(column));
  }
  return needs_of(parts);
}

// Returns how many of the body's columns the relation message covers, or nothing if they do not match. A generated
// column may have no field in the message.
std::optional<size_t> columns_in(const RowShape& shape, const Json& body, bool with_types) {
  auto field = shape.fields.begin();
  size_t count = 0;
  for (const Json& column : list(body, "columns")) {
    if (field != shape.fields.end() && column.at("name") == field->name) {
      const auto& type = column.at("type_id").get_ref<const std::string&>();
      if (with_types && !type.starts_with(fmt::format("{} {} ", field->type, field->modifier))) return std::nullopt;
      ++field;
    } else if (!column.contains("generated")) {
      break;
    }
    ++count;
  }
  return field == shape.fields.end() ? std::optional(count) : std::nullopt;
}

size_t count_only_in(const Json& one, const Json& other) {
  const Json& columns = list(one, "columns");
  return static_cast<size_t>(std::count_if(columns.begin(), columns.end(), [&](const Json& column) {
    return part_of(other, "columns", column.at("id")) == nullptr;
  }));
}

void require_one_story(const Pair& table, const std::string& publication) {
  const Json& was = table.was;
  const Json& now = table.now;
  if (was.at("parents") != now.at("parents") || was.value("bound", "") != now.value("bound", "")) {
    throw Ambiguity{"a partition was attached or detached"};
  }
  if (may_have_changed_unseen(was, now, publication)) throw Ambiguity{"it may have been rewritten"};
  if (was.value("key", Json()) != now.value("key", Json())) throw Ambiguity{"its key changed"};
  if (!was.contains("polled")) return;
  if (was.at("polled").at("links") != now.at("polled").at("links"))
    throw Ambiguity{"a partition was detached for a time"};
  const size_t added = count_only_in(now, was);
  if (now.at("polled").at("width").get<size_t>() != was.at("polled").at("width").get<size_t>() + added ||
      (added > 0 && count_only_in(was, now) > 0)) {
    throw Ambiguity{"columns were both added and dropped"};
  }
  for (const Json& column : list(was, "columns")) {
    const Json* present = part_of(now, "columns", column.at("id"));
    if (present != nullptr &&
        (!keeps_texts(column, *present) || present->contains("generated") != column.contains("generated"))) {
      throw Ambiguity{"the values of a column have another text"};
    }
  }
}

// Adds the present names of the columns that were altered in any way. Such a column may have been nullable in between,
// even if it is NOT NULL both before and now.
void add_altered_columns(const Pair& table, std::set<std::string>& names) {
  if (!table.was.contains("polled")) return;
  const Json& then = table.was.at("polled").at("columns");
  const Json& stamps = table.now.at("polled").at("columns");
  for (const Json& column : list(table.raw, "columns")) {
    const std::string number = column.at("id").dump();
    if (then.value(number, "") != stamps.value(number, "")) names.insert(column.at("name").get<std::string>());
  }
}

// Builds a body with only what was true of the table the whole time between the stream's definition and the present
// one. Without `later` it has the former columns. Otherwise it has the present ones, except the last `later`.
Json between(const Pair& table, std::optional<size_t> later, const std::set<std::string>& altered) {
  const Json& was = table.was;
  const Json& now = table.now;
  Json body = later ? now : was;
  body["polled"] = now.at("polled");
  Json& width = body["polled"]["width"];
  if (later) {
    width = width.get<size_t>() - *later;
    for (size_t i = 0; i < *later; ++i) body["columns"].erase(body["columns"].size() - 1);
  } else if (was.contains("polled")) {
    width = was.at("polled").at("width");
  }

  const Json* key = part_of(was, "indexes", was.value("key", Json()));
  const Json key_columns = key == nullptr ? Json::array() : list(*key, "columns");
  for (size_t i = 0; i < list(body, "columns").size(); ++i) {
    Json& column = body["columns"][i];
    const Json* then = part_of(was, "columns", column.at("id"));
    const Json* present = part_of(now, "columns", column.at("id"));
    if (present != nullptr) {
      for (const char* name : {"labels", "text_facts"}) {
        if (present->contains(name)) column[name] = present->at(name);
      }
    }
    if (column.contains("identity") || std::count(key_columns.begin(), key_columns.end(), column.at("id")) > 0)
      continue;
    column["not_null"] = then != nullptr && present != nullptr && then->at("not_null") == true &&
                         present->at("not_null") == true && !altered.contains(present->at("name").get<std::string>());
  }

  for (const char* name : {"indexes", "constraints", "triggers", "policies"}) {
    Json lasting = Json::array();
    for (const Json& part : list(body, name)) {
      const Json* other = part_of(later ? was : now, name, part.at("id"));
      if (other != nullptr && other->value("valid", true) == part.value("valid", true)) lasting.push_back(part);
    }
    body.erase(name);
    if (!lasting.empty()) body[name] = std::move(lasting);
  }
  if (list(was, "derived_keys") != list(now, "derived_keys")) body.erase("derived_keys");
  return body;
}

// REINDEX CONCURRENTLY gives an index another oid. If it serves a constraint that kept its own, it held all along.
void follow_reindexing(Pair& table) {
  if (!table.was.contains("polled") || !table.was.contains("indexes")) return;
  const Json& then = table.was.at("polled").at("constraints");
  const Json& constraints = table.now.at("polled").at("constraints");
  for (Json& index : table.was.at("indexes")) {
    const auto name = index.at("name").get<std::string>();
    if (!then.contains(name) || then.at(name) != constraints.value(name, Json())) continue;
    for (const Json& present : list(table.now, "indexes")) {
      if (present.at("name") != name) continue;
      if (table.was.value("key", Json()) == index.at("id")) table.was["key"] = present.at("id");
      index["id"] = present.at("id");
    }
  }
}

bool is_unchanged(const Pair& pair) {
  Json now = pair.now;
  if (pair.was.contains("respelt")) now["respelt"] = pair.was.at("respelt");
  return now == pair.was;
}

// Compares the stream's definitions of a table, and of all that its rows depend on, with the source's present ones.
class Comparison {
 public:
  Comparison(pg::Connection& source, const Catalog& known, const IdMap& ids, TransactionId transaction,
             Foresight& result)
      : source_(source), known_(known), ids_(ids), by_{transaction, 0}, result_(result) {}

  void run(const Definition& definition, const RowShape& shape, const std::string& publication) {
    await_ddl(*definition.table);
    std::vector<Pair> tree = read({fmt::format("pg_class:{}", definition.table->source_id)});
    compare_types(tree.front().raw);
    const bool is_same = is_unchanged(tree.front()) && tree.front().was.at("logs_old_rows") == shape.logs_old_rows;
    if (is_same && has_same_bounds(tree.front())) return;
    for (Pair& relative : read(relatives_of(definition))) tree.push_back(std::move(relative));

    std::set<std::string> altered;
    for (const Pair& table : tree) {
      require_one_story(table, publication);
      add_altered_columns(table, altered);
    }
    if (is_same) return;
    const std::optional<size_t> later = columns_added_later(tree.front(), shape);
    for (const Pair& table : tree) {
      const bool is_own = table.known == &definition;
      if (!is_own && is_unchanged(table)) continue;
      if (!is_own && later.value_or(0) > 0) throw Ambiguity{"its parent or child gained columns one by one"};
      Json body = between(table, later, altered);
      if (is_own) body["logs_old_rows"] = shape.logs_old_rows;
      require_fit(table, body);
      define(table, std::move(body));
    }
  }

 private:
  // DDL is in the log a moment before it is visible, and holds its lock until then.
  void await_ddl(const Table& table) {
    const pg::Result waited =
        source_.execute("select fanlog.ddl_origin_await_ddl($1)", {std::to_string(table.source_id)});
    if (!waited.boolean()) throw Ambiguity{"DDL holds its lock"};
  }

  std::vector<Pair> read(const std::set<std::string>& source_keys) {
    std::vector<Pair> pairs;
    if (source_keys.empty()) return pairs;
    const pg::Result rows =
        source_.execute("select * from fanlog.ddl_origin_read($1, '{}')", {array_text(source_keys)});
    for (int row = 0; row < rows.rows(); ++row) {
      const std::string key = ids_.key(rows.string(row, 0));
      result_.keys.push_back(key);
      if (!rows.boolean(row, 2)) throw Ambiguity{"DDL holds a lock on it or on its kin"};
      if (rows.is_null(row, 1)) throw Ambiguity{"it or one of its kin was dropped"};
      Pair& pair = pairs.emplace_back();
      pair.known = find(known_, key);
      pair.was = body_of(*pair.known);
      pair.now = pair.raw = Json::parse(rows.text(row, 1));
      ids_.translate_body(rows.string(row, 0), pair.now);
      follow_reindexing(pair);
    }
    return pairs;
  }

  // Which rows a partition takes changes with its ancestors' bounds, and with the siblings of any that is a default.
  bool has_same_bounds(const Pair& table) {
    if (table.was.value("bound", "") == "DEFAULT") return false;
    const Table* parent = known_.table(table.known->table->partition_of);
    if (parent == nullptr || parent->partition_of == 0) return true;
    const Pair above = read({fmt::format("pg_class:{}", parent->source_id)}).front();
    return is_unchanged(above) && has_same_bounds(above);
  }

  // A sink keeps a table with its parents only while they have the same columns, so the whole tree changes at once.
  std::set<std::string> relatives_of(const Definition& definition) const {
    std::multimap<TableId, TableId> links;
    constexpr std::string_view kNoParents = R"(,"parents":[])";
    for (const auto& [id, other] : known_.tables()) {
      std::vector<TableId> parents{other->table->partition_of};
      if (parents.front() == 0) {
        if (other->native.rfind(kNoParents) != std::string::npos) continue;
        parents = list(body_of(*other), "parents").get<std::vector<TableId>>();
      }
      for (const TableId parent : parents) links.insert({{id, parent}, {parent, id}});
    }
    std::set<TableId> seen{definition.table->id};
    std::set<std::string> keys;
    for (std::vector<TableId> next{definition.table->id}; !next.empty();) {
      const auto [first, end] = links.equal_range(next.back());
      next.pop_back();
      for (auto link = first; link != end; ++link) {
        const Table* relative = known_.table(link->second);
        if (relative == nullptr || !seen.insert(relative->id).second) continue;
        next.push_back(relative->id);
        keys.insert(fmt::format("pg_class:{}", relative->source_id));
      }
    }
    return keys;
  }

  // An enum's new labels can go into the stream early. Any other change of a type or function may make a target refuse
  // the row, or compute other values from it.
  void compare_types(const Json& table) {
    std::set<std::string> seen;
    for (std::set<std::string> needs = needs_of_rows(table); !needs.empty();) {
      std::erase_if(needs, [&](const std::string& key) {
        return !is_type_or_function(key) || find(known_, ids_.key(key)) == nullptr || !seen.insert(key).second;
      });
      for (const Pair& type : read(std::exchange(needs, {}))) {
        needs.merge(needs_of(type.raw));
        const Json& labels = list(type.was, "labels");
        const auto is_kept = [&](const Json& label) {
          const Json* present = part_of(type.now, "labels", label.at("id"));
          return present != nullptr && *present == label;
        };
        Json body = type.was;
        if (type.now.contains("labels")) body["labels"] = type.now.at("labels");
        for (const char* name : {"name", "schema", "text", "not_null", "constraints", "columns"}) {
          if (body.value(name, Json()) != type.now.value(name, Json()))
            throw Ambiguity{"a type or function that it uses changed"};
        }
        if (!std::all_of(labels.begin(), labels.end(), is_kept)) throw Ambiguity{"an enum's label was renamed"};
        if (type.was.contains("polled")) {
          const Json& stamps = body["polled"] = type.now.at("polled");
          for (const auto& then : type.was.at("polled").items()) {
            if (stamps.value(then.key(), Json()) != then.value()) throw Ambiguity{"the type of a column was altered"};
          }
        }
        result_.adds_labels = result_.adds_labels || list(body, "labels") != labels;
        if (body != type.was) define(type, std::move(body));
      }
    }
  }

  // Returns how many of the present columns were added after the row was written, or nothing if the row has the former
  // columns.
  static std::optional<size_t> columns_added_later(const Pair& table, const RowShape& shape) {
    const Json& former = list(table.was, "columns");
    const size_t present = list(table.now, "columns").size();
    const std::optional<size_t> taken = columns_in(shape, table.raw, true);
    if (taken && present - *taken <= count_only_in(table.now, table.was)) return present - *taken;
    const auto has_its_type = [&](const Json& column) {
      const Json* now = part_of(table.now, "columns", column.at("id"));
      // Only the relation message can describe a column that is gone, and only if its type cannot itself change.
      if (now == nullptr) return !column.contains("source_id") && list(column, "needs").empty();
      return now->at("type_id") == column.at("type_id");
    };
    if (columns_in(shape, table.was, !table.was.contains("source_id")) == former.size() &&
        std::all_of(former.begin(), former.end(), has_its_type)) {
      return std::nullopt;
    }
    throw Ambiguity{"its columns changed more than once"};
  }

  // The rest of the stream's catalog is still as it was, and must make sense with the new body.
  void require_fit(const Pair& table, const Json& body) const {
    const std::set<std::string> former_needs = needs_of(table.was);
    for (const std::string& need : needs_of(body)) {
      if (find(known_, need) == nullptr && !former_needs.contains(need)) throw Ambiguity{"it needs a new object"};
    }
    for (const Json& index : list(table.was, "indexes")) {
      if (index.at("unique") == true && part_of(body, "indexes", index.at("id")) == nullptr &&
          may_serve_foreign_key(known_, table.known->key, index)) {
        throw Ambiguity{"a foreign key lost its index"};
      }
    }
    const TableName name{body.at("schema").get<std::string>(), body.at("name").get<std::string>()};
    if (name == table.known->table->name) return;
    const std::string mention = fmt::format(R"("name":{},)", body.at("name").dump());
    for (const auto& [key, other] : known_.definitions()) {
      if (key != table.known->key && other->native.find(mention) != std::string::npos &&
          body_of(*other).value("name", "") == name.name) {
        throw Ambiguity{"it took another's name"};
      }
    }
  }

  void define(const Pair& pair, Json body) {
    Definition definition = make_definition(pair.known->key, std::move(body), pair.known, by_);
    if (definition.native != pair.known->native) result_.defined.push_back(std::move(definition));
  }

  pg::Connection& source_;
  const Catalog& known_;
  const IdMap& ids_;
  Authorship by_;
  Foresight& result_;
};

}  // namespace

Foresight LookAhead::at_everything(const Definition& table, const RowShape& shape,
                                   const std::string& publication) const {
  Foresight result;
  try {
    Comparison(source_, known_, ids_, transaction_, result).run(table, shape, publication);
  } catch (const Ambiguity& ambiguity) {
    result.why_stale = ambiguity.reason;
  } catch (const Json::exception& failure) {
    result.why_stale = failure.what();
  }
  if (!result.why_stale.empty()) result.defined.clear();
  return result;
}

Foresight LookAhead::at_unique_indexes(const Definition& table) const {
  // An index may be missing only because this snapshot is too old to see it, which does not mean that it was dropped.
  const pg::Result present = source_.execute(
      R"(select indexrelid, $2::xid8 = '0' or pg_visible_in_snapshot($2::xid8, pg_current_snapshot())
         from (select) one left join pg_index on indrelid = $1 and indisvalid)",
      {std::to_string(table.table->source_id), std::to_string(author_of(table))});
  if (!present.boolean(0, 1)) return {};
  std::set<uint64_t> valid;
  for (int row = 0; row < present.rows(); ++row) {
    if (!present.is_null(row, 0)) valid.insert(ids_.table(static_cast<uint32_t>(present.integer(row))));
  }

  Json body = body_of(table);
  Json lasting = Json::array();
  bool loses_key = false;
  for (const Json& index : list(body, "indexes")) {
    if (!is_unique_without_constraint(index) || index.contains("parent") ||
        valid.contains(index.at("id").get<uint64_t>()) || may_serve_foreign_key(known_, table.key, index)) {
      lasting.push_back(index);
    } else if (index.at("id") == body.value("key", Json())) {
      loses_key = true;
    }
  }
  if (lasting.size() == list(body, "indexes").size()) return {};
  if (loses_key && !table.table->logs_old_rows)
    return {.why_stale = "its replica identity was dropped", .keys = {table.key}};
  if (loses_key) body.erase("key");
  body.erase("indexes");
  if (!lasting.empty()) body["indexes"] = std::move(lasting);
  return {.defined = {make_definition(table.key, std::move(body), &table, {TransactionId(author_of(table)), 0})},
          .keys = {table.key}};
}

bool has_droppable_unique_index(const Definition& table) {
  if (table.native.find(R"("unique":true)") == std::string::npos) return false;
  const Json body = body_of(table);
  const Json& indexes = list(body, "indexes");
  return std::any_of(indexes.begin(), indexes.end(), is_unique_without_constraint);
}

bool uses_own_types(const Definition& table, const RowShape& shape) {
  const auto is_own = [](const RowShape::Field& field) { return field.type >= kFirstUsersOid; };
  if (std::any_of(shape.fields.begin(), shape.fields.end(), is_own)) return true;
  const std::set<std::string> needs = needs_of_rows(body_of(table));
  return std::any_of(needs.begin(), needs.end(), is_type_or_function);
}

std::string type_stamp(pg::Connection& source, uint32_t table, const RowShape& shape) {
  std::set<uint32_t> types;
  for (const RowShape::Field& field : shape.fields) {
    if (field.type >= kFirstUsersOid) types.insert(field.type);
  }
  return source.execute("select fanlog.ddl_origin_type_stamp($1, $2)", {std::to_string(table), array_text(types)})
      .string();
}

}  // namespace fanlog::pg_source::catalog
