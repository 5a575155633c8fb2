#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "sink/sqlite/sqlite_target.h"
#include "tests/harness/sqlite_file.h"
#include "tests/harness/temp_dir.h"
#include "tests/rules/sketch.h"

namespace fanlog::test {

using Texts = std::vector<std::string>;

// A sink's target in a new file, with the catalog that it follows. Each call is one transaction.
struct Rig {
  Rig() { reopen(); }

  void reopen() {
    target.reset();
    target = open_sqlite_target(options);
  }

  template <typename Work>
  void transact(const Work& work) {
    try {
      target->begin();
      work();
      target->commit();
    } catch (...) {
      reopen();
      throw;
    }
  }

  std::set<TableId> reshape(const std::vector<Table>& tables, const ShapeContext& context = {}) {
    define(catalog, tables);
    shape = project(catalog, {}, rules);
    std::set<TableId> needing_load;
    transact([&] { needing_load = target->reshape(shape, context); });
    return needing_load;
  }

  const TableView& view(TableId id) const { return *shape.tables.at(id); }

  Drift change(TableId id, Operation operation, const Texts& before, const Texts& after) {
    const std::string old_row = row_of(before);
    const std::string new_row = row_of(after);
    Drift drift;
    transact([&] { drift = target->apply(view(id), std::vector<Change>{{operation, old_row, new_row}}); });
    return drift;
  }

  void insert(TableId id, const std::vector<Texts>& rows) {
    for (const Texts& row : rows) change(id, Operation::Insert, {}, row);
  }

  void begin_load(TableId id, const std::vector<Texts>& rows) {
    Texts packed;
    packed.reserve(rows.size());
    for (const Texts& row : rows) packed.push_back(row_of(row));
    transact([&] {
      target->begin_load(view(id));
      target->load_rows(view(id), std::vector<Row>(packed.begin(), packed.end()));
      target->end_rows(view(id));
    });
  }

  void finish_load(TableId id) {
    transact([&] { target->finish_load(view(id)); });
  }

  std::string sql(const std::string& statements) const { return file.sql(statements); }
  std::string columns(const std::string& table) const {
    return sql("SELECT group_concat(name) FROM pragma_table_xinfo(" + quote_text(table) + ")");
  }
  std::string objects(const std::string& pattern) const {
    return sql("SELECT group_concat(name) FROM (SELECT name FROM sqlite_schema WHERE name GLOB " + quote_text(pattern) +
               " ORDER BY 1)");
  }

  TempDir folder;
  SqliteFile file{folder.path() / "till.db"};
  TargetOptions options{file.url(), "till"};
  std::unique_ptr<DatabaseTarget> target;
  Catalog catalog;
  Rules rules;
  Shape shape;
};

inline Table notes(TableId id = 1, const std::string& name = "note") {
  return sketch_table(id, name, {{"id", ValueKind::Integer}, {"body", ValueKind::Text}});
}

}  // namespace fanlog::test
