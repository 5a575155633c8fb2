#include "tests/simulation/engines/writes/shops.h"

#include "tests/simulation/engines/application.h"
#include "tests/simulation/engines/writes/tables.h"

namespace fanlog::test {
namespace {

constexpr uint32_t kItemKeys = 8;
constexpr uint32_t kItemAmounts = 12;
const Index kUniqueAmounts{.name = "amounts", .columns = {kAmountColumn}, .unique = true};

void change_rows(Rows& rows, const std::optional<Values>& before, const std::optional<Values>& after) {
  if (before) std::erase_if(rows, [&](const Values& row) { return row[kIdColumn] == (*before)[kIdColumn]; });
  if (after) rows.push_back(*after);
}

}  // namespace

Shops::Shops(SourceDatabase& source, Books& books, const Clock& clock, Dice& dice, Trace& trace)
    : source_(source),
      books_(books),
      clock_(clock),
      dice_(dice),
      trace_(trace),
      source_rarity_(2 + dice.below(10)),
      ddl_rarity_(dice.one_in(3) ? UINT32_MAX : 10 + dice.below(60)) {
  SourceTransaction& transaction = source.begin();
  for (const TableId id : {kStockTable, kSaleTable, kItemTable}) {
    auto table = std::make_shared<Table>(usual_table(id));
    table->key = {kIdColumn};
    if (id == kSaleTable) table->foreign_keys = {{"stock", {kRegionColumn}, kStockTable, {kIdColumn}}};
    if (id == kItemTable && dice.one_in(2)) table->indexes = {kUniqueAmounts};
    last_columns_[id] = kAmountColumn;
    source.write(transaction, {.kind = Write::Kind::Define, .table = table, .creates_table = true});
    for (uint32_t row = 1; id == kStockTable && row <= kStockRows; ++row) {
      source.write(transaction, {.table = table, .after = Values{row, row, 0, 0, kFirstStockAmount}});
    }
  }
  source.commit(transaction);
}

void Shops::add_rules(Rules& rules) {
  const std::string items = first_name_of(kItemTable).text();
  rules.writes = {first_name_of(kStockTable).text(), first_name_of(kSaleTable).text()};
  rules.table_rules[first_name_of(kStockTable).text()].counters = {"amount"};
  rules.copy_wins = dice_.one_in(3);
  if (!dice_.one_in(6)) rules.writes.push_back(items);
  if (dice_.one_in(10)) rules.exclude.push_back(items);
  if (dice_.one_in(5)) rules.table_rules[items].where = "region <> 1";
  if (dice_.one_in(6)) rules.table_rules[items].exclude_columns = {"note"};
}

void Shops::add_copy(const std::string& name, TargetDatabase& database) {
  database.has_one_writer = dice_.one_in(2);
  database.commits_in_take = dice_.one_in(2) ? SIZE_MAX : 1 + dice_.below(4);
  database.gives_parts = dice_.one_in(3);
  Copy copy{database, 1 + dice_.below(6), UINT32_MAX};
  if (database.has_one_writer && dice_.one_in(2)) copy.unmarked_rarity = 1 + dice_.below(2);
  copies_.emplace(name, copy);
}

void Shops::step() {
  if (dice_.one_in(source_rarity_)) write_on_source();
  if (dice_.one_in(ddl_rarity_)) alter_source();
  for (auto& [name, copy] : copies_) {
    if (dice_.one_in(copy.rarity)) write_on(name, copy);
  }
}

// A note names the transaction that set it, and is large for every other one.
std::optional<Shops::RowChange> Shops::plan_item(const Seen& items, uint32_t token) {
  RowChange change{kItemTable};
  const uint32_t id = 1 + dice_.below(kItemKeys);
  if (const Values* row = find_row(items.rows, id)) change.before = *row;
  if (change.before && dice_.one_in(4)) return change;
  Values& row = change.after.emplace(change.before.value_or(Values{0, id}));
  for (const ColumnId column : items.columns) {
    if (column == kIdColumn || (change.before && !dice_.one_in(3))) continue;
    if (column == kNoteColumn) {
      row[column] = note_of(token);
    } else {
      row[column] = 1 + dice_.below(column == kRegionColumn ? 4 : kItemAmounts);
    }
  }
  if (const uint32_t moved = 1 + dice_.below(4 * kItemKeys); moved <= kItemKeys && !find_row(items.rows, moved)) {
    row[kIdColumn] = moved;
  }
  Rows rows = items.rows;
  change_rows(rows, change.before, std::nullopt);
  if (change.before == change.after || (items.has_unique_amounts && has_amount_of(rows, row))) return std::nullopt;
  return change;
}

std::vector<Shops::RowChange> Shops::plan(SeenTables& tables, uint32_t token) {
  if (!tables.contains(kStockTable) || !tables.contains(kSaleTable)) return {};
  const Values* stock = find_row(tables[kStockTable].rows, 1 + dice_.below(kStockRows));
  if (stock == nullptr || find_row(tables[kSaleTable].rows, token) != nullptr) return {};
  const Values sale{0, token, (*stock)[kIdColumn], 0, 1 + dice_.below(9)};
  std::vector<RowChange> changes{{kSaleTable, std::nullopt, sale}, {kStockTable, *stock, *stock}};
  (*changes.back().after)[kAmountColumn] += sale[kAmountColumn];
  for (unsigned left = tables.contains(kItemTable) ? dice_.below(3) : 0; left > 0; --left) {
    const std::optional<RowChange> item = plan_item(tables[kItemTable], token);
    if (!item) continue;
    change_rows(tables[kItemTable].rows, item->before, item->after);
    changes.push_back(*item);
  }
  return changes;
}

void Shops::write_on_source() {
  SeenTables tables;
  for (const TableId id : {kStockTable, kSaleTable, kItemTable}) {
    const SourceTable& table = *source_.visible().at(id);
    tables[id] = {table.rows, columns_of(*table.definition), has_unique_amounts(*table.definition)};
  }
  SourceTransaction& transaction = source_.begin();
  for (RowChange& change : plan(tables, ++last_token_)) {
    if (change.before) change.before->front() = (*change.before)[kIdColumn];
    if (change.after) change.after->front() = (*change.after)[kIdColumn];
    const Write write{
        .table = source_.visible().at(change.table)->definition, .before = change.before, .after = change.after};
    if (!source_.write(transaction, write)) return source_.abort(transaction);
  }
  source_.commit(transaction, dice_.one_in(20) ? dice_.up_to(std::chrono::seconds(1)) : std::chrono::milliseconds(0));
}

void Shops::alter_source() {
  const TableId id = dice_.one_in(2) ? kItemTable : (dice_.one_in(2) ? kStockTable : kSaleTable);
  const SourceTable& present = *source_.visible().at(id);
  auto table = std::make_shared<Table>(*present.definition);
  Write write{.kind = Write::Kind::Define, .table = table};
  const char* what = "changes the columns of";
  if (const uint32_t choice = dice_.below(id == kItemTable ? 7 : 3); choice < 3) {
    alter_columns(*table, last_columns_.at(id), dice_);
  } else if (choice < 5) {
    what = "adds or drops the unique index of";
    table->indexes.assign(has_unique_amounts(*table) || has_equal_amounts(present.rows) ? 0 : 1, kUniqueAmounts);
  } else {
    what = choice == 5 ? "truncates" : "rewrites";
    write.kind = choice == 5 ? Write::Kind::Truncate : Write::Kind::Rewrite;
  }
  SourceTransaction& transaction = source_.begin();
  if (!source_.write(transaction, write)) return source_.abort(transaction);
  trace_.note(fmt::format("the source {} t{}", what, id));
  source_.commit(transaction);
}

bool Shops::is_blocked(const SinkTransaction& sink, const std::vector<RowChange>& changes) {
  return std::ranges::any_of(changes, [&](const RowChange& change) {
    if (sink.locked_tables.contains(change.table)) return true;
    const auto is_locked = [&](const std::optional<Values>& row) {
      return row && sink.locked_rows.contains({change.table, (*row)[kIdColumn]});
    };
    if (is_locked(change.before) || is_locked(change.after)) return true;
    const TargetTable& table = *sink.contents.tables.at(change.table);
    return table.has_unique_amounts && change.after && has_amount_of(table.rows, *change.after);
  });
}

void Shops::carry_out(const std::vector<RowChange>& changes, uint32_t token, TargetContents& contents) {
  contents.tokens.set(token, true);
  for (const RowChange& change : changes) {
    change_rows(contents.edit(change.table).rows, change.before, change.after);
    const bool stays = change.before && change.after && (*change.before)[kIdColumn] == (*change.after)[kIdColumn];
    if (change.before && !stays) contents.own_rows.set(own_row_key(change.table, (*change.before)[kIdColumn]), {token});
    if (!change.after) continue;
    const uint64_t key = own_row_key(change.table, (*change.after)[kIdColumn]);
    OwnRow own{token, change.after, contents.own_rows.contains(key) ? contents.own_rows.at(key).setters : Values()};
    for (size_t column = 0; column < own.setters.size(); ++column) {
      if (!stays || (*change.before)[column] != (*change.after)[column]) own.setters[column] = token;
    }
    contents.own_rows.set(key, own);
  }
}

void Shops::write_on(const std::string& name, Copy& copy) {
  TargetDatabase& database = copy.database;
  SinkTransaction* sink = database.sinks_transaction;
  if (clock_.now() < database.server.down_until || (sink != nullptr && database.has_one_writer)) return;
  SeenTables tables;
  for (const auto& [id, table] : database.committed().tables) {
    if (table->is_written) tables[id] = {table->rows, table->columns, table->has_unique_amounts};
  }
  const uint32_t token = ++last_token_;
  const std::vector<RowChange> changes = plan(tables, token);
  if (changes.empty() || (sink != nullptr && is_blocked(*sink, changes))) return;

  auto commit = std::make_shared<LocalCommit>(LocalCommit{.is_one_transaction = !dice_.one_in(copy.unmarked_rarity)});
  std::string described;
  for (const RowChange& change : changes) {
    const std::vector<ColumnId>& columns = tables.at(change.table).columns;
    commit->changes.push_back({.table = change.table,
                               .columns = columns,
                               .before = change.before ? pack_row(*change.before, columns) : "",
                               .after = change.after ? pack_row(*change.after, columns) : "",
                               .time = clock_.wall_time(),
                               .id = uint64_t{token} << 8U | commit->changes.size()});
    described += fmt::format(" t{} {}>{}", change.table, change.before.value_or(Values())[kIdColumn],
                             change.after.value_or(Values())[kIdColumn]);
  }
  trace_.note(fmt::format("{} commits token {}:{}", name, token, described));
  trace_.count(sink != nullptr ? "local commit beside the sink's" : "local commit");
  books_.note_commit(name, changes.front().after.value(), copy.unmarked_rarity == UINT32_MAX);

  TargetContents contents = database.committed();
  for (TargetContents* changed : {&contents, sink != nullptr ? &sink->contents : nullptr}) {
    if (changed == nullptr) continue;
    carry_out(changes, token, *changed);
    changed->outbox.set(token, commit);
  }
  database.commit(std::move(contents));
  if (dice_.one_in(2)) database.flush();
}

}  // namespace fanlog::test
