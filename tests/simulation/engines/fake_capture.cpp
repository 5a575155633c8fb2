#include "origin/quorum_gate.h"
#include "origin/status.h"
#include "origin/stream/live_writer.h"
#include "origin/writes/receipt_note.h"
#include "support/runtime/pacing.h"
#include "tests/simulation/engines/fake_source.h"

namespace fanlog::test {
namespace {

// Reads the fake source's log into the live lane, as CaptureSession::capture asks of every connector.
class LogReader {
 public:
  LogReader(const SourceAccess& access, const Connection& connection, const OriginContext& origin,
            const CaptureOutput& output, const std::stop_token& stop)
      : access_(access),
        database_(access.database),
        connection_(connection),
        origin_(origin),
        output_(output),
        stop_(stop),
        live_(output.live),
        lane_(output.live.lane()),
        next_(index_of(lane_.source_position())) {}

  void run() {
    output_.recent_commits.start_at(database_.snapshot().first_unseen);
    Every look_up(std::chrono::milliseconds(500));
    do {
      connection_.check();
      const LogIndex first = next_;
      while (next_ < database_.log().size() && origin_.queue.has_room(kLiveLane)) read(database_.log()[next_]);
      const bool looks_up = look_up.due();
      if (looks_up) output_.status.set_progress(next_, database_.log().size());
      if (looks_up || next_ != first || output_.quorum.has_news()) sync_and_confirm(looks_up);
    } while (rest(stop_, std::chrono::milliseconds(10)));
  }

 private:
  void sync_and_confirm(bool with_idle_progress) {
    if (access_.flaw == Flaw::EarlyConfirmation) confirm(lane_.source_position());
    connection_.call();
    SourcePosition synced = live_.sync();
    if (with_idle_progress && synced < lane_.source_position() && origin_.queue.has_room(kLiveLane)) {
      lane_.mark();
      synced = live_.sync();
    }
    confirm(output_.quorum.pass(lane_.next_frame(), synced));
  }

  void confirm(const SourcePosition& position) {
    connection_.call();
    if (index_of(position) <= database_.confirmed) return;
    access_.on_confirm(index_of(position));
    database_.confirmed = index_of(position);
  }

  // It takes a copy, as the log grows while this waits.
  void read(const LogEntry entry) {
    const SourceTransaction& transaction = *entry.transaction;
    const Commit commit{.transaction = transaction.id, .time = entry.time, .source_position = position_of(next_)};
    const SourcePosition end = position_of(++next_);
    if (entry.kind == LogEntry::Kind::Progress) {
      if (sent_early_.try_emplace(transaction.id).second) lane_.begin_early(transaction.id);
      send_early(transaction, entry.writes);
    } else if (entry.kind == LogEntry::Kind::Abort) {
      if (lane_.is_early(transaction.id)) lane_.void_early(transaction.id);
    } else {
      output_.recent_commits.add(transaction.id);
      send_early(transaction, entry.writes);
      lane_.is_early(transaction.id) ? lane_.commit_early(commit, end) : send_in_order(transaction, commit, end);
      if (transaction.marker != 0) origin_.markers.reach(transaction.marker, live_);
    }
    lane_.advance(end);
  }

  // Sends the transaction's writes before `until`, unless its early pieces are void.
  void send_early(const SourceTransaction& transaction, size_t until) {
    if (!lane_.is_early(transaction.id)) return;
    lane_.flush();
    size_t& sent = sent_early_.at(transaction.id);
    for (size_t i = sent; i < until; ++i) {
      const Write& write = transaction.writes[i];
      const bool needs_order = write.kind != Write::Kind::Row && write.kind != Write::Kind::Truncate;
      if (needs_order && lane_.is_early(transaction.id)) lane_.void_early(transaction.id);
    }
    if (!lane_.is_early(transaction.id)) return;
    lane_.resume_early(transaction.id);
    for (; sent < until; ++sent) send(transaction.writes[sent]);
    lane_.pause_early();
  }

  void send_in_order(const SourceTransaction& transaction, const Commit& commit, const SourcePosition& end) {
    lane_.begin(commit);
    for (const Write& write : transaction.writes) {
      await_room();
      send(write);
    }
    if (!transaction.note.empty()) put_receipts(origin_, live_, transaction.note);
    live_.commit(end);
  }

