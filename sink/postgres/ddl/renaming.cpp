// Everything is found by its old name before anything is renamed. The new name of one thing may be the old
// name of another, which then gets a passing name first.

#include <algorithm>

#include "sink/postgres/ddl/migration.h"
#include "support/text.h"

namespace fanlog::ddl {
namespace {

std::string passing_name(int64_t number) { return fmt::format("fanlog_passing_{}", number); }

bool has_own_name(Kind kind) {
  return (is_standalone(kind) && kind != Kind::Cast) || kind == Kind::Table || kind == Kind::Identity ||
         kind == Kind::Check || kind == Kind::Index || kind == Kind::Key || kind == Kind::ForeignKey;
}

bool is_constraint(Kind kind) { return kind == Kind::Check || kind == Kind::Key || kind == Kind::ForeignKey; }

// The target's number of each field, by the source's id.
using Numbers = std::map<uint64_t, int64_t>;

const ActualColumn* numbered(const std::vector<ActualColumn>& columns, const Numbers& numbers, uint64_t id) {
  const auto number = numbers.find(id);
  for (const ActualColumn& column : columns) {
    if (number != numbers.end() && column.number == number->second) return &column;
  }
  return nullptr;
}

// Gives each column that lacks its name a passing one if `passed` counts them, and else its own.
void rename_columns(Database& target, const Object& former, const Object& object, const Numbers& numbers,
                    int64_t* passed) {
  const std::vector<ActualColumn> columns = target.columns(former.path());
  for (const Field& field : object.fields) {
    const ActualColumn* column = numbered(columns, numbers, field.id);
    if (column == nullptr || column->inherited || column->name == field.name) continue;
    target.run("ALTER {} {} RENAME {} {} TO {}", info(object.kind).word, former.path(),
               object.kind == Kind::Composite ? "ATTRIBUTE" : "COLUMN", quote_name(column->name),
               quote_name(passed != nullptr ? passing_name(++*passed) : field.name));
  }
}

void rename_labels(Database& target, const Object& former, const Object& type) {
  const std::vector<std::string> labels = target.labels(former.path());
  const auto has = [&](const std::string& label) { return std::count(labels.begin(), labels.end(), label) > 0; };
  std::vector<std::pair<std::string, std::string>> renames;
  for (const Field& label : type.fields) {
    const Field* was = former.field(label.id);
    if (was != nullptr && was->name != label.name && has(was->name)) renames.emplace_back(was->name, label.name);
  }
  const auto rename = [&](const std::string& from, const std::string& to) {
    target.run("ALTER TYPE {} RENAME VALUE {} TO {}", former.path(), quote_text(from), quote_text(to));
  };
  for (size_t i = 0; i < renames.size(); ++i) rename(renames[i].first, passing_name(static_cast<int64_t>(i)));
  for (size_t i = 0; i < renames.size(); ++i) rename(passing_name(static_cast<int64_t>(i)), renames[i].second);
}

}  // namespace

void Migration::drop_and_rename_fields() {
  std::vector<std::pair<const Object*, Numbers>> relations;
  for (const Object& object : goal_.wanted) {
    const auto former = former_.find(object.key);
    if (former == former_.end() || ledger_.find(object.key) == nullptr) continue;
    if (former->second.fields == object.fields) continue;
    if (object.kind == Kind::Enum) {
      about(object, [&] { rename_labels(target_, former->second, object); });
      continue;
    }
    const std::vector<ActualColumn> columns = target_.columns(former->second.path());
    Numbers& numbers = relations.emplace_back(&object, Numbers{}).second;
    for (const Field& field : former->second.fields) {
      if (const ActualColumn* column = column_named(columns, field.name)) numbers[field.id] = column->number;
    }
  }
  for (const auto& relation : relations) {
    about(*relation.first, [&] { drop_fields(former_.at(relation.first->key), *relation.first); });
  }
  int64_t passed = 0;
  for (int64_t* counter : {&passed, static_cast<int64_t*>(nullptr)}) {
    for (const auto& relation : relations) {
      const Object& object = *relation.first;
      about(object, [&] { rename_columns(target_, former_.at(object.key), object, relation.second, counter); });
    }
  }
}

void Migration::drop_fields(const Object& former, const Object& object) {
  std::vector<const Field*> fields;
  for (const Field& field : former.fields) {
    // A generated column goes before those that it reads.
    if (object.field(field.id) == nullptr)
      fields.insert(field.generation.empty() ? fields.end() : fields.begin(), &field);
  }
  for (const Field* field : fields) {
    const std::string name = quote_name(field->name);
    if (object.kind == Kind::Composite) {
      run_clearing(fmt::format("ALTER TYPE {} DROP ATTRIBUTE IF EXISTS {}", former.path(), name), object.key);
    } else if (object.kind == Kind::Table) {
      run_clearing(fmt::format("ALTER TABLE {}{} DROP COLUMN IF EXISTS {}", object.text.empty() ? "ONLY " : "",
                               former.path(), name),
                   object.key);
      altered_.insert(object.key);
    }
  }
}

void Migration::move(Kind kind, Oid oid, const std::string& schema, const std::string& name) {
  std::optional<ActualName> actual = target_.name_of(kind, oid);
  if (!actual) return;
  const std::string_view word = info(kind).word;
  if (is_constraint(kind)) {
    if (actual->name == name || target_.is_inherited_check(oid)) return;
    free_constraint_name(actual->identity, name);
    return target_.run("ALTER TABLE {} RENAME CONSTRAINT {} TO {}", actual->identity, quote_name(actual->name),
                       quote_name(name));
  }
  // Indexes and owned sequences move with their tables.
  const bool movable = kind != Kind::Schema && kind != Kind::Index && kind != Kind::Identity;
  if (movable && !schema.empty() && actual->schema != schema) {
    target_.ensure_schema(schema);
    target_.run("ALTER {} {} SET SCHEMA {}", word, actual->identity, quote_name(schema));
    actual = target_.name_of(kind, oid);
  }
  if (actual->name != name) target_.run("ALTER {} {} RENAME TO {}", word, actual->identity, quote_name(name));
  if (kind == Kind::Schema) target_.forget_schemas();
}

// An object that is to go, but is still needed, may hold the name of one that is to come.
void Migration::make_way() {
  for (const auto& doomed : doomed_) {
    const Object& old = doomed.first.object;
    if (!has_own_name(old.kind) || old.kind == Kind::Extension || old.kind == Kind::Operator) continue;
    const bool in_the_way = std::any_of(goal_.wanted.begin(), goal_.wanted.end(), [&](const Object& object) {
      return object.name == old.name && object.schema == old.schema && object.arguments == old.arguments &&
             (object.kind == Kind::Schema) == (old.kind == Kind::Schema);
    });
    // A schema that users keep things in serves its successor as well.
    if (in_the_way && old.kind != Kind::Schema) {
      about(old, [&] { move(old.kind, doomed.second, "", fmt::format("fanlog_former_{}", doomed.second)); });
    } else if (in_the_way) {
      successors_.insert(old.name);
    }
  }
  std::erase_if(doomed_, [this](const auto& doomed) {
    return doomed.first.object.kind == Kind::Schema && successors_.contains(doomed.first.object.name);
  });
}

// Else the sink's objects move to a schema of the new name, and the others stay.
bool Migration::may_rename_schema(const Built& built, const Object& schema) {
  const bool name_is_freed = std::any_of(former_.begin(), former_.end(), [&](const auto& entry) {
    return entry.second.kind == Kind::Schema && entry.second.name == schema.name &&
           ledger_.find(entry.first)->created && wanted(entry.first)->name != schema.name &&
           !ledger_.other_claim(entry.second);
  });
  return built.created && !ledger_.other_claim(built.object) && (name_is_freed || target_.locate(schema) == 0);
}

void Migration::rename_all() {
  drop_and_rename_fields();
  std::vector<std::pair<const Object*, Oid>> renames;
  for (const Object& object : goal_.wanted) {
    const Built* built = ledger_.find(object.key);
    if (built == nullptr || !has_own_name(object.kind)) continue;
    if (built->object.name == object.name && built->object.schema == object.schema) continue;
    const Oid oid = target_.locate(built->object);
    if (object.kind == Kind::Schema && !may_rename_schema(*built, object)) {
      if (oid != 0 && built->created && !ledger_.other_claim(built->object)) doomed_.emplace_back(*built, oid);
      ledger_.erase(object.key);
    } else if (oid != 0) {
      renames.emplace_back(&object, oid);
    }
  }
  make_way();
  // An owned sequence may only move with its table.
  std::stable_partition(renames.begin(), renames.end(),
                        [](const auto& entry) { return entry.first->kind != Kind::Sequence; });
  std::set<std::string> destinations;
  for (const auto& entry : renames) destinations.insert(entry.first->path());
  for (const auto& entry : renames) {
    const Object& object = *entry.first;
    const Object& former = former_.at(object.key);
    // On its way, an object has its old name in its new schema.
    const bool may_collide =
        destinations.contains(former.path()) || (former.schema != object.schema && former.name != object.name);
    if (!may_collide || object.kind == Kind::Operator || object.kind == Kind::Extension) continue;
    about(object, [&] { move(object.kind, entry.second, "", passing_name(entry.second)); });
  }
  for (const auto& entry : renames) {
    const Object& object = *entry.first;
    about(object, [&] { move(object.kind, entry.second, object.schema, object.name); });
  }
  note_new_names();
}

void Migration::note_new_names() {
  for (const auto& entry : former_) {
    if (ledger_.find(entry.first) == nullptr) continue;
    Built built = *ledger_.find(entry.first);
    const Object& object = *wanted(entry.first);
    built.object.schema = object.schema;
    built.object.name = object.name;
    built.object.host = object.host;
    built.object.column = object.column;
    if (object.kind == Kind::Attachment) built.object.traits = object.traits;
    if (is_standalone(object.kind)) built.object.arguments = object.arguments;
    ledger_.put(std::move(built));
  }
}

}  // namespace fanlog::ddl
