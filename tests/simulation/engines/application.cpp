#include "tests/simulation/engines/application.h"

#include <algorithm>

namespace fanlog::test {
namespace {

constexpr size_t kMostOpenTransactions = 4;

Column make_column(ColumnId id, const std::string& name) {
  const bool is_text = id == kNoteColumn;
  return {.id = id,
          .source_id = id,
          .name = name,
          .type = is_text ? "text" : "integer",
          .kind = is_text ? ValueKind::Text : ValueKind::Integer,
          .not_null = id == kIdColumn};
}

// The source lists former names itself. The stream would know only those that it has seen, and the model could then not
// tell which rules hold.
void rename(Table& table) {
  table.former_names.push_back(table.name);
  table.name.name += 'x';
}

void rename(Column& column) {
  column.former_names.push_back(column.name);
  column.name += 'x';
}

void add_column(Table& table, ColumnId& last_column, Dice& dice) {
  ++last_column;
  Column& added = table.columns.emplace_back(make_column(last_column, fmt::format("c{}", last_column)));
  if (dice.one_in(2)) added.missing_value = "7";
}

}  // namespace

TableName first_name_of(TableId table) { return {"public", fmt::format("t{}", table)}; }

Table usual_table(TableId id) {
  return {.id = id,
          .source_id = id,
          .name = first_name_of(id),
          .columns = {make_column(kIdColumn, "id"), make_column(kRegionColumn, "region"),
                      make_column(kNoteColumn, "note"), make_column(kAmountColumn, "amount")}};
}

void alter_columns(Table& table, ColumnId& last_column, Dice& dice) {
  if (const uint32_t choice = dice.below(3); choice == 0 && last_column < kLastColumn) {
    add_column(table, last_column, dice);
  } else if (choice == 1 && table.columns.back().id > kAmountColumn) {
    table.columns.pop_back();
  } else {
    dice.one_in(2) ? rename(table) : rename(dice.pick(table.columns));
  }
}

Application::Application(SourceDatabase& source, Dice& dice, Trace& trace, bool writes_in_bulk)
    : source_(source),
      dice_(dice),
      trace_(trace),
      writes_in_bulk_(writes_in_bulk),
      write_rarity_(1 + dice.below(4)),
      ddl_rarity_(dice.one_in(2) ? UINT32_MAX : 8 + dice.below(40)),
      hiding_rarity_(3 + dice.below(30)),
      large_rarity_(3 + dice.below(20)),
      key_count_(10 + dice.below(writes_in_bulk && dice.one_in(2) ? 300 : 50)) {
  SourceTransaction& transaction = source.begin();
  for (unsigned left = 1 + dice.below(3); left > 0; --left) create_table(transaction);
  source.commit(transaction);
}

std::vector<SourceTransaction*> Application::open_transactions() const {
  std::vector<SourceTransaction*> open;
  for (const std::shared_ptr<SourceTransaction>& transaction : source_.open()) {
    if (transaction->is_applications && !transaction->visible_at) open.push_back(transaction.get());
  }
  return open;
}

SourceTables Application::own_tables(const SourceTransaction& transaction) const {
  SourceTables tables = source_.tables_for(transaction);
  tables.erase(tables.upper_bound(kLastTable), tables.end());
  return tables;
}

void Application::step() {
  if (!dice_.one_in(write_rarity_)) return;
  std::vector<SourceTransaction*> open = open_transactions();
  const bool begins = open.empty() || (open.size() < kMostOpenTransactions && dice_.one_in(2));
  go_on_with(begins ? source_.begin(dice_.one_in(large_rarity_)) : *dice_.pick(open));
}

void Application::go_on_with(SourceTransaction& transaction) {
  change_rows(transaction, 1 + dice_.below(transaction.is_large ? 8 : 3));
  if (dice_.one_in(ddl_rarity_)) {
    dice_.one_in(6) ? create_table(transaction) : alter_table(transaction);
    change_rows(transaction, dice_.below(3));
  }
  if (writes_in_bulk_ && bulk_writes_left_ > 0 && dice_.one_in(transaction.is_large ? 8 : 40)) {
    --bulk_writes_left_;
    change_rows(transaction, transaction.is_large ? 200 + dice_.below(400) : 500 + dice_.below(1000));
    if (dice_.one_in(4)) return source_.abort(transaction);
  }
  if (dice_.one_in(transaction.is_large ? 20 : 30)) return source_.abort(transaction);
  if (transaction.is_large ? dice_.one_in(4) : !dice_.one_in(3)) commit(transaction);
}

void Application::commit(SourceTransaction& transaction) {
  const bool hides = dice_.one_in(hiding_rarity_);
  trace_.note(fmt::format("the source commits {} writes of transaction {} up to {}{}", transaction.writes.size(),
                          transaction.id, source_.log().size() + 1, hides ? ", and hides them for a while" : ""));
  source_.commit(transaction, hides ? dice_.up_to(std::chrono::seconds(3)) : std::chrono::milliseconds(0));
}

void Application::commit_all() {
  for (SourceTransaction* transaction : open_transactions()) commit(*transaction);
}

void Application::abort_all() {
  for (SourceTransaction* transaction : open_transactions()) source_.abort(*transaction);
}

void Application::change_rows(SourceTransaction& transaction, unsigned count) {
  SourceTables tables = own_tables(transaction);
  for (; count > 0; --count) {
    const Write change = choose_change(*dice_.pick(tables).second);
    if ((change.before || change.after) && source_.write(transaction, change)) carry_out(change, tables);
  }
}

// It has neither row if the choice cannot be made.
Write Application::choose_change(const SourceTable& table) {
  Write change{.table = table.definition};
  const std::optional<uint32_t> id = free_id(table);
  if (table.rows.empty() || dice_.one_in(4)) {
    if (id) change.after = new_row(*table.definition, *id);
    return change;
  }
  change.before = dice_.pick(table.rows);
  if (dice_.one_in(4)) return change;
  Values& row = change.after.emplace(*change.before);
  for (const Column& column : table.definition->columns) {
    if (column.id != kIdColumn && dice_.one_in(3)) row[column.id] = new_value(*table.definition, column.id);
  }
  if (id && !table.definition->key.empty() && dice_.one_in(4)) row[0] = row[kIdColumn] = *id;
  return change;
}

std::optional<uint32_t> Application::free_id(const SourceTable& table) {
  const uint32_t id = 1 + dice_.below(key_count_);
  if (std::ranges::any_of(table.rows, [&](const Values& row) { return row[0] == id; })) return std::nullopt;
  return id;
}

Values Application::new_row(const Table& table, uint32_t id) {
  Values row{id};
  for (const Column& column : table.columns) row[column.id] = new_value(table, column.id);
  if (!table.key.empty()) row[kIdColumn] = id;
  return row;
}

// A table without a key has so few values that equal rows are common.
uint32_t Application::new_value(const Table& table, ColumnId column) {
  if (column == kRegionColumn) return dice_.below(4);
  const uint32_t number = table.key.empty() ? 1 + dice_.below(2) : ++last_number_;
  if (column != kNoteColumn) return number;
  return dice_.one_in(2) ? kFirstLargeNote + number : dice_.below(2);
}

void Application::create_table(SourceTransaction& transaction) {
  if (last_table_ == kLastTable) return;
  const TableId id = ++last_table_;
  auto table = std::make_shared<Table>(usual_table(id));
  if (!dice_.one_in(4)) table->key = {kIdColumn};
  table->logs_old_rows = table->key.empty() || dice_.one_in(4);
  last_columns_[id] = kAmountColumn;
  trace_.note(
      fmt::format("transaction {} creates t{} {} a key", transaction.id, id, table->key.empty() ? "without" : "with"));
  source_.write(transaction, {.kind = Write::Kind::Define, .table = table, .creates_table = true});
  for (uint32_t row = 1; row <= key_count_; ++row) {
    if (dice_.one_in(2)) source_.write(transaction, {.table = table, .after = new_row(*table, row)});
  }
}

void Application::alter_table(SourceTransaction& transaction) {
  const SourceTables tables = own_tables(transaction);
  auto table = std::make_shared<Table>(*dice_.pick(tables).second->definition);
  Write write{.kind = Write::Kind::Define, .table = table};
  ColumnId& last_column = last_columns_.at(table->id);
  const char* what = nullptr;
  if (const uint32_t choice = dice_.below(8); choice < 2 && last_column < kLastColumn) {
    what = "adds a column to";
    add_column(*table, last_column, dice_);
  } else if (choice < 4 && table->columns.back().id > kAmountColumn) {
    what = "drops a column of";
    table->columns.pop_back();
  } else if (choice < 4) {
    what = "renames";
    dice_.one_in(2) ? rename(*table) : rename(dice_.pick(table->columns));
  } else if (choice == 4 && table->id != 1) {
    what = "drops";
    write.kind = Write::Kind::Drop;
  } else if (choice == 5) {
    what = "rewrites";
    write.kind = Write::Kind::Rewrite;
  } else {
    what = "truncates";
    write.kind = Write::Kind::Truncate;
  }
  if (!source_.write(transaction, write)) return;
  trace_.note(fmt::format("transaction {} {} t{}", transaction.id, what, table->id));
}

}  // namespace fanlog::test
