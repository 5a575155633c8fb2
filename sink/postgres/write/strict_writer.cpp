#include "sink/postgres/write/strict_writer.h"

#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "sink/target/net_changes.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

// Plain SQL has no way to raise an error, but a failed cast is one, and shows its text in the server's log.
std::string true_or_fail(std::string_view condition, std::string_view reason) {
  return fmt::format("case when {} then 'true' else '{}, so Fanlog repeats its batch another way' end::boolean",
                     condition, reason);
}

Parameter parameter_of(Cell cell) {
  return cell.state == Cell::State::Value ? Parameter(std::string(cell.bytes)) : Parameter();
}

}  // namespace

bool StrictWriter::add(std::span<const Change> changes, std::vector<Statement>& statements) {
  // Only a unique index makes a row in the way an error.
  if (!layout_.key.empty() && !layout_.key_is_enforced) return false;
  for (const Change& change : changes) {
    if (change.operation == Operation::Truncate) return false;
    if (layout_.key.empty() && change.operation != Operation::Insert) return false;
    const Step step = step_of(change);
    std::string& sql = sql_[static_cast<size_t>(step)];
    if (sql.empty()) sql = sql_of(step);
    statements.push_back({&sql, parameters_of(step, change)});
  }
  return true;
}

void StrictWriter::add_layout_check(std::vector<Statement>& statements) const {
  static const std::string sql =
      "select " + true_or_fail(fmt::format("({}) = $2", kFingerprint), "a table has changed");
  statements.push_back({&sql, {layout_.table, layout_.fingerprint}});
}

StrictWriter::Step StrictWriter::step_of(const Change& change) const {
  if (change.operation == Operation::Insert) return Step::Insert;
  if (change.operation == Operation::Delete) return Step::Delete;
  const bool masked = has_unchanged_cell(change.after);
  if (changes_key(change, layout_.key)) return masked ? Step::MovePatch : Step::Move;
  return masked ? Step::Patch : Step::Update;
}

// The parameters are the new row, its mask and the old key, as far as the step needs them.
Parameters StrictWriter::parameters_of(Step step, const Change& change) {
  Parameters parameters;
  parameters.reserve(layout_.cells.size() + 1 + layout_.key.size());
  if (step != Step::Delete) {
    unpack(change.after, cells_);
    FANLOG_ASSERT(cells_.size() == layout_.cells.size());
    for (const Cell cell : cells_) parameters.push_back(parameter_of(cell));
  }
  if (is_masked(step)) {
    std::string mask;
    append_mask(mask, cells_);
    parameters.emplace_back(std::move(mask));
  }
  if (step == Step::Delete || moves(step)) {
    unpack(change.before, cells_);
    FANLOG_ASSERT(cells_.size() == layout_.cells.size());
    for (const size_t cell : layout_.key) parameters.push_back(parameter_of(cells_[cell]));
  }
  return parameters;
}

std::string StrictWriter::sql_of(Step step) const {
  size_t parameters = 0;
  const auto next = [&](std::string_view type) { return fmt::format("${}::{}", ++parameters, type); };
  const auto next_for = [&](const std::vector<size_t>& cells) {
    Values values(layout_.cells.size());
    for (const size_t cell : cells) values[cell] = next(layout_.cells[cell].type);
    return values;
  };
  // A user may drop the unique index at any time. This look at it is answered from the server's cache.
  const std::string is_guarded =
      layout_.key.empty() ? "true"
                          : true_or_fail(fmt::format("pg_relation_filenode({}::oid) is not null", layout_.index_oid),
                                         "an index is gone");
  if (step == Step::Insert) {
    return fmt::format("{} select {} where {}", insert_into(layout_.table, column_names(layout_)),
                       join(next_for(layout_.all()), ", "), is_guarded);
  }
  std::string written;
  if (step == Step::Delete) {
    written = fmt::format("written as (delete from only {} as t where {} returning 1)", layout_.table,
                          has_key(layout_, next_for(layout_.key)));
  } else {
    Write write{.values = next_for(layout_.all()), .moves = moves(step)};
    if (is_masked(step)) write.mask = next("bytea");
    write.where =
        write.moves ? has_key(layout_, next_for(layout_.key)) + " and " + is_guarded : has_key(layout_, write.values);
    written = write_step(layout_, "written", write);
  }
  return fmt::format("with {} select {}", written, true_or_fail("exists (table written)", "a row is missing"));
}

}  // namespace fanlog::pg
