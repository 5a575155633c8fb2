// A REPLACE deletes the rows in its way without running their triggers, unless the application has turned
// `recursive_triggers` on. So a trigger before each insert and update copies the rows that may be in the way into a
// scratch table, and the one after it puts those into the outbox that are then gone.
//
// A unique index that is newer than the triggers may put other rows in the way. While the table has one, they count its
// rows before and after, and fail a statement by which some have gone unseen.
#include "sink/sqlite/writes/capture_triggers.h"

#include <fmt/format.h>

#include "sink/sqlite/declarations.h"
#include "support/text/text.h"

namespace fanlog::sqlite {
namespace {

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

int number(Image image) { return static_cast<int>(image); }

// A user's trigger may update a row in the midst of an insert, so each of the two has its own rows in the scratch
// table. Their `image` is the one that the change will end with, and its negative in the row that has the count.
class CaptureText {
 public:
  CaptureText(Database& database, const Outbox& outbox, TableId table, const Layout& layout,
              const std::string& end_mark)
      : outbox_(outbox),
        id_(static_cast<int64_t>(table)),
        layout_(layout),
        target_(quote_name(layout.name)),
        in_scratch_(fmt::format("FROM {} WHERE table_id = {}", outbox.scratch(), id_)),
        collisions_{key("{0} = NEW.{0}")} {
    const std::vector<std::string> columns =
        database.texts(fmt::format("SELECT name FROM pragma_table_xinfo({})", quote_text(layout.name)));
    for (const UniqueIndex& index : unique_indexes(database, layout.name)) {
      collisions_.push_back(collision_in(index, columns));
    }
    // An application's SQLite may be too old to know the name sqlite_schema.
    const std::string of_indexes = fmt::format(
        "FROM sqlite_master WHERE type = 'index' AND tbl_name = {} COLLATE NOCASE AND sql GLOB 'CREATE UNIQUE*'",
        quote_text(layout.name));
    has_new_index_ = fmt::format(
        "(SELECT name FROM sqlite_master ORDER BY rowid DESC LIMIT 1) <> {} AND EXISTS (SELECT 1 {} AND sql NOT IN "
        "({}))",
        quote_text(end_mark), of_indexes,
        join(database.texts("SELECT quote(sql) " + of_indexes + " ORDER BY sql"), ", "));
  }

  std::string before_insert() const { return prepare(Image::Inserted, ""); }
  std::string before_update() const {
    return prepare(Image::AfterUpdate, fmt::format(" AND NOT ({})", key("{0} IS OLD.{0}")));
  }
  std::string after_insert() const { return conclude(Image::Inserted, ""); }
  std::string after_update() const {
    return conclude(Image::AfterUpdate, record(std::to_string(number(Image::BeforeUpdate)), all("OLD.{0}")));
  }

  // An upsert or an ignored insert leaves its rows in the scratch table, which the time tells from the present ones.
  std::string after_delete() const {
    const std::string noted = fmt::format("{} AND image > 0 AND {}", in_scratch_, key("{1} IS OLD.{0}"));
    return record(fmt::format("CASE WHEN EXISTS (SELECT 1 {} AND time = {}) THEN {} ELSE {} END", noted,
                              kMicrosecondsNow, number(Image::Replaced), number(Image::Deleted)),
                  all("OLD.{0}")) +
           fmt::format("DELETE {}; ", noted);
  }

 private:
  std::string all(const std::string& format) const { return for_columns(layout_, layout_.ids(), format, ", "); }
  std::string key(const std::string& format) const { return for_columns(layout_, layout_.key, format, " AND "); }
  std::string noted_for(Image image) const { return fmt::format("{} AND image = {}", in_scratch_, number(image)); }
  std::string forget(Image image) const {
    return fmt::format("DELETE {} AND abs(image) = {}; ", in_scratch_, number(image));
  }

