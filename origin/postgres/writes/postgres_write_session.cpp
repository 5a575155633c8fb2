#include "origin/postgres/writes/postgres_write_session.h"

#include <algorithm>

#include "origin/postgres/catalog/id_map.h"
#include "origin/postgres/catalog/polite_locks.h"
#include "origin/postgres/setup.h"
#include "origin/postgres/writes/lock_patience.h"
#include "origin/postgres/writes/row_statements.h"
#include "origin/postgres/writes/write_objects.h"
#include "origin/postgres/writes/write_tables.h"
#include "scheme/value.h"
#include "support/postgres/psql_script.h"

namespace fanlog::pg_source {
namespace {

// The server keeps a plan for each set of columns that was ever written.
constexpr size_t kMostRowStatements = 1000;

constexpr const char* kSequencesOfTable = R"(
  with family as (select $1::oid as id union select relid from pg_partition_ancestors($1::oid))
  select seqrelid from pg_sequence where seqrelid in (
    select refobjid from family join pg_attrdef d on adrelid = id
      join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid and refclassid = 'pg_class'::regclass
    union
    select objid from family
      join pg_depend on refclassid = 'pg_class'::regclass and refobjid = id and classid = 'pg_class'::regclass))";

std::vector<ColumnId> columns_numbered(const Table& table, std::string_view numbers) {
  std::vector<Cell> elements;
  std::string storage;
  value::parse_array(numbers, elements, storage);
  std::vector<ColumnId> ids;
  for (const Column& column : table.columns) {
    if (std::ranges::count(elements, Cell::value(std::to_string(column.source_id))) > 0) ids.push_back(column.id);
  }
  return ids;
}

// Statements for rows run inside a savepoint and under the application's search_path. All others run outside, under
// the pinned one.
class PostgresWriteSession final : public WriteSession {
 public:
  PostgresWriteSession(pg::Connection source, const std::string& origin, std::function<std::string()> source_ids)
      : source_(std::move(source)),
        slot_(slot_name(origin)),
        role_(pg::role_of(source_)),
        source_ids_(std::move(source_ids)),
        tables_(source_, slot_),
        patience_(source_) {
    install_write_objects(source_, origin);
    source_.execute("set enable_seqscan = off");
  }

  std::string identity() override { return source_identity(source_); }
  std::map<std::string, uint64_t> count_refused() override { return tables_.count_refused(); }
  void trim_overwritten(const std::string& sink, std::chrono::seconds most_age, uint64_t most_bytes) override {
    tables_.trim_overwritten(sink, most_age, most_bytes);
  }

  void begin() override {
    if (row_statements_.size() > kMostRowStatements) {
      row_statements_.clear();
      source_.forget_prepared();
    }
    source_.execute(fmt::format(
        "begin; select pg_advisory_xact_lock(hashtextextended('writes of {}', 0)); set constraints all deferred",
        slot_));
    patience_.reset();
    depth_ = 0;
    close_tables();
  }

  void commit(std::string_view note) override {
    source_.execute(note.empty() ? "commit"
                                 : fmt::format("select pg_logical_emit_message(true, '{}', '{}'::bytea); commit",
                                               kWriteNotePrefix, value::bytes_text(note)));
  }

  void roll_back() override { source_.execute("rollback"); }

  void set_savepoint() override {
    source_.execute("savepoint writes; set local search_path to default; " + patience_.setting());
    ++depth_;
  }

  void roll_back_to_savepoint() override {
    close_tables();
    source_.execute("rollback to writes; release writes; " + settings_at(--depth_));
  }

  void release_savepoint() override { source_.execute("release writes; " + settings_at(--depth_)); }

  TableEffects open_table(const Table& table) override { return open(table).effects; }

