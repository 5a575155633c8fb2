#include "tests/simulation/engines/fake_target.h"

#include <algorithm>
#include <deque>

#include "sink/target/database_target.h"
#include "sink/target/side_writer.h"
#include "tests/simulation/engines/writes/fake_local_writes.h"
#include "tests/simulation/engines/writes/tables.h"

namespace fanlog::test {
namespace {

std::vector<ColumnId> cells_of(const TableView& view) {
  std::vector<ColumnId> ids;
  ids.reserve(view.cells.size());
  for (const TableView::Kept& cell : view.cells) ids.push_back(cell.column->id);
  return ids;
}

// Throws if the sink asks what it may not, which no fault excuses.
void require(const TargetAccess& access, bool holds, std::string_view otherwise, TableId table) {
  access.trace.expect(holds, "{}: t{}", otherwise, table);
  if (!holds) throw Error("{}", otherwise);
}

TargetTable& table_for(const TargetAccess& access, TargetContents& contents, const TableView& view) {
  const auto found = contents.tables.find(view.id());
  require(access, found != contents.tables.end() && found->second->columns == cells_of(view),
          "writes to a table that it has not given this shape", view.id());
  return contents.edit(view.id());
}

Rows& staged_rows(const TargetAccess& access, TargetTable& table, TableId id) {
  require(access, table.is_loading && table.staged, "goes on with a load that has not begun", id);
  return *table.staged;
}

void add_loaded_rows(const TargetAccess& access, TargetContents& contents, const TableView& view,
                     std::span<const Row> rows) {
  TargetTable& table = table_for(access, contents, view);
  std::vector<Change> inserts;
  for (const Row row : rows) inserts.push_back({.after = row});
  const Drift drift = apply_changes(staged_rows(access, table, view.id()), table.columns, table.has_key, inserts);
  require(access, drift.total() == 0, "loads a key twice", view.id());
}

Drift apply_to(const TargetAccess& access, TargetContents& contents, const TableView& view,
               std::span<const Change> changes) {
  TargetTable& table = table_for(access, contents, view);
  if (table.is_loading) {
    if (access.flaw == Flaw::NoMerge) return {};
    return apply_changes(staged_rows(access, table, view.id()), table.columns, table.has_key, changes);
  }
  if (!keeps_amounts_unique(table, changes)) throw Error("two rows of t{} have the same amount", view.id());
  const Drift drift = apply_changes(table.rows, table.columns, table.has_key, changes);
  access.trace.expect(drift.total() == 0 || table.may_differ,
                      "a change of t{} does not fit its rows, so one was applied twice or left out", view.id());
  return drift;
}

void set_columns(TargetTable& table, const TableView& view) {
  const auto convert = [&](Rows& rows) {
    for (Values& row : rows) {
      Values kept{};
      for (const TableView::Kept& cell : view.cells) {
        const Column& column = *cell.column;
        const bool is_new = std::ranges::find(table.columns, column.id) == table.columns.end();
        kept[column.id] = is_new ? value_of(column.id, column.missing_value.value_or("")).value_or(0) : row[column.id];
      }
      row = kept;
    }
  };
  convert(table.rows);
  if (table.staged) convert(*table.staged);
  table.columns = cells_of(view);
  table.has_key = !view.key.empty();
}

void commit_over(const TargetAccess& access, const Connection& connection, TargetContents contents) {
  access.database.commit(std::move(contents));
  if (std::exchange(access.database.loses_an_answer, false)) throw Unavailable("the answer to a commit is lost");
  connection.call();
}

class FakeScan final : public RowScan {
 public:
  FakeScan(Connection connection, Rows rows, std::vector<ColumnId> columns)
      : connection_(std::move(connection)), rows_(std::move(rows)), columns_(std::move(columns)) {}

  void run(const std::function<void(const std::vector<Cell>&)>& take) override {
    connection_.call();
    RowCells cells;
    for (const Values& row : rows_) take(cells.of(row, columns_));
    connection_.call();
  }

 private:
  const Connection connection_;
  const Rows rows_;
  const std::vector<ColumnId> columns_;
};

// Other commits go by while a side is open, so it keeps its writes and makes them on the contents of the moment.
class SideWrites {
 public:
  SideWrites(const TargetAccess& access, Connection connection) : access_(access), connection_(std::move(connection)) {}

  void add(std::function<void(TargetContents&)> write) { writes_.push_back(std::move(write)); }
  Row keep(Row row) { return rows_.emplace_back(row); }

  TargetContents contents() const {
    connection_.call();
    return written_contents();
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) {
    // A crash may have taken the commits that these writes build on, so they are tried only if the record is there.
    connection_.call();
    if (access_.database.committed().records.get(key) != before) throw TargetRestored();
    TargetContents next = written_contents();
    writes_.clear();
    rows_.clear();
    next.records.set(key, after);
    commit_over(access_, connection_, std::move(next));
  }

 private:
  TargetContents written_contents() const {
    TargetContents contents = access_.database.committed();
    for (const auto& write : writes_) write(contents);
    return contents;
  }

