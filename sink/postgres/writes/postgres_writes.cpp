#include "sink/postgres/writes/postgres_writes.h"

#include <algorithm>

#include "sink/postgres/ddl/database.h"
#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/load/staging.h"
#include "sink/postgres/write/clauses.h"
#include "sink/postgres/write/row_encoding.h"
#include "sink/postgres/writes/triggers.h"
#include "support/log.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr std::chrono::seconds kBetweenLooksAtTriggers{5};
constexpr size_t kKeyBytesPerRead = size_t{1} << 20U;
// No triggers have this fingerprint, so a sink that starts again makes its own anew.
constexpr const char* kStoppedFingerprint = "stopped";

// The classes are those of wrong values and of broken constraints.
bool is_about_rows(const SqlError& refusal) {
  return refusal.sqlstate().starts_with("22") || refusal.sqlstate().starts_with("23");
}

bool has_outbox(Connection& connection, const std::string& sink) {
  return connection.execute("select to_regclass($1) is not null", {Outbox::table_of(sink)}).boolean();
}

}  // namespace

PostgresWrites::PostgresWrites(Session& session, Records& records, const std::string& sink, Runner run,
                               std::function<std::string()> guard_rows)
    : session_(session),
      records_(records),
      sink_(sink),
      run_(std::move(run)),
      outbox_(session, sink),
      journal_(session, sink),
      blocks_(session, sink),
      locks_(session, std::move(guard_rows)) {
  const Result found = session_.connection().execute(
      "select encode(value, 'escape'), to_regclass($3) is not null from fanlog.sink_record where sink = $1 and key = "
      "$2",
      {sink, kTriggersRecord, outbox_.table()});
  if (found.rows() == 0) return;
  fingerprint_ = found.string();
  has_tables_ = found.boolean(0, 1);
  if (has_tables_) blocks_.read();
  awaits_reshape_ = fingerprint_ != fingerprint_triggers(session_.connection(), sink_);
  if (!awaits_reshape_) return;
  log::warning(
      "the triggers _fanlog_* on the target were dropped or disabled, and are made again. What applications have "
      "written "
      "meanwhile does not reach the source; `fanlog compare {}` finds it",
      sink_);
}

void PostgresWrites::begin_reshape() {
  locks_.acquire();
  layouts_.clear();
  writers_.clear();
}

void PostgresWrites::end_reshape(const Shape& shape, const Reshaper& reshaper) {
  bool has_written = false;
  bool has_refusing = false;
  for (const auto& [id, view] : shape.tables) {
    has_written |= view->is_written;
    has_refusing |= view->refuses_writes;
  }
  if (!has_written && !has_refusing && !is_set_up()) return;
  if (has_written) create_tables();
  Connection& connection = session_.connection();
  const TriggerPlan plan = plan_triggers(connection, sink_, outbox_.table(), shape, reshaper);
  for (const int64_t table : install_triggers(connection, sink_, plan)) {
    if (awaits_reshape_ && plan.captured.contains(table)) uncaptured_.insert(plan.captured.at(table));
  }
  note_fingerprint(fingerprint_triggers(connection, sink_));
  if (has_tables_) blocks_.confine(shape, reshaper);
}

void PostgresWrites::stop_capture() {
  if (!is_set_up()) return;
  install_triggers(session_.connection(), sink_, {});
  blocks_.release_all();
  note_fingerprint(kStoppedFingerprint);
}

void PostgresWrites::create_tables() {
  if (std::exchange(has_tables_, true)) return;
  session_.execute(join({outbox_.creation(), journal_.creation(), blocks_.creation()}, ";"));
}

void PostgresWrites::note_fingerprint(const std::string& fingerprint) {
  awaits_reshape_ = false;
  if (std::exchange(fingerprint_, fingerprint) != fingerprint) records_.put(kTriggersRecord, fingerprint);
}

// The next opening of the target mends them.
void PostgresWrites::require_triggers() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_at_triggers_ || awaits_reshape_) return;
  next_look_at_triggers_ = now + kBetweenLooksAtTriggers;
  if (fingerprint_ != fingerprint_triggers(session_.connection(), sink_))
    throw Unavailable("somebody has dropped or disabled one of the triggers _fanlog_* that capture local writes");
}

bool PostgresWrites::has_commits() {
  bool has = false;
  if (has_tables_) run_("read the outbox", nullptr, [&] { has = outbox_.has_commits(); });
  return has;
}

TakenCommits PostgresWrites::take_commits(size_t most_bytes) {
  TakenCommits commits;
  run_("read the outbox", nullptr, [&] {
    locks_.acquire();
    if (has_tables_) commits = outbox_.take(most_bytes);
  });
  return commits;
}

const Layout& PostgresWrites::layout_of(const TableView& view) {
  auto found = layouts_.find(view.id());
  if (found == layouts_.end()) found = layouts_.emplace(view.id(), read_layout(session_, destination_of(view))).first;
  return found->second;
}

