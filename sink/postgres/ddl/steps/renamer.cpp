#include "sink/postgres/ddl/steps/renamer.h"

#include <algorithm>
#include <utility>

#include "sink/postgres/ddl/steps/names.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {
namespace {

std::string passing_name(int64_t number) { return fmt::format("fanlog_passing_{}", number); }

// The target's number of each field, by the source's id.
using Numbers = std::map<uint64_t, int64_t>;

const ActualColumn* numbered(const std::vector<ActualColumn>& columns, const Numbers& numbers, uint64_t id) {
  const auto number = numbers.find(id);
  for (const ActualColumn& column : columns) {
    if (number != numbers.end() && column.number == number->second) return &column;
  }
  return nullptr;
}

// Renames each column whose name is not yet the wanted one. If `passed` is set, the column gets a temporary name,
// numbered by that counter. Otherwise it gets its final name.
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

void Renamer::rename_all() {
  drop_and_rename_fields();
  std::vector<std::pair<const Object*, Oid>> renames;
  for (const Object& object : diff_.goal().wanted) {
    const Built* built = ledger_.find(object.key);
    if (built == nullptr || !has_own_name(object.kind)) continue;
    if (built->object.name == object.name && built->object.schema == object.schema) continue;
    const Oid oid = target_.locate(built->object);
    if (object.kind == Kind::Schema && !may_rename_schema(*built, object)) {
      if (oid != 0 && built->created && !ledger_.other_claim(built->object)) remover_.doom(*built, oid);
      ledger_.erase(object.key);
    } else if (oid != 0) {
      renames.emplace_back(&object, oid);
    }
  }
  remover_.make_way();
  // An owned sequence may only move with its table.
  std::stable_partition(renames.begin(), renames.end(),
                        [](const auto& entry) { return entry.first->kind != Kind::Sequence; });
  std::set<std::string> destinations;
  for (const auto& entry : renames) destinations.insert(entry.first->path());
  for (const auto& entry : renames) {
    const Object& object = *entry.first;
    const Object& former = diff_.changed().at(object.key);
    // An object gets a temporary name first if another is to take its name, or if both its schema and its name change.
    // In that case it would briefly have its old name in its new schema, where that may be taken.
    const bool may_collide =
        destinations.contains(former.path()) || (former.schema != object.schema && former.name != object.name);
    if (!may_collide || object.kind == Kind::Operator || object.kind == Kind::Extension) continue;
    warnings_.about(object, [&] { move_object(target_, object.kind, entry.second, "", passing_name(entry.second)); });
  }
  for (const auto& entry : renames) {
    const Object& object = *entry.first;
    warnings_.about(object, [&] { move_object(target_, object.kind, entry.second, object.schema, object.name); });
  }
  note_new_names();
}

void Renamer::drop_and_rename_fields() {
  std::vector<std::pair<const Object*, Numbers>> relations;
  for (const Object& object : diff_.goal().wanted) {
    const auto former = diff_.changed().find(object.key);
    if (former == diff_.changed().end() || ledger_.find(object.key) == nullptr) continue;
    if (former->second.fields == object.fields) continue;
    if (object.kind == Kind::Enum) {
      warnings_.about(object, [&] { rename_labels(target_, former->second, object); });
      continue;
    }
    const std::vector<ActualColumn> columns = target_.columns(former->second.path());
    Numbers& numbers = relations.emplace_back(&object, Numbers{}).second;
    for (const Field& field : former->second.fields) {
      if (const ActualColumn* column = column_named(columns, field.name)) numbers[field.id] = column->number;
    }
  }
  for (const auto& relation : relations) {
    warnings_.about(*relation.first, [&] { drop_fields(diff_.changed().at(relation.first->key), *relation.first); });
  }
  int64_t passed = 0;
  for (int64_t* counter : {&passed, static_cast<int64_t*>(nullptr)}) {
    for (const auto& relation : relations) {
      const Object& object = *relation.first;
      warnings_.about(
          object, [&] { rename_columns(target_, diff_.changed().at(object.key), object, relation.second, counter); });
    }
  }
}

void Renamer::drop_fields(const Object& former, const Object& object) {
  std::vector<const Field*> fields;
  for (const Field& field : former.fields) {
    // A generated column goes before those that it reads.
    if (object.field(field.id) == nullptr)
      fields.insert(field.generation.empty() ? fields.end() : fields.begin(), &field);
  }
  for (const Field* field : fields) {
    const std::string name = quote_name(field->name);
    if (object.kind == Kind::Composite) {
      remover_.run_clearing(fmt::format("ALTER TYPE {} DROP ATTRIBUTE IF EXISTS {}", former.path(), name), object.key);
    } else if (object.kind == Kind::Table) {
      remover_.run_clearing(fmt::format("ALTER TABLE {}{} DROP COLUMN IF EXISTS {}", object.text.empty() ? "ONLY " : "",
                                        former.path(), name),
                            object.key);
      effects_.altered_tables.insert(object.key);
    }
  }
}

// If a schema may not be renamed, the sink's objects move to a schema of the new name, and the others stay.
bool Renamer::may_rename_schema(const Built& built, const Object& schema) {
  const bool name_is_freed = std::any_of(diff_.changed().begin(), diff_.changed().end(), [&](const auto& entry) {
    return entry.second.kind == Kind::Schema && entry.second.name == schema.name &&
           ledger_.find(entry.first)->created && diff_.wanted(entry.first)->name != schema.name &&
           !ledger_.other_claim(entry.second);
  });
  return built.created && !ledger_.other_claim(built.object) && (name_is_freed || target_.locate(schema) == 0);
}

void Renamer::note_new_names() {
  for (const auto& entry : diff_.changed()) {
    if (ledger_.find(entry.first) == nullptr) continue;
    Built built = *ledger_.find(entry.first);
    const Object& object = *diff_.wanted(entry.first);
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
