#include "tests/simulation/engines/writes/fake_write_session.h"

#include "scheme/writes/overwritten_reason.h"
#include "tests/simulation/engines/target_database.h"
#include "tests/simulation/engines/writes/tables.h"

namespace fanlog::test {
namespace {

class FakeWriteSession final : public WriteSession {
 public:
  FakeWriteSession(const SourceAccess& access, const std::stop_token& stop)
      : access_(access), database_(access.database), connection_(access.connect(stop)) {}
  FakeWriteSession(const FakeWriteSession&) = delete;
  FakeWriteSession& operator=(const FakeWriteSession&) = delete;
  ~FakeWriteSession() override { abort(); }

  std::string identity() override { return std::string(kFakeSourceIdentity); }

  std::map<std::string, uint64_t> count_refused() override {
    connection_.call();
    std::map<std::string, uint64_t> counts;
    for (const auto& [id, refused] : database_.notes.refused) {
      if (refused->reason != kOverwrittenReason) ++counts[refused->sink];
    }
    return counts;
  }

  // No run is long enough for a record to grow old.
  void trim_overwritten(const std::string& /*sink*/, std::chrono::seconds /*most_age*/,
                        uint64_t /*most_bytes*/) override {}

  void begin() override {
    connection_.call();
    FANLOG_ASSERT(transaction_ == nullptr);
    transaction_ = &database_.begin();
    transaction_->is_applications = false;
    notes_ = database_.notes;
    savepoints_.clear();
  }

  void commit(std::string_view note) override {
    connection_.call();
    SourceTransaction& transaction = *std::exchange(transaction_, nullptr);
    transaction.note = note;
    if (access_.flaw == Flaw::ForgetfulLedger && access_.dice.one_in(4)) notes_.records = database_.notes.records;
    std::vector<std::shared_ptr<const RefusedWrite>> refusals;
    for (const uint64_t id : notes_.refused.differing_keys(database_.notes.refused)) {
      if (notes_.refused.contains(id)) refusals.push_back(notes_.refused.at(id));
    }
    database_.notes = notes_;
    database_.on_proposals_decided(transaction, refusals);
    database_.commit(transaction);
    if (std::exchange(database_.loses_an_answer, false)) throw Unavailable("the answer to a commit is lost");
    connection_.call();
  }

  void roll_back() override { abort(); }

  void set_savepoint() override { savepoints_.push_back({open().writes.size(), open().locks.size(), notes_}); }

  void roll_back_to_savepoint() override {
    connection_.call();
    open().writes.resize(savepoints_.back().writes);
    open().locks.resize(savepoints_.back().locks);
    notes_ = savepoints_.back().notes;
    savepoints_.pop_back();
  }

  void release_savepoint() override { savepoints_.pop_back(); }

  TableEffects open_table(const Table& table) override {
    connection_.check();
    const auto found = database_.visible().find(table.id);
    if (found == database_.visible().end()) throw WriteDelayed("the table is gone");
    const std::shared_ptr<const Table>& definition = found->second->definition;
    if (!database_.lock(open(), {.table = definition})) throw WriteDelayed("the table is locked");
    TableEffects effects;
    if (has_unique_amounts(*definition)) effects.checked_columns = {kAmountColumn};
    return effects;
  }

  std::vector<std::optional<std::string>> read_rows(const RowsToRead& wanted) override {
    connection_.call();
    const std::shared_ptr<const SourceTable> table = table_with(wanted.table, wanted.columns);
    FANLOG_ASSERT(wanted.key_columns.size() == 1 && wanted.key_columns[0] == kIdColumn);
    std::vector<std::optional<std::string>> rows;
    for (const Row key : wanted.keys) {
      const Values* row = find_row(table->rows, id_of(key));
      if (row != nullptr && wanted.locks && !database_.lock(open(), {.table = table->definition, .before = *row})) {
        throw WriteDelayed("a row is locked");
      }
      rows.emplace_back();
      if (row != nullptr) rows.back() = pack_row(*row, {wanted.columns.begin(), wanted.columns.end()});
    }
    return rows;
  }

  uint64_t write_rows(const RowsToWrite& change) override {
    connection_.call();
    const bool is_insert = change.operation == Operation::Insert;
    SourceTables tables{{change.table.id, table_with(change.table, change.columns)}};
    uint64_t touched = 0;
    for (size_t i = 0; i < (is_insert ? change.rows : change.keys).size(); ++i) {
      const SourceTable& table = *tables.begin()->second;
      Write write{.table = table.definition};
      if (!is_insert) {
        const Values* row = find_row(table.rows, id_of(change.keys[i]));
        if (row == nullptr) continue;
        write.before = *row;
      }
      if (change.operation != Operation::Delete) {
        Values& row = write.after.emplace(write.before.value_or(Values()));
        const Values given = read_row(change.rows[i], {change.columns.begin(), change.columns.end()});
        for (const ColumnId column : change.columns) row[column] = given[column];
        row[0] = row[kIdColumn];
        check_constraints(table, write);
      }
      if (!database_.write(open(), write)) throw WriteDelayed("a row is locked");
      carry_out(write, tables);
      ++touched;
    }
    return touched;
  }