void PostgresWrites::lock_rows(const TableView& view, std::span<const Row> keys) {
  run_("lock rows of", &view, [&] { locks_.want_rows(layout_of(view), keys); });
}

void PostgresWrites::lock_tables(std::span<const TableView* const> views) {
  for (const TableView* view : views) locks_.want_table(ddl::quoted_name(*view));
}

std::vector<std::string> PostgresWrites::read_rows(const TableView& view, std::span<const Row> keys) {
  std::vector<std::string> rows;
  run_("read", &view, [&] {
    locks_.acquire();
    const Layout& layout = layout_of(view);
    const Unnested wanted = unnest(layout, layout.key);
    const std::string query =
        fmt::format("select t.{} from only {} as t, {} where {}", join(column_names(layout), ", t."), layout.table,
                    wanted.relation, joins_by_key(layout, wanted.values));
    while (!keys.empty()) {
      session_.plan(layout.planner());
      const Result found = session_.connection().execute_prepared(
          query, to_arrays(layout, layout.key, take_slice(keys, kKeyBytesPerRead)));
      for (int row = 0; row < found.rows(); ++row) {
        std::string& cells = rows.emplace_back();
        for (int column = 0; column < found.columns(); ++column)
          put_cell(cells, found.is_null(row, column) ? Cell::null() : Cell::value(found.text(row, column)));
      }
    }
  });
  return rows;
}

bool PostgresWrites::try_apply(const TableView& view, std::span<const Change> changes) {
  bool has_applied = false;
  run_("apply changes to", &view, [&] {
    locks_.acquire();
    std::unique_ptr<TableWriter>& writer = writers_[view.id()];
    if (!writer) {
      writer = std::make_unique<TableWriter>(session_, reducer_, destination_of(view));
      writer->lost().set_wanted(false);
    }
    // The savepoint travels alone, as an error of an earlier deferred statement is not to be taken for the rows'.
    session_.set_savepoint("attempt");
    session_.connection();
    try {
      has_applied = writer->apply(changes).total() == 0;
      session_.check_deferred_constraints();
      session_.connection();
    } catch (const SqlError& refusal) {
      if (!is_about_rows(refusal)) throw;
      has_applied = false;
      writer->forget_changes();
    }
    has_applied ? session_.release_savepoint("attempt") : session_.roll_back_savepoint("attempt");
  });
  return has_applied;
}

void PostgresWrites::write_journal(std::span<const JournalEntry> entries) {
  if (entries.empty()) return;
  run_("write the journal", nullptr, [&] {
    create_tables();
    if (!is_set_up()) note_fingerprint(fingerprint_triggers(session_.connection(), sink_));
    journal_.write(entries);
  });
}

std::vector<JournalEntry> PostgresWrites::read_journal(std::string_view first, std::string_view end,
                                                       size_t most_bytes) {
  std::vector<JournalEntry> entries;
  if (has_tables_) run_("read the journal", nullptr, [&] { entries = journal_.read(first, end, most_bytes); });
  return entries;
}

std::vector<std::string> PostgresWrites::wanted_blocks() {
  std::vector<std::string> keys;
  if (!has_tables_) return keys;
  run_("look at triggers and sequences", nullptr, [&] {
    require_triggers();
    keys = blocks_.wanted();
  });
  return keys;
}

// The sequence has the source's increment already.
void PostgresWrites::add_block(const std::string& sequence, int64_t first, int64_t last, int64_t /*increment*/) {
  run_("set sequences", nullptr, [&] { blocks_.add(sequence, first, last); });
}

void PostgresWrites::forget_blocks() {
  run_("set sequences", nullptr, [&] { blocks_.forget(); });
}

void require_no_unanswered_writes(Connection& connection, const std::string& sink) {
  if (!has_outbox(connection, sink)) return;
  const std::string outbox = Outbox::table_of(sink);
  const std::string journal = Journal::table_of(sink);
  const std::string any =
      fmt::format("select exists (table {}) or exists (select from {} where key >= $1::bytea and key < $2::bytea)",
                  outbox, journal);
  if (!connection.execute(any, {Parameter::borrowed(kFirstProposalKey), Parameter::borrowed(kEndOfProposalKeys)})
           .boolean())
    return;
  throw Error(Remedy("Run the sink until `fanlog wait {}` returns. To give them up instead, run there: TRUNCATE {}, {}",
                     sink, outbox, journal),
              "the target has local writes that the source has not answered");
}

// Dropping the triggers waits for the applications' open transactions, so none can fill the outbox after the look.
void tear_down_writes(Connection& connection, const std::string& sink) {
  install_triggers(connection, sink, {});
  if (!has_outbox(connection, sink)) return;
  require_no_unanswered_writes(connection, sink);
  Session session(connection);
  // A session's commits are asynchronous otherwise.
  session.execute("reset synchronous_commit");
  SequenceBlocks blocks(session, sink);
  blocks.read();
  blocks.release_all();
  session.execute(
      fmt::format("drop table {}, {}, {}", Outbox::table_of(sink), Journal::table_of(sink), blocks.table()));
}

}  // namespace fanlog::pg