  void await_room() {
    while (!origin_.queue.has_room(kLiveLane)) {
      // The queue can delete only what a sync has released.
      live_.sync();
      if (!rest(stop_, std::chrono::milliseconds(10))) throw Unavailable("interrupted");
    }
  }

  void send(const Write write) {
    connection_.call();
    const TableId id = write.table->id;
    if (write.kind == Write::Kind::Row || write.kind == Write::Kind::Truncate) {
      if (live_.scheme().catalog.table(id) != nullptr && !live_.scheme().stale.contains(id)) send_row(write);
      return;
    }
    CatalogChange change;
    Definition definition = definition_of(*write.table);
    write.kind == Write::Kind::Drop ? change.dropped.push_back(definition.key)
                                    : change.defined.push_back(std::move(definition));
    if (write.creates_table) change.born = {id};
    if (write.kind == Write::Kind::Rewrite) change.rewritten = {id};
    live_.put_event(live_.scheme().change_for(std::move(change)));
  }

  // Like PostgreSQL, it logs no more of a row than it must.
  void send_row(const Write& write) {
    const Table& table = *write.table;
    const std::vector<ColumnId> columns = columns_of(table);
    std::vector<Cell> before;
    std::vector<Cell> after;
    if (write.after) after = after_.of(*write.after, columns);
    const bool keeps_key = write.before && write.after && (*write.before)[kIdColumn] == (*write.after)[kIdColumn];
    if (write.before && (table.logs_old_rows || !keeps_key)) before = before_.of(*write.before, columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!before.empty() && !table.logs_old_rows && columns[i] != kIdColumn) before[i] = Cell::unchanged();
      if (columns[i] != kNoteColumn || !write.before || !write.after) continue;
      const uint32_t note = (*write.after)[kNoteColumn];
      if (note >= kFirstLargeNote && note == (*write.before)[kNoteColumn]) after[i] = Cell::unchanged();
    }
    const Operation with_old_row = write.after ? Operation::Update : Operation::Delete;
    const Operation without = write.after ? Operation::Insert : Operation::Truncate;
    live_.router(table.id).route(write.before ? with_old_row : without, before, after, lane_);
  }

  const SourceAccess& access_;
  SourceDatabase& database_;
  const Connection& connection_;
  const OriginContext& origin_;
  const CaptureOutput& output_;
  const std::stop_token& stop_;
  LiveWriter& live_;
  LaneWriter& lane_;
  LogIndex next_;
  // How many writes of each large transaction have been sent.
  std::map<TransactionId, size_t> sent_early_;
  RowCells before_;
  RowCells after_;
};

class FakeCapture final : public CaptureSession {
 public:
  FakeCapture(const SourceAccess& access, const OriginContext& origin, const std::stop_token& stop)
      : access_(access), database_(access.database), origin_(origin), stop_(stop), connection_(access.connect(stop)) {}

  std::string identity() override { return std::string(kFakeSourceIdentity); }

  std::optional<LogReservation> find_reservation() override {
    connection_.call();
    if (!database_.confirmed) return std::nullopt;
    return LogReservation{.position = position_of(*database_.confirmed)};
  }

  SourcePosition set_up(const Rules& /*rules*/, const Wait& /*wait*/) override {
    connection_.call();
    if (!database_.confirmed) database_.confirmed = database_.log().size();
    return position_of(*database_.confirmed);
  }

  std::string find_gap(const SourcePosition& position) override {
    connection_.call();
    const bool has_gap = index_of(position) < database_.confirmed;
    access_.trace.expect(!has_gap, "needs the source's log from {}, having confirmed it up to {}", index_of(position),
                         database_.confirmed.value_or(0));
    return has_gap ? "the log is gone" : "";
  }

  void capture(const CaptureOutput& output) override { LogReader(access_, connection_, origin_, output, stop_).run(); }

 private:
  const SourceAccess& access_;
  SourceDatabase& database_;
  const OriginContext& origin_;
  const std::stop_token stop_;
  const Connection connection_;
};

}  // namespace

std::unique_ptr<CaptureSession> open_fake_capture(const SourceAccess& access, const OriginContext& origin,
                                                  const std::stop_token& stop) {
  return std::make_unique<FakeCapture>(access, origin, stop);
}

}  // namespace fanlog::test
