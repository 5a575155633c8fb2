// A REPLACE deletes the rows in its way without running their triggers, unless the application has turned
// `recursive_triggers` on. So a trigger before each insert and update copies the rows that may be in the way into a
// scratch table, and the one after it puts those into the outbox that are then gone.
#include "sink/sqlite/writes/triggers.h"

#include <vector>

#include "sink/sqlite/declarations.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

constexpr const char* kBoundaryView = "_fanlog_boundary";
// SQLite's clock has milliseconds.
constexpr const char* kMicrosecondsNow = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000";

// Returns the format for each column, in which {0} is the column's name and {1} the outbox's column for it.
std::string for_columns(const Layout& layout, const std::vector<ColumnId>& ids, const std::string& format,
                        std::string_view separator) {
  std::vector<std::string> parts;
  for (const ColumnId id : ids) {
    const StoredColumn* column = layout.column(id);
    const std::string value = fmt::format("v{}", column - layout.columns.data() + 1);
    parts.push_back(fmt::format(fmt::runtime(format), quote_name(column->name), value));
  }
  return join(parts, separator);
}

// Returns the condition for the rows that may collide with NEW in a unique index.
std::string collision_in(const UniqueIndex& index, const std::vector<std::string>& columns) {
  std::vector<std::string> tests;
  for (const std::string& term : index.terms) {
    std::vector<std::string> inputs{"0 AS _fanlog_row"};
    for (const std::string& column : columns) {
      // A trigger that named every column would keep users from dropping their own.
      const bool may_be_used = dialect().fold(term).find(dialect().fold(column)) != std::string::npos ||
                               column.find_first_of("\"`'") != std::string::npos;
      if (may_be_used) inputs.push_back(fmt::format("NEW.{0} AS {0}", quote_name(column)));
    }
    tests.push_back(fmt::format("({0}) = (SELECT {0} FROM (SELECT {1}))", term, join(inputs, ", ")));
  }
  if (!index.condition.empty()) tests.push_back('(' + index.condition + ')');
  return join(tests, " AND ");
}

}  // namespace

WriteTriggers::WriteTriggers(Database& database, const sql::Ledger& ledger, const Outbox& outbox)
    : database_(database), ledger_(ledger), outbox_(outbox) {}

std::string WriteTriggers::name_of(std::string_view event, TableId table) const {
  return sql::own_name(ledger_.sink(), event, table);
}

void WriteTriggers::add_capture(TableId table, const Layout& layout, Statements& wanted) {
  const std::string target = quote_name(layout.name);
  const std::string& scratch = outbox_.scratch();
  const auto all = [&](const std::string& format) { return for_columns(layout, layout.ids(), format, ", "); };
  const auto key = [&](const std::string& format) { return for_columns(layout, layout.key, format, " AND "); };
  const std::string in_scratch = fmt::format("FROM {} WHERE table_id = {}", scratch, static_cast<int64_t>(table));
  const auto record = [&](const std::string& image, const std::string& values) {
    return fmt::format("INSERT INTO {} (time, nonce, image, table_id, {}) SELECT {}, random(), {}, {}, {}; ",
                       outbox_.name(), all("{1}"), kMicrosecondsNow, image, static_cast<int64_t>(table), values);
  };
  const auto number = [](Image image) { return std::to_string(static_cast<int>(image)); };

  std::vector<std::string> collisions{key("{0} = NEW.{0}")};
  const std::vector<std::string> columns =
      database_.texts(fmt::format("SELECT name FROM pragma_table_xinfo({})", quote_text(layout.name)));
  for (const UniqueIndex& index : unique_indexes(database_, layout.name)) {
    collisions.push_back(collision_in(index, columns));
  }
  const auto note_collisions = [&](const std::string& condition) {
    std::string body = fmt::format("DELETE {}; ", in_scratch);
    for (const std::string& collision : collisions) {
      body += fmt::format("INSERT INTO {} (table_id, {}) SELECT {}, {} FROM {} AS stored WHERE {}{}", scratch,
                          all("{1}"), static_cast<int64_t>(table), all("{0}"), target, collision, condition);
      body += &collision == &collisions.front()
                  ? "; "
                  : fmt::format(" AND NOT EXISTS (SELECT 1 {} AND {}); ", in_scratch, key("{1} IS stored.{0}"));
    }
    return body;
  };
  const std::string record_replaced =
      record(number(Image::Replaced),
             fmt::format("{} {} AND ({} OR NOT EXISTS (SELECT 1 FROM {} WHERE {}))", all("{1}"), in_scratch,
                         key("{1} IS NEW.{0}"), target, key("{0} IS " + scratch + ".{1}"))) +
      fmt::format("DELETE {}; ", in_scratch);
  const std::string old_in_scratch = fmt::format("{} AND {}", in_scratch, key("{1} IS OLD.{0}"));

  const auto add = [&](std::string_view name, std::string_view event, const std::string& body) {
    wanted[name_of(name, table)] =
        fmt::format("CREATE TRIGGER {} {} ON {} BEGIN {}END", name_of(name, table), event, target, body);
  };
  add("before_insert", "BEFORE INSERT", note_collisions(""));
  add("before_update", "BEFORE UPDATE", note_collisions(fmt::format(" AND NOT ({})", key("{0} IS OLD.{0}"))));
  add("insert", "AFTER INSERT", record_replaced + record(number(Image::Inserted), all("NEW.{0}")));
  add("update", "AFTER UPDATE",
      record_replaced + record(number(Image::BeforeUpdate), all("OLD.{0}")) +
          record(number(Image::AfterUpdate), all("NEW.{0}")));
  add("delete", "AFTER DELETE",
      record(fmt::format("CASE WHEN EXISTS (SELECT 1 {}) THEN {} ELSE {} END", old_in_scratch, number(Image::Replaced),
                         number(Image::Deleted)),
             all("OLD.{0}")) +
          fmt::format("DELETE {}; ", old_in_scratch));
}