  std::vector<std::optional<std::string>> read_rows(const RowsToRead& wanted) override {
    const std::string sql = open(wanted.table).statements->read(wanted, patience_.statement_time());
    std::vector<std::optional<std::string>> rows;
    rows.reserve(wanted.keys.size());
    while (rows.size() < wanted.keys.size()) {
      pg::Parameters keys;
      add_arrays(keys, wanted.keys.subspan(rows.size()), wanted.key_columns.size());
      const pg::Result found = run(wanted.table, sql, keys);
      for (int row = 0; row < found.rows(); ++row) {
        std::optional<std::string>& packed = rows.emplace_back();
        if (found.is_null(row, 0)) continue;
        packed.emplace();
        for (int column = 1; column < found.columns(); ++column) {
          put_cell(*packed, found.is_null(row, column) ? Cell::null() : Cell::value(found.text(row, column)));
        }
      }
    }
    return rows;
  }

  uint64_t write_rows(const RowsToWrite& change) override {
    pg::Parameters arrays;
    if (change.operation != Operation::Insert) add_arrays(arrays, change.keys, change.table.key.size());
    add_arrays(arrays, change.rows, change.columns.size());
    return run(change.table, open(change.table).statements->write(change), arrays).affected();
  }

  void check_deferred_constraints() override {
    judged(nullptr, [&] { return source_.execute("set constraints all immediate; set constraints all deferred"); });
  }

  bool stores_alike(const Table& table, const Column& column, std::string_view one, std::string_view other) override {
    const pg::Result both = run(table, open(table).statements->compare(table, column),
                                {pg::Parameter::borrowed(one), pg::Parameter::borrowed(other)});
    return both.text(0, 0) == both.text(0, 1);
  }

  LedgerRecords read_records(std::span<const std::string> keys) override { return tables_.read_records(keys); }
  LedgerRecords scan_records(const std::string& from, const std::string& to, size_t most) override {
    return tables_.scan_records(from, to, most);
  }
  void write_records(const LedgerRecords& records) override { tables_.write_records(records); }

  uint64_t keep_refused(const RefusedWrite& refused) override { return tables_.keep_refused(refused); }
  void keep_refused_piece(uint64_t id, uint64_t index, const Proposal& piece) override {
    tables_.keep_refused_piece(id, index, piece);
  }
  std::map<uint64_t, std::string> list_refused(uint64_t after, size_t most, bool with_overwritten) override {
    return tables_.list_refused(after, most, with_overwritten);
  }
  std::optional<Proposal> read_refused_piece(uint64_t id, uint64_t index) override {
    return tables_.read_refused_piece(id, index);
  }
  void forget_refused(std::span<const uint64_t> ids) override { tables_.forget_refused(ids); }

  SequenceBlock reserve_block(const Definition& sequence, uint64_t count) override {
    const uint64_t oid = sequence_oids_.at(sequence.key);
    SequenceBlock block;
    const auto reserve = [&] {
      const pg::Result ends = source_.execute("select * from fanlog.write_reserve($1::oid, $2::int8)",
                                              {std::to_string(oid), std::to_string(count)});
      block = {.first = ends.integer(0, 0), .last = ends.integer(0, 1), .increment = ends.integer(0, 2)};
    };
    try {
      source_.execute("set local search_path = pg_catalog");
      if (sequence_locks_.attempt(source_, oid, catalog::PoliteLocks::Mode::Exclusive, reserve)) return block;
    } catch (const pg::SqlError& refusal) {
      throw WriteRefused("sequence", refusal.what());
    }
    throw WriteDelayed("an open transaction on the source has drawn from its sequence");
  }

  std::vector<std::string> sequences_of(const Table& table) override {
    const catalog::IdMap ids(source_ids_());
    const pg::Result found = source_.execute(kSequencesOfTable, {std::to_string(table.source_id)});
    std::vector<std::string> keys;
    for (int row = 0; row < found.rows(); ++row) {
      keys.push_back(ids.key("pg_class:" + found.string(row)));
      sequence_oids_[keys.back()] = static_cast<uint64_t>(found.integer(row));
    }
    return keys;
  }

 private:
  struct OpenTable {
    // Whether this transaction holds the lock under which the rest was read.
    bool is_open = false;
    TableEffects effects;
    std::string fingerprint;
    std::optional<RowStatements> statements;
  };

  std::string settings_at(size_t depth) const {
    return depth > 0 ? patience_.setting() : "set local search_path = pg_catalog; set local lock_timeout = 0";
  }

