#include "sink/postgres/write/ordered_writer.h"

#include <utility>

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

// Only the last result of a round trip comes back, so a statement that meets a conflict adds its letter to a setting.
std::string note(Conflict conflict, std::string_view when) {
  return fmt::format("select set_config('fanlog.drift', current_setting('fanlog.drift') || '{}', true) where {}",
                     static_cast<char>(conflict), when);
}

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

// Writes the row of its key. If that is missing, a row without a mask is inserted.
std::string put_steps(const Layout& layout, Write write, const std::string& only_if) {
  write.where = has_key(layout, write.values) + only_if;
  std::string steps = write_step(layout, "written", write);
  if (!write.mask.empty()) return steps;
  return fmt::format("{}, added as ({} where not exists (table written){})", steps, insert_row(layout, write.values),
                     only_if);
}

std::string put_sql(const Layout& layout, Signature& signature, bool masked, const std::string& drift) {
  Write write{.values = signature.add(layout.all())};
  if (masked) write.mask = signature.add("bytea");
  return fmt::format("with {} {}", put_steps(layout, write, ""), drift);
}

std::string move_sql(const Layout& layout, Signature& signature, bool masked) {
  Write write{.values = signature.add(layout.all())};
  if (masked) write.mask = signature.add("bytea");
  Write move = write;
  move.where = has_key(layout, signature.add(layout.key));
  move.moves = true;
  const std::string not_moved = "not exists (table moved)";
  const std::string drift = masked ? note(Conflict::UpdateOfNoRow, not_moved + " and exists (table written)") +
                                         " union all " +
                                         note(Conflict::RowNotRestored, not_moved + " and not exists (table written)")
                                   : note(Conflict::UpdateOfNoRow, not_moved);
  return fmt::format("with {}, {} {}", write_step(layout, "moved", move), put_steps(layout, write, " and " + not_moved),
                     drift);
}

// Removes another row that has the key to which a row is about to move.
std::string make_room_sql(const Layout& layout, Signature& signature) {
  const std::string has_old_key = has_key(layout, signature.add(layout.key));
  const std::string has_new_key = has_key(layout, signature.add(layout.key));
  return fmt::format(
      "with gone as (delete from only {0} as t where {1} and not ({2}) and "
      "exists (select from only {0} as t where {2}) returning 1) {3}",
      layout.table, has_new_key, has_old_key, note(Conflict::InsertOverARow, "exists (table gone)"));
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
    session_.connection().execute_prepared(large_statement_, std::exchange(parameters_, {}));
    // An empty statement sees to it that the next round trip is made, and fetches the drift.
    script_ = ";";
    return;
  }
  // This replaces the last comma, or else the parenthesis of a statement without arguments.
  script_.back() = script_.back() == ',' ? ')' : ' ';
  script_ += ';';
}

void OrderedWriter::send() {
  if (script_.empty()) return;
  session_.plan(Planner::ByIndex);
  script_ += "show fanlog.drift";
  const std::string letters = session_.execute(std::exchange(script_, {})).string();
  for (const char letter : letters) sql::count(drift_, static_cast<Conflict>(letter));
  if (!letters.empty()) session_.defer("set local fanlog.drift = ''");
}

std::string OrderedWriter::sql_of(Step step, std::vector<std::string>& parameter_types) const {
  Signature signature(layout_, is_large_);
  std::string sql;
  if (layout_.key.empty()) {
    sql = insert_row(layout_, signature.add(layout_.all()));
  } else if (step == Step::Insert) {
    sql = put_sql(layout_, signature, false, note(Conflict::InsertOverARow, "exists (table written)"));
  } else if (step == Step::Update) {
    sql = put_sql(layout_, signature, false, note(Conflict::UpdateOfNoRow, "not exists (table written)"));
  } else if (step == Step::Patch) {
    sql = put_sql(layout_, signature, true, note(Conflict::RowNotRestored, "not exists (table written)"));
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