  const TargetAccess& access_;
  const Connection connection_;
  std::vector<std::function<void(TargetContents&)>> writes_;
  std::deque<std::string> rows_;
};

class FakeSideTransaction final : public SideTransaction {
 public:
  FakeSideTransaction(const TargetAccess& access, Connection connection, bool has_slices)
      : access_(access), writes_(access, std::move(connection)), has_slices_(has_slices) {}

  Drift apply(const TableView& view, std::span<const Change> changes) override {
    TargetContents contents = writes_.contents();
    if (has_slices_ && access_.dice.one_in(50)) throw Unavailable("a slice has waited too long for a lock");
    require(access_, !table_for(access_, contents, view).is_loading, "applies early to a loading table", view.id());
    std::vector<Change> kept;
    for (const Change& change : changes) {
      kept.push_back({change.operation, writes_.keep(change.before), writes_.keep(change.after)});
    }
    writes_.add([&access = access_, view, kept](TargetContents& later) { apply_to(access, later, view, kept); });
    return apply_to(access_, contents, view, changes);
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    writes_.commit(key, before, after);
    access_.trace.count(has_slices_ ? "slice committed" : "transaction applied early");
  }

 private:
  const TargetAccess& access_;
  SideWrites writes_;
  bool has_slices_;
};

class FakeSideLoad final : public SideLoad {
 public:
  FakeSideLoad(const TargetAccess& access, Connection connection, const TableView& view, std::span<const Row> rows)
      : access_(access), writes_(access, std::move(connection)) {
    writes_.add([&access, view, rows](TargetContents& contents) { add_loaded_rows(access, contents, view, rows); });
  }

  bool await() override { return !access_.dice.one_in(10); }

  void put_record(const std::string& key, const std::string& value) override {
    writes_.add([key, value](TargetContents& contents) { contents.records.set(key, value); });
  }

  void commit(const std::string& key, const std::string& before, const std::string& after) override {
    writes_.commit(key, before, after);
    access_.trace.count("batch loaded on a side");
  }

 private:
  const TargetAccess& access_;
  SideWrites writes_;
};

class FakeTarget final : public DatabaseTarget, public SideWriter {
 public:
  FakeTarget(const TargetAccess& access, const TargetOptions& options)
      : access_(access), database_(access.database), interrupted_(options.interrupted), connection_(connect()) {}
  FakeTarget(const FakeTarget&) = delete;
  FakeTarget& operator=(const FakeTarget&) = delete;
  ~FakeTarget() override { close(); }

  TargetTraits traits() const override {
    TargetTraits traits = DatabaseTarget::traits();
    traits.batch_bytes = access_.batch_bytes;
    return traits;
  }

  std::map<std::string, std::string> records() override {
    connection_.call();
    return {database_.committed().records.begin(), database_.committed().records.end()};
  }

  void put_record(const std::string& key, const std::optional<std::string>& value) override {
    value ? open().records.set(key, *value) : open().records.erase(key);
  }

  void replace_record(const std::string& key, const std::optional<std::string>& former,
                      const std::string& value) override {
    if (open().records.get(key) != former.value_or("")) throw TargetRestored();
    if (access_.flaw == Flaw::PositionApartFromRows && key == kPositionRecord && former) {
      commit();
      begin();
    }
    put_record(key, value);
  }

  void begin() override {
    FANLOG_ASSERT(!open_);
    connection_.call();
    database_.sinks_transaction = &open_.emplace(SinkTransaction{database_.committed()});
  }

  void commit() override {
    connection_.call();
    TargetContents contents = std::move(open());
    close();
    commit_over(access_, connection_, std::move(contents));
  }

  void flush() override {
    connection_.call();
    if (access_.flaw != Flaw::NoFlush) database_.flush();
    commits_at_flush_ = database_.commit_count();
  }

  void flush_earlier() override {
    connection_.call();
    const size_t earlier = std::exchange(commits_at_flush_, database_.commit_count());
    if (access_.flaw != Flaw::NoFlush) database_.flush_up_to(earlier);
  }

  std::set<TableId> reshape(const Shape& shape, const ShapeContext& context) override {
    connection_.call();
    for (const auto& [id, table] : open().tables) {
      if (!shape.tables.contains(id) || table->columns != cells_of(*shape.tables.at(id)))
        open_->locked_tables.insert(id);
    }
    std::erase_if(open().tables, [&](const auto& table) { return !shape.tables.contains(table.first); });
    forget_dropped_values(shape);
    for (const auto& [id, view] : shape.tables) {
      TargetTable& table = open().edit(id);
      set_columns(table, *view);
      table.is_loading = context.loading.contains(id);
      if (!table.is_loading) table.staged.reset();
      if (!table.is_loading && context.may_overwrite) table.may_differ = true;
      reshape_for_writes(table, *view);
    }
    return {};
  }

  Drift apply(const TableView& view, std::span<const Change> changes) override {
    connection_.call();
    if (database_.refusals > 0) {
      --database_.refusals;
      throw Error("{}", kRefusalOfAChange);
    }
    if (table_for(access_, open(), view).is_loading) access_.trace.count("merge into a load");
    open_->note_writes(view.id(), changes);
    return apply_to(access_, open(), view, changes);
  }