  std::string record(const std::string& image, const std::string& values) const {
    return fmt::format("INSERT INTO {} (time, nonce, image, table_id, {}) SELECT {}, random(), {}, {}, {}; ",
                       outbox_.name(), all("{1}"), kMicrosecondsNow, image, id_, values);
  }

  std::string prepare(Image image, const std::string& condition) const {
    std::string body = forget(image);
    for (const std::string& collision : collisions_) {
      body +=
          fmt::format("INSERT INTO {} (time, image, table_id, {}) SELECT {}, {}, {}, {} FROM {} AS stored WHERE {}{}",
                      outbox_.scratch(), all("{1}"), kMicrosecondsNow, number(image), id_, all("{0}"), target_,
                      collision, condition);
      body += &collision == &collisions_.front()
                  ? "; "
                  : fmt::format(" AND NOT EXISTS (SELECT 1 {} AND {}); ", noted_for(image), key("{1} IS stored.{0}"));
    }
    // The count goes into `v1`, and the outbox's end into `nonce`.
    return body + fmt::format(
                      "INSERT INTO {} (image, table_id, nonce, v1) SELECT {}, {}, "
                      "(SELECT coalesce(max(seq), 0) FROM {}), (SELECT count(*) FROM {}) WHERE {}; ",
                      outbox_.scratch(), -number(image), id_, outbox_.name(), target_, has_new_index_);
  }

  std::string conclude(Image image, const std::string& record_old_row) const {
    const std::string replaced =
        fmt::format("{} {} AND ({} OR NOT EXISTS (SELECT 1 FROM {} AS stored WHERE {}))", all("{1}"), noted_for(image),
                    key("{1} IS NEW.{0}"), target_, key("stored.{0} IS " + outbox_.scratch() + ".{1}"));
    return record(std::to_string(number(Image::Replaced)), replaced) + record_old_row +
           record(std::to_string(number(image)), all("NEW.{0}")) + check_count(image) + forget(image);
  }

  std::string check_count(Image image) const {
    const std::string refusal = fmt::format(
        "this would replace a row of {} through a unique index that its sink has not seen yet. Try again once the sink "
        "runs, or delete that row first",
        layout_.name);
    const std::string growth =
        fmt::format("SELECT total((image = {}) - (image IN ({}, {}))) FROM {} WHERE seq > {}.nonce AND table_id = {}",
                    number(Image::Inserted), number(Image::Deleted), number(Image::Replaced), outbox_.name(),
                    outbox_.scratch(), id_);
    return fmt::format(
        "SELECT RAISE(ABORT, {}) {} AND CASE WHEN image = {} THEN v1 + ({}) > (SELECT count(*) FROM {}) END; ",
        quote_text(refusal), in_scratch_, -number(image), growth, target_);
  }

  const Outbox& outbox_;
  const int64_t id_;
  const Layout& layout_;
  const std::string target_;
  const std::string in_scratch_;
  // The first is that in the key.
  std::vector<std::string> collisions_;
  std::string has_new_index_;
};

}  // namespace

std::vector<TriggerText> capture_triggers(Database& database, const Outbox& outbox, TableId table, const Layout& layout,
                                          const std::string& end_mark) {
  // SQLite makes a trigger that names a missing column, and then fails every write. This throws a Mismatch instead.
  database.execute(fmt::format("SELECT {} FROM {} LIMIT 0", layout.names(layout.ids()), quote_name(layout.name)));
  const CaptureText text(database, outbox, table, layout, end_mark);
  const auto action = [](const std::string& body) { return "BEGIN " + body + "END"; };
  return {{"before_insert", "BEFORE INSERT", action(text.before_insert())},
          {"before_update", "BEFORE UPDATE", action(text.before_update())},
          {"insert", "AFTER INSERT", action(text.after_insert())},
          {"update", "AFTER UPDATE", action(text.after_update())},
          {"delete", "AFTER DELETE", action(text.after_delete())}};
}

}  // namespace fanlog::sqlite
