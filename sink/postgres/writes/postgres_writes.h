#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <set>
#include <unordered_map>
#include <utility>

#include "sink/postgres/records.h"
#include "sink/postgres/write/table_writer.h"
#include "sink/postgres/writes/journal.h"
#include "sink/postgres/writes/outbox.h"
#include "sink/postgres/writes/row_locks.h"
#include "sink/postgres/writes/sequence_blocks.h"
#include "sink/target/local_writes.h"

namespace fanlog::pg {

// A sink that has ever had triggers keeps their fingerprint in this record. Without it, nothing here does any work.
constexpr const char* kTriggersRecord = "triggers";

// The part of a PostgreSQL target that lets applications write it, or keeps them from that.
class PostgresWrites final : public LocalWrites {
 public:
  // Runs statements as the target runs its own: with their waits watched, and with `what` in their errors.
  using Runner = std::function<void(std::string_view what, const TableView* view, const std::function<void()>& work)>;

  // `session` and `records` must outlive this object. `guard_rows` is for RowLocks.
  PostgresWrites(Session& session, Records& records, const std::string& sink, Runner run,
                 std::function<std::string()> guard_rows);

  // Whether the triggers are not as the sink left them.
  bool awaits_reshape() const { return awaits_reshape_; }
  // Call the first before a change of shape, and one of the others when the target has that shape.
  void begin_reshape();
  void end_reshape(const Shape& shape, const Reshaper& reshaper);
  // Makes the database an ordinary one again, but keeps what is in the outbox and the journal.
  void stop_capture();
  bool is_set_up() const { return fingerprint_.has_value(); }

  // Takes the locks that `lock_rows` and `lock_tables` have asked for. Call it before any write of the target's own.
  void acquire_locks() { locks_.acquire(); }
  std::vector<SequenceValue> divert(const std::vector<SequenceValue>& values) { return blocks_.divert(values); }
  std::vector<std::string> warnings() const { return blocks_.warnings(); }

  bool has_commits() override;
  TakenCommits take_commits(size_t most_bytes) override;
  std::set<TableId> take_uncaptured_tables() override { return std::exchange(uncaptured_, {}); }
  void lock_rows(const TableView& view, std::span<const Row> keys) override;
  void lock_tables(std::span<const TableView* const> views) override;
  bool has_one_writer() const override { return false; }
  std::vector<std::string> read_rows(const TableView& view, std::span<const Row> keys) override;
  bool try_apply(const TableView& view, std::span<const Change> changes) override;
  void write_journal(std::span<const JournalEntry> entries) override;
  std::vector<JournalEntry> read_journal(std::string_view first, std::string_view end, size_t most_bytes) override;
  std::vector<std::string> wanted_blocks() override;
  uint64_t block_size(const std::string& sequence) override { return blocks_.size_for(sequence); }
  void add_block(const std::string& sequence, int64_t first, int64_t last, int64_t increment) override;
  void forget_blocks() override;

 private:
  void create_tables();
  void note_fingerprint(const std::string& fingerprint);
  void require_triggers();
  const Layout& layout_of(const TableView& view);

  Session& session_;
  Records& records_;
  std::string sink_;
  Runner run_;
  Outbox outbox_;
  Journal journal_;
  SequenceBlocks blocks_;
  RowLocks locks_;
  Reducer reducer_;
  std::unordered_map<TableId, Layout> layouts_;
  std::unordered_map<TableId, std::unique_ptr<TableWriter>> writers_;
  std::optional<std::string> fingerprint_;
  std::set<TableId> uncaptured_;
  bool has_tables_ = false;
  bool awaits_reshape_ = false;
  std::chrono::steady_clock::time_point next_look_at_triggers_;
};

// Throws an Error if the target has a local commit whose outcome the sink has not seen.
void require_no_unanswered_writes(Connection& connection, const std::string& sink);
// Requires that, and removes the sink's triggers and the tables above in the caller's transaction.
void tear_down_writes(Connection& connection, const std::string& sink);

}  // namespace fanlog::pg
