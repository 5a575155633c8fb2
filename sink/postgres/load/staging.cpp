#include "sink/postgres/load/staging.h"

#include <cstdlib>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/short_hash.h"
#include "sink/postgres/write/clauses.h"
#include "sink/target/stored_form.h"
#include "support/bytes.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

std::string staged_column(size_t cell) { return fmt::format("c{}", cell); }

Values staged_values(const Layout& layout) {
  Values values;
  for (const size_t cell : layout.all()) values.push_back("s." + staged_column(cell));
  return values;
}

// Rows whose key stays keep their values in the columns that users added.
void replace_keeping_extras(Session& session, const Layout& layout, const std::string& staged) {
  const Values values = staged_values(layout);
  const std::string old_key = stored_image(layout, layout.key);
  const std::string new_key = image_of(layout, layout.key, values);
  std::vector<std::string> columns = column_names(layout);
  std::string returned;
  std::string kept;
  for (const std::string& extra : layout.extras) {
    returned += fmt::format(", t.{} as x{}", extra, columns.size());
    kept += fmt::format(", gone.x{}", columns.size());
    columns.push_back(extra);
  }
  // The ORDER BY below consumes all deleted rows before it yields one, so every old row is gone before the first
  // insert.
  session.plan(Planner::ByScan);
  session.execute(fmt::format(
      R"(with deleted as (delete from only {0} as t returning {1} as image{2})
         {3} select {4}{5} from {6} as s
         join (select distinct on (image) * from deleted order by image) as gone on gone.image = {7};
         {8} select {4} from {6} as s where not exists (select from only {0} as t where {1} = {7}))",
      layout.table, old_key, returned, insert_into(layout.table, columns), join(values, ", "), kept, staged, new_key,
      insert_into(layout.table, column_names(layout))));
}

}  // namespace

Destination destination_of(const TableView& view) {
  Destination destination{.table = ddl::quoted_name(view), .key = view.key};
  for (const TableView::Kept& cell : view.cells) {
    destination.columns.push_back(cell.name);
    // A type with a schema may be a domain, whose base type a masked column has on the target.
    const std::string type = ddl::declared_type(*view.definition, *cell.column);
    destination.source_types.push_back(cell.mask && type.find('.') != std::string::npos ? "" : type);
  }
  return destination;
}

Staging::Staging(Connection& connection, const std::string& sink) : prefix_("load1_" + short_hash(sink) + "_") {
  const Result found = connection.execute(
      "select relname from pg_class where relnamespace = 'fanlog'::regnamespace and relkind = 'r' and "
      "starts_with(relname, $1)",
      {prefix_});
  for (int row = 0; row < found.rows(); ++row) {
    const std::string name = found.string(row);
    names_[TableId(std::strtoull(name.c_str() + prefix_.size(), nullptr, 10))] = name;
  }
}

std::optional<Destination> Staging::find(const TableView& view) const {
  const auto found = names_.find(view.id());
  if (found == names_.end()) return std::nullopt;
  Destination destination{.table = quote_name("fanlog", found->second), .key = view.key};
  for (size_t cell = 0; cell < view.cells.size(); ++cell) destination.columns.push_back(staged_column(cell));
  return destination;
}

void Staging::create(Session& session, const TableView& view) {
  drop(session.connection(), view.id());
  const Layout layout = read_layout(session, destination_of(view));
  std::vector<std::string> columns;
  for (const size_t cell : layout.all()) columns.push_back(staged_column(cell) + " " + layout.cells[cell].type);
  const std::string name = name_for(view);
  // Without a replica identity, the staging table would refuse updates in a database that publishes all of its tables.
  session.execute(fmt::format("create table {0} ({1}); alter table {0} replica identity full",
                              quote_name("fanlog", name), join(columns, ", ")));
  names_[view.id()] = name;
}

void Staging::index(Session& session, const TableView& view) const {
  if (view.key.empty()) return;
  std::vector<std::string> columns;
  columns.reserve(view.key.size());
  for (const size_t cell : view.key) columns.push_back(staged_column(cell));
  const std::string& name = names_.at(view.id());
  session.execute(fmt::format("create unique index if not exists {} on {} ({})", quote_name(name + "_key"),
                              quote_name("fanlog", name), join(columns, ", ")));
}

// The old rows go by DELETE, because TRUNCATE would block readers and show older snapshots an empty table.
void Staging::move_in(Session& session, const TableView& view) {
  const Layout layout = read_layout(session, destination_of(view));
  const std::string staged = quote_name("fanlog", names_.at(view.id()));
  if (!layout.extras.empty() && !layout.key.empty()) {
    replace_keeping_extras(session, layout, staged);
  } else {
    session.plan(Planner::Free);
    session.execute(fmt::format("delete from only {}; {} select * from {}", layout.table,
                                insert_into(layout.table, column_names(layout)), staged));
  }
  drop(session.connection(), view.id());
}

void Staging::drop(Connection& connection, TableId table) {
  const auto found = names_.find(table);
  if (found == names_.end()) return;
  connection.execute("drop table " + quote_name("fanlog", found->second));
  names_.erase(found);
}

std::set<TableId> Staging::drop_stale(Connection& connection, const Shape& shape) {
  std::set<TableId> void_loads;
  for (const auto& [table, name] : std::map(names_)) {
    const auto kept = shape.tables.find(table);
    if (kept != shape.tables.end() && name_for(*kept->second) == name) continue;
    if (kept != shape.tables.end()) void_loads.insert(table);
    drop(connection, table);
  }
  return void_loads;
}

// The name changes with the stored form of any cell. Every release must work out the same one, or a load that an
// upgrade interrupts would start again.
std::string Staging::name_for(const TableView& view) const {
  std::string form;
  for (const StoredForm<SourceType>& cell : source_forms(view)) {
    put_varint(form, cell.column);
    put_sized(form, cell.stored_as.name);
    put_sized(form, cell.text_form);
  }
  for (const size_t cell : view.key) put_varint(form, cell);
  return fmt::format("{}{}_{}", prefix_, view.id(), short_hash(form));
}

}  // namespace fanlog::pg