void WriteTriggers::add_refusal(TableId table, const Layout& layout, const std::string& message,
                                Statements& wanted) const {
  for (const char* event : {"insert", "update", "delete"}) {
    const std::string name = name_of(event, table);
    wanted[name] = fmt::format("CREATE TRIGGER {} BEFORE {} ON {} BEGIN SELECT RAISE(ABORT, {}); END", name, event,
                               quote_name(layout.name), quote_text(message));
  }
}

void WriteTriggers::add_boundary(Statements& wanted) const {
  database_.execute(fmt::format("CREATE VIEW IF NOT EXISTS {} AS SELECT NULL AS mark WHERE 0", kBoundaryView));
  const std::string name = name_of("boundary", 0);
  wanted[name] = fmt::format("CREATE TRIGGER {} INSTEAD OF INSERT ON {} BEGIN INSERT INTO {} (image) VALUES ({}); END",
                             name, kBoundaryView, outbox_.name(), static_cast<int>(Image::Boundary));
}

void WriteTriggers::follow(const Duties& duties) {
  Statements wanted;
  bool captures = false;
  for (const auto& [table, duty] : duties) {
    const Layout& layout = ledger_.writable(table).live;
    duty.refusal.empty() ? add_capture(table, layout, wanted) : add_refusal(table, layout, duty.refusal, wanted);
    captures |= duty.refusal.empty();
  }
  if (captures) add_boundary(wanted);

  // The newest trigger runs first, and the sink's must see a change before a user's makes further ones.
  Statement present(database_, R"(
    SELECT name, sql, EXISTS (SELECT 1 FROM sqlite_schema AS newer
                              WHERE newer.rowid > own.rowid AND type = 'trigger' AND name NOT GLOB '_fanlog_*'
                                AND tbl_name = own.tbl_name COLLATE NOCASE)
    FROM sqlite_schema AS own WHERE type = 'trigger' AND name GLOB ?)");
  std::string pattern = name_of("*", 0);
  pattern.back() = '*';
  std::vector<std::string> stale;
  for (present.bind_text(1, pattern); present.next();) {
    const auto found = wanted.find(present.text(0));
    if (found != wanted.end() && found->second == present.text(1) && present.integer(2) == 0) {
      wanted.erase(found);
    } else {
      stale.push_back(present.text(0));
    }
  }
  for (const std::string& name : stale) database_.execute("DROP TRIGGER " + quote_name(name));
  for (const auto& [name, statement] : wanted) database_.execute(statement);
  if (database_.integer(
          fmt::format("SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '{}'", kBoundaryView)) == 0) {
    database_.execute(fmt::format("DROP VIEW IF EXISTS {}", kBoundaryView));
  }
}

}  // namespace fanlog::sqlite
