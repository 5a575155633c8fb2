#pragma once

#include "sink/target/local_writes.h"
#include "tests/simulation/engines/fake_target.h"

namespace fanlog::test {

// The part of a fake target that takes local writes. Applications may commit between any two of its calls, unless the
// database has one writer at a time.
class FakeLocalWrites final : public LocalWrites {
 public:
  FakeLocalWrites(const TargetAccess& access, const Connection& connection)
      : access_(access), database_(access.database), connection_(connection) {}

  bool has_commits() override;
  TakenCommits take_commits(size_t most_bytes) override;
  void lock_rows(const TableView& view, std::span<const Row> keys) override;
  void lock_tables(std::span<const TableView* const> views) override;
  bool has_one_writer() const override { return database_.has_one_writer; }
  std::vector<std::string> read_rows(const TableView& view, std::span<const Row> keys) override;
  bool try_apply(const TableView& view, std::span<const Change> changes) override;
  void write_journal(std::span<const JournalEntry> entries) override;
  std::vector<JournalEntry> read_journal(std::string_view first, std::string_view end, size_t most_bytes) override;
  std::vector<std::string> wanted_blocks() override { return {}; }
  void add_block(const std::string& /*sequence*/, int64_t /*first*/, int64_t /*last*/, int64_t /*step*/) override {}
  void forget_blocks() override { access_.trace.count("backup noticed by a receipt"); }

 private:
  SinkTransaction& open();
  const TargetTable& live_table(const TableView& view);

  const TargetAccess& access_;
  TargetDatabase& database_;
  const Connection& connection_;
  std::optional<LocalCommit> last_part_;
};

// Applies the changes one by one, and says whether the table's unique index has let each of them through.
bool keeps_amounts_unique(const TargetTable& table, std::span<const Change> changes);

}  // namespace fanlog::test
