#include <algorithm>

#include "support/runtime/pacing.h"
#include "tests/simulation/engines/fake_source.h"

namespace fanlog::test {
namespace {

class FakeReads final : public ReadSession {
 public:
  FakeReads(const SourceAccess& access, const std::stop_token& stop)
      : access_(access), database_(access.database), stop_(stop), connection_(access.connect(stop)) {}

  void write_marker(MarkerId id) override { write_fake_marker(access_, connection_, id); }
  void reset() override { connection_.call(); }
  SourcePosition log_end() override { return position_of(database_.log().size()); }

  Snapshot current_snapshot() override {
    connection_.call();
    Snapshot snapshot = database_.snapshot();
    if (access_.flaw == Flaw::NoWaitForVisibility) snapshot.open.clear();
    return snapshot;
  }

  void await_unlisted_commits(TransactionId listed_from) override {
    const auto is_hidden = [&](const auto& one) { return one->visible_at && one->id < listed_from; };
    wait_while([&] { return std::ranges::any_of(database_.open(), is_hidden); });
  }

  std::unique_ptr<TableReader> read_table(const Table& table, ReadOptions options) override {
    return std::make_unique<Reader>(*this, table, std::move(options));
  }

 private:
  class Reader final : public TableReader {
   public:
    Reader(FakeReads& session, const Table& table, ReadOptions options)
        : session_(session),
          database_(session.database_),
          table_(table),
          columns_(columns_of(table)),
          is_ordered_(!table.key.empty() && !options.in_one_snapshot),
          may_keep_snapshot_(options.may_keep_snapshot && !is_ordered_),
          bookmark_(std::move(options.after)) {}

    TableRange begin_range() override {
      if (!range_.keeps_snapshot) range_ = take_snapshot();
      end_ = may_keep_snapshot_ ? std::min(rows_.size(), next_ + session_.access_.range_rows) : rows_.size();
      range_.keeps_snapshot = end_ < rows_.size();
      return range_;
    }

    TableRange take_snapshot() {
      session_.wait_while([&] { return database_.is_locked(table_.id); });
      times_locked_ = database_.times_locked(table_.id);
      const Rows& all = find_table().rows;
      const uint32_t after = bookmark_.key.empty() ? 0 : value_of(kIdColumn, bookmark_.key.front()).value();
      const size_t limit = is_ordered_ ? session_.access_.range_rows : SIZE_MAX;
      rows_.clear();
      for (const Values& row : all) {
        if (row[0] > after && rows_.size() < limit) rows_.push_back(row);
      }
      is_last_ = rows_.size() < limit;
      next_ = 0;
      return {.snapshot = database_.snapshot(),
              .anchor = session_.log_end(),
              .rows_expected = all.size(),
              .is_large = all.size() > session_.access_.range_rows,
              .ordered = is_ordered_};
    }

    const std::vector<Cell>* next_row() override {
      session_.connection_.call();
      give_way();
      if (next_ == end_) {
        done_ = is_last_ && !range_.keeps_snapshot;
        return nullptr;
      }
      const Values& row = rows_[next_++];
      if (is_ordered_) bookmark_ = {.key = {text_of(kIdColumn, row[kIdColumn])}, .order = "by id"};
      return &cells_.of(row, columns_);
    }

    void give_way() override {
      if (database_.times_locked(table_.id) != times_locked_) throw Unavailable("DDL is waiting for the table");
      if (std::exchange(database_.refuses_a_read, false)) throw Error("a page of it cannot be read");
    }

    const std::vector<Cell>& generated_values() const override { return no_values_; }
    const Bookmark& bookmark() const override { return bookmark_; }
    bool done() const override { return done_; }

   private:
    const SourceTable& find_table() const {
      const auto found = database_.visible().find(table_.id);
      if (found == database_.visible().end()) throw Error("the table is gone");
      for (const ColumnId column : columns_) {
        if (found->second->definition->column(column) == nullptr) throw Error("a column is gone");
      }
      return *found->second;
    }

    FakeReads& session_;
    SourceDatabase& database_;
    const Table& table_;
    const std::vector<ColumnId> columns_;
    const bool is_ordered_;
    const bool may_keep_snapshot_;
    Bookmark bookmark_;
    // These describe the range that is being read.
    TableRange range_;
    Rows rows_;
    size_t next_ = 0;
    size_t end_ = 0;
    uint64_t times_locked_ = 0;
    bool is_last_ = false;
    bool done_ = false;
    RowCells cells_;
    const std::vector<Cell> no_values_;
  };

  void wait_while(const std::function<bool()>& is_hindered) const {
    for (connection_.call(); is_hindered(); connection_.call()) rest(stop_, std::chrono::milliseconds(20));
  }

  const SourceAccess& access_;
  SourceDatabase& database_;
  const std::stop_token stop_;
  const Connection connection_;
};

}  // namespace

std::unique_ptr<ReadSession> open_fake_reads(const SourceAccess& access, const std::stop_token& stop) {
  return std::make_unique<FakeReads>(access, stop);
}

}  // namespace fanlog::test
