#include "sink/postgres/write/ordered_writer.h"

#include <utility>

#include "sink/postgres/conflicts/whole_rows.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "sink/sql/write/conflict.h"
#include "sink/target/net_changes.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr size_t kScriptBytes = size_t{64} << 10U;
// The server copies a literal several times, and refuses one of 512 MiB.
constexpr size_t kLargeChangeBytes = size_t{1} << 20U;

using sql::Conflict;

// A statement returns rows only if it meets a conflict. Each has the conflict's letter, and may have a lost row.
std::string note(Conflict conflict, std::string_view when) {
  return fmt::format("select '{}', null where {}", static_cast<char>(conflict), when);
}

// Gives the rows that are about to be written over. The lock makes them the very versions that the write replaces.
std::string met_step(const Layout& layout, const std::string& where) {
  return fmt::format("met as materialized (select {} as lost from only {} as t where {} for no key update)", kWholeRow,
                     layout.table, where);
}

// A write with this condition comes after all of that step, which would not find the rows that the write has changed.
constexpr const char* kAfterMet = " and (select count(*) from met) > 0";

// Hands out a statement's parameters in the order in which its arguments are written.
class Signature {
 public:
  Signature(const Layout& layout, bool is_large) : layout_(layout), is_large_(is_large) {}

  std::string add(const std::string& type) {
    types_.push_back(type);
    return fmt::format("${}::{}", types_.size(), type);
  }

  Values add(const std::vector<size_t>& cells) {
    Values values(layout_.cells.size());
    for (const size_t cell : cells) {
      values[cell] = add(layout_.cells[cell].type);
      if (is_large_) values[cell] = large_placeholder(layout_.cells[cell], types_.size());
    }
    return values;
  }

  const std::vector<std::string>& types() const { return types_; }

 private:
  const Layout& layout_;
  bool is_large_;
  std::vector<std::string> types_;
};

std::string insert_row(const Layout& layout, const Values& values) {
  return fmt::format("{} select {}", insert_into(layout.table, column_names(layout)), join(values, ", "));
}

// Writes the row of its key if `write_if` holds. If that writes none, a row without a mask is inserted if `add_if`
// does.
std::string put_steps(const Layout& layout, Write write, const std::string& write_if, const std::string& add_if) {
  write.where = has_key(layout, write.values) + write_if;
  std::string steps = write_step(layout, "written", write);
  if (!write.mask.empty()) return steps;
  return fmt::format("{}, added as ({} where not exists (table written){})", steps, insert_row(layout, write.values),
                     add_if);
}

std::string insert_sql(const Layout& layout, Signature& signature) {
  const Write write{.values = signature.add(layout.all())};
  return fmt::format("with {}, {} select '{}', lost from met", met_step(layout, has_key(layout, write.values)),
                     put_steps(layout, write, kAfterMet, ""), static_cast<char>(Conflict::InsertOverARow));
}

std::string update_sql(const Layout& layout, Signature& signature, bool masked) {
  Write write{.values = signature.add(layout.all())};
  if (masked) write.mask = signature.add("bytea");
  return fmt::format("with {} {}", put_steps(layout, write, "", ""),
                     note(masked ? Conflict::RowNotRestored : Conflict::UpdateOfNoRow, "not exists (table written)"));
}

std::string move_sql(const Layout& layout, Signature& signature, bool masked) {
  Write write{.values = signature.add(layout.all())};
  if (masked) write.mask = signature.add("bytea");
  Write move = write;
  move.where = has_key(layout, signature.add(layout.key));
  move.moves = true;
  const std::string not_moved = "not exists (table moved)";
  return fmt::format(
      "with {}, {}, {} select '{}', lost from met union all {}", write_step(layout, "moved", move),
      met_step(layout, has_key(layout, write.values) + " and " + not_moved),
      put_steps(layout, write, kAfterMet, " and " + not_moved), static_cast<char>(Conflict::UpdateOfNoRow),
      note(masked ? Conflict::RowNotRestored : Conflict::UpdateOfNoRow, not_moved + " and not exists (table met)"));
}

// Removes another row that has the key to which a row is about to move.
std::string make_room_sql(const Layout& layout, Signature& signature) {
  const std::string has_old_key = has_key(layout, signature.add(layout.key));
  const std::string has_new_key = has_key(layout, signature.add(layout.key));
  return fmt::format(
      "delete from only {0} as t where {1} and not ({2}) and exists (select from only {0} as t where {2}) "
      "returning '{3}', {4}",
      layout.table, has_new_key, has_old_key, static_cast<char>(Conflict::InsertOverARow), kWholeRow);
}

std::string delete_sql(const Layout& layout, Signature& signature) {
  return fmt::format("with gone as (delete from only {} as t where {} returning 1) {}", layout.table,
                     has_key(layout, signature.add(layout.key)),
                     note(Conflict::DeleteOfNoRow, "not exists (table gone)"));
}

}  // namespace

void OrderedWriter::add(std::span<const Change> changes) {
  for (const Change& change : changes) {
    add(change);
    if (script_.size() >= kScriptBytes) send();
  }
}