  LedgerRecords read_records(std::span<const std::string> keys) override {
    connection_.call();
    LedgerRecords found;
    for (const std::string& key : keys) {
      if (notes_.records.contains(key)) found[key] = notes_.records.at(key);
    }
    return found;
  }

  LedgerRecords scan_records(const std::string& from, const std::string& to, size_t most) override {
    connection_.call();
    LedgerRecords found;
    for (const auto& [key, value] : notes_.records) {
      if (key >= from && key < to && found.size() < most) found[key] = value;
    }
    return found;
  }

  void write_records(const LedgerRecords& records) override {
    connection_.call();
    for (const auto& [key, value] : records) value.empty() ? notes_.records.erase(key) : notes_.records.set(key, value);
  }

  uint64_t keep_refused(const RefusedWrite& refused) override {
    connection_.call();
    auto kept = std::make_shared<RefusedWrite>(refused);
    kept->id = ++notes_.last_refusal;
    notes_.refused.set(kept->id, kept);
    return kept->id;
  }

  void keep_refused_piece(uint64_t /*id*/, uint64_t /*index*/, const Proposal& /*piece*/) override {
    access_.trace.expect(false, "keeps a further piece of a proposal that has only one");
  }

  std::map<uint64_t, std::string> list_refused(uint64_t after, size_t most, bool with_overwritten) override {
    std::map<uint64_t, std::string> sinks;
    for (const auto& [id, refused] : notes_.refused) {
      if (!with_overwritten && refused->reason == kOverwrittenReason) continue;
      if (id > after && sinks.size() < most) sinks[id] = refused->sink;
    }
    return sinks;
  }

  std::optional<Proposal> read_refused_piece(uint64_t id, uint64_t index) override {
    if (index != 0 || !notes_.refused.contains(id)) return std::nullopt;
    return notes_.refused.at(id)->proposal;
  }

  void forget_refused(std::span<const uint64_t> ids) override {
    for (const uint64_t id : ids) notes_.refused.erase(id);
  }

  SequenceBlock reserve_block(const Definition& /*sequence*/, uint64_t /*count*/) override {
    throw WriteRefused("sequence", "this source has no sequences");
  }

  std::vector<std::string> sequences_of(const Table& /*table*/) override { return {}; }

 private:
  struct Savepoint {
    size_t writes = 0;
    size_t locks = 0;
    OriginsNotes notes;
  };

  static uint32_t id_of(Row key) { return read_row(key, {kIdColumn})[kIdColumn]; }

  SourceTransaction& open() {
    FANLOG_ASSERT(transaction_ != nullptr);
    return *transaction_;
  }

  void abort() {
    if (transaction_ != nullptr) database_.abort(*std::exchange(transaction_, nullptr));
  }

  std::shared_ptr<const SourceTable> table_with(const Table& table, std::span<const ColumnId> columns) {
    std::shared_ptr<const SourceTable> found = database_.tables_for(open()).at(table.id);
    for (const ColumnId column : columns) {
      if (found->definition->column(column) == nullptr) throw WriteDelayed("a column is gone");
    }
    return found;
  }

  static void check_constraints(const SourceTable& table, const Write& write) {
    const uint32_t id = (*write.after)[kIdColumn];
    const uint32_t old_id = write.before ? (*write.before)[kIdColumn] : 0;
    if (id != old_id && find_row(table.rows, id) != nullptr) throw WriteRefused("constraint", "the key is taken");
    const auto is_in_the_way = [&](const Values& row) {
      return row[kIdColumn] != old_id && have_same_amount(row, *write.after);
    };
    if (has_unique_amounts(*table.definition) && std::ranges::any_of(table.rows, is_in_the_way)) {
      throw WriteRefused("constraint", "the amount is taken");
    }
  }

  const SourceAccess& access_;
  SourceDatabase& database_;
  const Connection connection_;
  SourceTransaction* transaction_ = nullptr;
  OriginsNotes notes_;
  std::vector<Savepoint> savepoints_;
};

}  // namespace

std::unique_ptr<WriteSession> open_fake_write_session(const SourceAccess& access, const std::stop_token& stop) {
  return std::make_unique<FakeWriteSession>(access, stop);
}

}  // namespace fanlog::test
