#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "sink/mysql/ddl/column_types.h"
#include "sink/mysql/ddl/journal.h"
#include "sink/mysql/ddl/stored_table.h"
#include "sink/sql/ddl/reshaper.h"

namespace fanlog::mysql_sink {

// Takes tables through their lives, by way of the journal. Until a transaction commits, the server's tables therefore
// lag behind the ledger, and this class knows how.
//
// A new table is made at once, on the side session and under a working name, so that the server's objections come
// before the commit. Only its renaming waits. A table that is loading is not altered at all, but replaced by its load.
class TableChanger final : public sql::StepRunner {
 public:
  // Where a table's rows go.
  struct Destination {
    std::string name;
    const TableSpec* table = nullptr;
    bool is_staging = false;
    // The table has yet to get that form, so the rows have to follow its DDL through the journal.
    bool is_deferred = false;
  };

  // The arguments must outlive this object.
  TableChanger(Session& session, BuiltTables& tables, Journal& journal);

  const sql::Dialect& dialect() const override;
  const std::string& place() const override { return session_.place(); }
  std::map<std::string, std::string> find_objects(const std::vector<std::string>& names) override;
  bool run(const sql::Step& step, const TableView* view, const ShapeContext& context) override;

  void begin_load(const TableView& view);
  // A load's rows may be older than a NOT NULL. This lifts those that the changes break.
  void allow_nulls_of(const TableView& view, std::span<const Change> changes);
  void finish_load(const TableView& view);

  Destination destination_of(TableId id) const;
  // Call it when the journal has run.
  void forget_lag();

 private:
  // What holds a name once the journal has run, and what that is called until then. Both are empty if nothing does.
  struct Holder {
    std::string kind;
    std::string present_name;
  };

  std::string present_name(const std::string& name) const;
  const TableSpec& present_spec(TableId id) const;
  void add_steps(TableId id, const std::vector<JournalStep>& steps);

  void create(const TableView& view);
  bool adopt(const TableView& view, const ShapeContext& context);
  bool follow(const TableView& view, bool is_loading);
  bool try_alter(const TableView& view, BuiltTable& table, const TableSpec& wanted);
  void rename(TableId id, const std::string& name);
  void release(TableId id);
  void drop(TableId id);
  void create_view(const TableView& view, const std::string& query);

  std::vector<JournalStep> plan_carrying(TableId id, const BuiltTable& table,
                                         const std::vector<std::string>& added) const;
  bool has_foreign_keys(const std::string& name);

  Session& session_;
  BuiltTables& tables_;
  Journal& journal_;
  Flavour flavour_;
  // These are by the folded name.
  std::map<std::string, Holder> holders_;
  // The tables whose columns, indexes or rows the journal will change, as they are until then.
  std::map<TableId, TableSpec> lagging_;
  // The tables at either end of a foreign key. They are read once a transaction.
  std::optional<std::set<std::string>> linked_;
};

Flavour flavour_of(Session& session);

// Throws an Error unless the sink may take over the table that has the view's name, and returns whether it holds rows.
bool require_adoptable(Session& session, const std::string& name, const TableSpec& wanted, const ShapeContext& context,
                       const std::string& sink);

}  // namespace fanlog::mysql_sink