  void close_tables() {
    for (const uint64_t oid : std::exchange(opened_, {})) known_[oid].is_open = false;
  }

  OpenTable& open(const Table& table) {
    OpenTable& known = known_[table.source_id];
    if (known.is_open) return known;
    const pg::Parameters oid{std::to_string(table.source_id)};
    const pg::Result facts = run(table, "select * from fanlog.write_open_table($1::pg_catalog.oid)", oid);
    if (facts.rows() == 0) throw WriteDelayed("{} has just been dropped", table.name.text());
    if (std::string fingerprint = facts.string(0, 0) + facts.string(0, 1); fingerprint != known.fingerprint) {
      // A prepared statement may not change the types of its result.
      if (known.statements) source_.forget_prepared();
      known.statements.emplace(facts.string(),
                               run(table, "select * from fanlog.write_columns($1::pg_catalog.oid)", oid));
      known.fingerprint = std::move(fingerprint);
    }
    const auto events = static_cast<uint64_t>(facts.integer(0, 2));
    known.effects = {.on_insert = (events & 4U) != 0,
                     .on_update = (events & 16U) != 0,
                     .on_delete = (events & 8U) != 0,
                     .rewrites_updates = facts.boolean(0, 3),
                     .cascading_columns = columns_numbered(table, facts.text(0, 4)),
                     .checked_columns = columns_numbered(table, facts.text(0, 5))};
    known.is_open = true;
    opened_.push_back(table.source_id);
    return known;
  }

  pg::Result run(const Table& table, const std::string& sql, const pg::Parameters& parameters) {
    row_statements_.insert(std::hash<std::string>()(sql));
    return judged(&table, [&] { return source_.execute_prepared(sql, parameters); });
  }

  // Tells the errors that are the fault of the rows from those that waiting or the operator can mend.
  pg::Result judged(const Table* table, const std::function<pg::Result()>& statement) {
    patience_.reconsider();
    try {
      return statement();
    } catch (const pg::SqlError& error) {
      const std::string& state = error.sqlstate();
      const std::string place = table != nullptr ? table->name.text() + ": " : "";
      const auto is_of = [&](std::initializer_list<std::string_view> states) {
        return std::ranges::any_of(states, [&](std::string_view start) { return state.starts_with(start); });
      };
      if (error.context().find(" at RAISE") != std::string::npos && !is_of({"40"})) {
        throw WriteRefused("constraint", place + error.what());
      }
      if (is_of({"55P03", "40P01"})) {
        patience_.note_timeout();
        throw WriteDelayed("{}an open transaction on the source holds a lock that they need", place);
      }
      if (state == "42501" && std::string_view(error.what()).find("row-level security") != std::string_view::npos) {
        throw WriteDelayed(Remedy("Run on the source: ALTER ROLE {} BYPASSRLS", role_), "{}{}", place, error.what());
      }
      if (state == "42501") {
        throw WriteDelayed(
            Remedy("Grant that to the role {}; `fanlog check` names what the written tables need", role_), "{}{}",
            place, error.what());
      }
      if (is_of({"22", "428C9", "54"})) throw WriteRefused("value", place + error.what());
      if (is_of({"25", "3F", "40", "42", "53", "55", "57", "58", "XX"}))
        throw WriteDelayed("{}{}", place, error.what());
      throw WriteRefused("constraint", place + error.what());
    }
  }

  pg::Connection source_;
  const std::string slot_;
  const std::string role_;
  const std::function<std::string()> source_ids_;
  WriteTables tables_;
  LockPatience patience_;
  size_t depth_ = 0;
  // These go by the source's oids.
  std::map<uint64_t, OpenTable> known_;
  std::vector<uint64_t> opened_;
  // The hashes of those that have been prepared.
  std::set<size_t> row_statements_;
  std::map<std::string, uint64_t> sequence_oids_;
  catalog::PoliteLocks sequence_locks_;
};

}  // namespace

std::unique_ptr<WriteSession> open_write_session(pg::Connection source, const std::string& origin,
                                                 std::function<std::string()> source_ids) {
  return std::make_unique<PostgresWriteSession>(std::move(source), origin, std::move(source_ids));
}

}  // namespace fanlog::pg_source