Drift OrderedWriter::finish() {
  send();
  return std::exchange(drift_, {});
}

void OrderedWriter::add(const Change& change) {
  FANLOG_ASSERT(change.operation == Operation::Insert ||
                (change.operation != Operation::Truncate && !layout_.key.empty()));
  row_ = change.after;
  unpack(change.before, before_);
  unpack(change.after, after_);
  is_large_ = change.before.size() + change.after.size() >= kLargeChangeBytes;
  const bool masked = has_unchanged_cell(change.after);
  if (change.operation == Operation::Delete) {
    start(Step::Delete);
    append_key(before_);
  } else if (changes_key(change, layout_.key)) {
    start(Step::MakeRoom);
    append_key(before_);
    append_key(after_);
    end_statement();
    start(masked ? Step::MovePatch : Step::Move);
    append_row(masked);
    append_key(before_);
  } else if (change.operation == Operation::Update) {
    start(masked ? Step::Patch : Step::Update);
    append_row(masked);
  } else {
    FANLOG_ASSERT(!masked);
    start(Step::Insert);
    append_row(false);
  }
  end_statement();
}

void OrderedWriter::start(Step step) {
  step_ = step;
  std::vector<std::string> types;
  if (is_large_) {
    large_statement_ = sql_of(step, types);
    return;
  }
  std::string& name = statements_[static_cast<size_t>(step)];
  if (name.empty()) {
    const std::string sql = sql_of(step, types);
    name = session_.prepare(types, sql);
  }
  script_ += "execute ";
  script_ += name;
  script_ += '(';
}

void OrderedWriter::append(Cell cell, const Layout::Field* field) {
  if (is_large_) {
    parameters_.push_back(field != nullptr ? large_parameter(*field, cell) : Parameter(std::string(cell.bytes)));
    return;
  }
  append_literal(script_, cell);
  script_ += ',';
}

void OrderedWriter::append_key(const std::vector<Cell>& cells) {
  FANLOG_ASSERT(cells.size() == layout_.cells.size());
  for (const size_t cell : layout_.key) append(cells[cell], &layout_.cells[cell]);
}

void OrderedWriter::append_row(bool masked) {
  FANLOG_ASSERT(after_.size() == layout_.cells.size());
  for (size_t cell = 0; cell < after_.size(); ++cell) append(after_[cell], &layout_.cells[cell]);
  if (!masked) return;
  std::string mask;
  append_mask(mask, after_);
  append(Cell::value(mask), nullptr);
}

void OrderedWriter::end_statement() {
  if (is_large_) {
    send();
    session_.plan(Planner::ByIndex);
    WholeRowParser parser(session_, layout_);
    take_result({step_, row_}, session_.connection().execute_prepared(large_statement_, std::exchange(parameters_, {})),
                parser);
    return;
  }
  unsent_.push_back({step_, row_});
  // This replaces the last comma, or else the parenthesis of a statement without arguments.
  script_.back() = script_.back() == ',' ? ')' : ' ';
  script_ += ';';
}

void OrderedWriter::send() {
  if (script_.empty()) return;
  session_.plan(Planner::ByIndex);
  const std::vector<Result> results = session_.execute_each(std::exchange(script_, {}));
  FANLOG_ASSERT(results.size() >= unsent_.size());
  const std::span<const Result> own = std::span(results).last(unsent_.size());
  WholeRowParser parser(session_, layout_);
  for (size_t i = 0; i < own.size(); ++i) take_result(unsent_[i], own[i], parser);
  unsent_.clear();
}

void OrderedWriter::take_result(const Statement& statement, const Result& result, WholeRowParser& parser) {
  enum { kLetter, kLost };
  if (result.rows() == 0) return;
  sql::count(drift_, static_cast<Conflict>(result.text(0, kLetter).at(0)));
  if (result.is_null(0, kLost) || !lost_.is_wanted()) return;
  for (int row = 0; row < result.rows(); ++row) {
    const sql::NamedRow whole = parser.parse(result.text(row, kLost));
    if (statement.step == Step::MakeRoom) {
      lost_.add_deleted(sql::Loss::KeyChange, whole, statement.row);
    } else {
      lost_.add_overwritten(statement.step == Step::Insert ? sql::Loss::Insert : sql::Loss::KeyChange, whole,
                            statement.row);
    }
  }
}

std::string OrderedWriter::sql_of(Step step, std::vector<std::string>& parameter_types) const {
  Signature signature(layout_, is_large_);
  std::string sql;
  if (layout_.key.empty()) {
    sql = insert_row(layout_, signature.add(layout_.all()));
  } else if (step == Step::Insert) {
    sql = insert_sql(layout_, signature);
  } else if (step == Step::Update || step == Step::Patch) {
    sql = update_sql(layout_, signature, step == Step::Patch);
  } else if (step == Step::Delete) {
    sql = delete_sql(layout_, signature);
  } else if (step == Step::MakeRoom) {
    sql = make_room_sql(layout_, signature);
  } else {
    sql = move_sql(layout_, signature, step == Step::MovePatch);
  }
  parameter_types = signature.types();
  return sql;
}

}  // namespace fanlog::pg
