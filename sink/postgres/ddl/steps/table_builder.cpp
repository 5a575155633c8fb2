#include "sink/postgres/ddl/steps/table_builder.h"

#include <algorithm>
#include <utility>

#include "sink/postgres/ddl/steps/storage_options.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog::ddl {

void TableBuilder::build(const Object& table) {
  const Built* known = ledger_.find(table.key);
  const auto changed = diff_.changed().find(table.key);
  if (known != nullptr && changed == diff_.changed().end() && !known->released &&
      !diff_.goal().load_changed.contains(table.key) && known->unfinished == loads_.is_stale(table.key)) {
    return;
  }
  Built built = known != nullptr ? *known : (target_.locate(table) == 0 ? create(table) : take_over(table));
  const Object former = known != nullptr && changed != diff_.changed().end() ? changed->second : built.object;
  built.object = table;
  built.released = false;
  // The entry is stored before the columns are altered, because the table's parts are looked up through it.
  ledger_.put(built);
  if (known != nullptr || !built.created) columns_.alter(former, table);
  set_options(target_, known == nullptr ? Object{} : former, table);
  built.unfinished = loads_.is_stale(table.key);
  built.bare = built.bare && built.unfinished;
  ledger_.put(std::move(built));
  effects_.remade.insert(table.key);
}

Built TableBuilder::create(const Object& table) {
  const bool bare = loads_.is_stale(table.key);
  std::vector<std::string> columns;
  for (const Field& field : table.fields) {
    columns.push_back(column_text(target_, field) + (field.not_null && (field.essential || !bare) ? " NOT NULL" : ""));
  }
  target_.ensure_schema(table.schema);
  const std::string& key =
      table.has("plain_key") && !warnings_.missing_need(table).empty() ? table.trait("plain_key") : table.text;
  target_.run("CREATE TABLE {} ({}){}", table.path(), join(columns, ", "), key.empty() ? "" : " PARTITION BY " + key);
  return {.object = table, .created = true, .bare = bare};
}

// The entry that this returns has the columns whose types are right already.
Built TableBuilder::take_over(const Object& table) {
  const std::string name = table.schema + '.' + table.name;
  if (const auto claim = ledger_.other_claim(table)) {
    throw Error(Remedy("If this database is only a copy of that sink's, run `DROP SCHEMA fanlog CASCADE` in the copy, "
                       "then `fanlog adopt {}`. Else give one of the two another name with `rename` or "
                       "`rename_schemas`, or run `fanlog teardown {}`",
                       sink_, claim->sink),
                "the sink {} already writes the table {} on this target", claim->sink, name);
  }
  if (!target_.holds("relkind::text = $2 from pg_class where oid = to_regclass($1)",
                     {table.path(), table.text.empty() ? "r" : "p"})) {
    throw Error(Remedy("Drop or rename it there"), "{} exists on the target, but is not a {} table as on the source",
                name, table.text.empty() ? "plain" : "partitioned");
  }
  const bool holds_rows = target_.holds(fmt::format("exists (select from only {})", table.path()));
  if (holds_rows) {
    if (!diff_.goal().may_overwrite) {
      throw Error(Remedy("`fanlog adopt {0}` keeps and repairs them, and `fanlog reload {0}` replaces them", sink_),
                  "the table {} already holds rows on the target", name);
    }
    // With nothing loading, the rows are adopted as they are.
    if (!diff_.goal().loading.empty()) loads_.mark_stale(table.key);
  }
  Built built{.object = table, .created = false};
  const std::vector<ActualColumn> columns = target_.columns(table.path());
  for (Field& field : built.object.fields) {
    const ActualColumn* column = column_named(columns, field.name);
    if (column != nullptr && same_spelling(column->type, field.type) && column->generated != field.generation.empty()) {
      continue;
    }
    if (!diff_.goal().may_overwrite) {
      throw Error(Remedy("Drop the table there, or run `fanlog reload {}` to have it altered", sink_),
                  "the table {} exists on the target without the column {} {}", name, field.name, field.type);
    }
    field.type_id.clear();
    if (holds_rows) loads_.mark_stale(table.key);
  }
  for (const ActualColumn& column : columns) {
    const bool is_extra = std::none_of(table.fields.begin(), table.fields.end(),
                                       [&](const Field& field) { return field.name == column.name; });
    if (diff_.goal().may_overwrite && is_extra && column.not_null && !column.has_default && !column.identity) {
      target_.run("ALTER TABLE {} ALTER {} DROP NOT NULL", table.path(), quote_name(column.name));
    }
  }
  return built;
}

}  // namespace fanlog::ddl
