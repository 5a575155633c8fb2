#include "origin/writes/rewritten_columns.h"

namespace fanlog {
namespace {

// Gives the contested cells as the update would leave them. It is empty if the source refuses the update.
std::string try_update(WriteSession& session, const CachedRow& row, const std::vector<Cell>& cells,
                       const std::vector<size_t>& contested) {
  const Table& table = *row.table->table;
  std::vector<ColumnId> set;
  std::string packed;
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    if (cells[cell].is_unchanged()) continue;
    set.push_back(row.table->columns[cell]->id);
    put_cell(packed, cells[cell]);
  }
  std::vector<ColumnId> wanted;
  wanted.reserve(contested.size());
  for (const size_t cell : contested) wanted.push_back(row.table->columns[cell]->id);
  const Row key = row.key;
  const Row values = packed;

  std::string stored;
  session.set_savepoint();
  try {
    if (session.write_rows({table, Operation::Update, {&key, 1}, set, {&values, 1}}) == 1) {
      stored = session.read_rows({table, table.key, {&key, 1}, wanted}).at(0).value_or("");
    }
  } catch (const WriteRefused&) {
    stored.clear();
  } catch (const WriteDelayed&) {
    session.roll_back_to_savepoint();
    throw;
  }
  session.roll_back_to_savepoint();
  return stored;
}

}  // namespace

std::vector<size_t> find_rewritten_cells(WriteSession& session, const CachedRow& row, const std::vector<Cell>& cells,
                                         const std::vector<size_t>& contested) {
  std::vector<Cell> proposed = cells;
  for (const size_t cell : row.table->key) proposed[cell] = Cell::unchanged();
  std::vector<Cell> cautious = proposed;
  for (const size_t cell : contested) cautious[cell] = row.cells[cell];

  // The source sets a cell if that changes though it was left alone. A stamp such as the transaction's time may be the
  // same as the last one, but then it stays as it is though it was given another value.
  std::vector<bool> is_rewritten(contested.size());
  std::vector<size_t> rewritten;
  for (const bool leaves_alone : {true, false}) {
    if (rewritten.size() == contested.size()) break;
    const std::string packed = try_update(session, row, leaves_alone ? cautious : proposed, contested);
    std::vector<Cell> stored;
    unpack(packed, stored);
    for (size_t i = 0; i < stored.size(); ++i) {
      const Cell present = row.cells[contested[i]];
      if (is_rewritten[i] || (stored[i] == present) == leaves_alone) continue;
      if (!leaves_alone && proposed[contested[i]] == present) continue;
      is_rewritten[i] = true;
      rewritten.push_back(contested[i]);
    }
  }
  return rewritten;
}

}  // namespace fanlog