  bool try_commit(std::span<const TableChanges> batch, const std::string& key, const std::string& former,
                  const std::string& value) override {
    FANLOG_ASSERT(!open_);
    if (database_.refusals > 0 || access_.flaw == Flaw::PositionApartFromRows || access_.dice.one_in(2)) return false;
    connection_.call();
    TargetContents contents = database_.committed();
    if (contents.records.get(key) != former) return false;
    for (const auto& [view, changes] : batch) {
      if (apply_to(access_, contents, *view, changes).total() != 0) return false;
    }
    contents.records.set(key, value);
    commit_over(access_, connection_, std::move(contents));
    return true;
  }

  void begin_load(const TableView& view) override {
    connection_.call();
    table_for(access_, open(), view).staged.emplace();
  }

  void load_rows(const TableView& view, std::span<const Row> rows) override {
    connection_.call();
    add_loaded_rows(access_, open(), view, rows);
  }

  void end_rows(const TableView& /*view*/) override { connection_.call(); }

  void finish_load(const TableView& view) override {
    connection_.call();
    TargetTable& table = table_for(access_, open(), view);
    table.rows = std::move(staged_rows(access_, table, view.id()));
    open_->locked_tables.insert(view.id());
    table.staged.reset();
    table.may_differ = false;
    access_.trace.count("table loaded");
  }

  std::unique_ptr<RowScan> open_scan(const TableView& view, std::function<bool()> interrupted) override {
    FANLOG_ASSERT(!open_);
    Connection connection(access_.scheduler, database_.server, std::move(interrupted));
    connection_.check();
    const TargetTable& table = *database_.committed().tables.at(view.id());
    require(access_, !table.is_loading, "scans a loading table", view.id());
    Rows rows = access_.flaw == Flaw::BlindAudit ? access_.expected_rows(view.id()) : table.rows;
    return std::make_unique<FakeScan>(std::move(connection), std::move(rows), table.columns);
  }

  LocalWrites* local_writes() override { return &local_writes_; }
  SideWriter* side_writer() override { return access_.has_sides ? this : nullptr; }

  std::unique_ptr<SideTransaction> open_side_transaction() override {
    if (access_.dice.one_in(10)) return nullptr;
    return std::make_unique<FakeSideTransaction>(access_, connect(), false);
  }

  bool allows_slices(std::span<const TableChanges> /*batch*/) override { return !access_.dice.one_in(10); }

  std::unique_ptr<SideTransaction> open_slice_connection() override {
    if (access_.dice.one_in(10)) return nullptr;
    return std::make_unique<FakeSideTransaction>(access_, connect(), true);
  }

  std::unique_ptr<SideLoad> start_side_load(const TableView& view, std::span<const Row> rows) override {
    if (access_.dice.one_in(10)) return nullptr;
    return std::make_unique<FakeSideLoad>(access_, connect(), view, rows);
  }

 private:
  Connection connect() const { return {access_.scheduler, database_.server, interrupted_}; }

  TargetContents& open() {
    FANLOG_ASSERT(open_.has_value());
    return open_->contents;
  }

  void close() {
    if (open_ && database_.sinks_transaction == &*open_) database_.sinks_transaction = nullptr;
    open_.reset();
  }

  void reshape_for_writes(TargetTable& table, const TableView& view) {
    const bool is_unique = has_unique_amounts(view.table()) && !table.is_loading;
    if (table.is_written != view.is_written || table.has_unique_amounts != is_unique) {
      open_->locked_tables.insert(view.id());
    }
    table.is_written = view.is_written;
    table.has_unique_amounts = is_unique;
    if (!is_unique || table.may_differ || !has_equal_amounts(table.rows)) return;
    access_.trace.count("index refused over a pending row");
    throw Error("two rows of t{} have the same amount", view.id());
  }

  // What an application wrote leaves the copy with its table or column, even if later rules bring that back.
  void forget_dropped_values(const Shape& shape) {
    for (const auto& [key, own] : PersistentMap(open().own_rows)) {
      const TableViewPtr view = shape.tables.get(parse_own_row_key(key).first);
      if (!view) {
        open().own_rows.erase(key);
      } else if (own.row) {
        OwnRow kept = own;
        kept.row = Values{};
        for (const ColumnId column : cells_of(*view)) (*kept.row)[column] = (*own.row)[column];
        open().own_rows.set(key, kept);
      }
    }
  }

  const TargetAccess& access_;
  TargetDatabase& database_;
  const std::function<bool()> interrupted_;
  const Connection connection_;
  FakeLocalWrites local_writes_{access_, connection_};
  std::optional<SinkTransaction> open_;
  size_t commits_at_flush_ = 0;
};

}  // namespace

std::unique_ptr<Target> open_fake_target(const TargetAccess& access, const TargetOptions& options) {
  return std::make_unique<FakeTarget>(access, options);
}

}  // namespace fanlog::test
