#include "sink/target/database_target.h"

#include <algorithm>

#include "sink/target/change_writer.h"

namespace fanlog {
namespace {

constexpr size_t kDatabaseBatchBytes = size_t{48} << 20U;

class ByTableWriter final : public ChangeWriter {
 public:
  explicit ByTableWriter(StoredRows& rows) : rows_(rows) {}

  void add(const Position& /*start*/, std::vector<RowSection> sections) override {
    for (RowSection& section : sections) {
      std::vector<Change>& gathered = batch_.changes[section.table];
      for (const RowSection::Transaction& transaction : section.transactions) {
        const std::span<const Change> changes = section.changes_of(transaction);
        gathered.insert(gathered.end(), changes.begin(), changes.end());
      }
      batch_.bytes += section.bytes->size() + section.changes.size() * sizeof(Change);
      batch_.storage.push_back(std::move(section.bytes));
    }
  }

  size_t bytes() const override { return batch_.bytes; }

  bool has_changes() const override {
    return std::any_of(batch_.changes.begin(), batch_.changes.end(),
                       [](const auto& table) { return !table.second.empty(); });
  }

  ChangesByTable* by_table() override { return &batch_.changes; }

  std::map<TableId, Drift> write(const TableViews& views) override {
    std::map<TableId, Drift> drifts;
    for (const auto& [table, changes] : batch_.changes) {
      if (changes.empty()) continue;
      const Drift drift = rows_.apply(*views.at(table), changes);
      if (drift.total() > 0) drifts[table] = drift;
    }
    batch_ = {};
    return drifts;
  }

  Drift write_one(const TableView& view, const Position& /*position*/, const Commit& /*commit*/,
                  const Change& change) override {
    return rows_.apply(view, {&change, 1});
  }

 private:
  struct Batch {
    ChangesByTable changes;
    // The changes point into these.
    std::vector<std::unique_ptr<const std::string>> storage;
    size_t bytes = 0;
  };

  StoredRows& rows_;
  Batch batch_;
};

}  // namespace

TargetTraits DatabaseTarget::traits() const {
  return {.can_take_back_writes = true, .batch_bytes = kDatabaseBatchBytes};
}

std::unique_ptr<ChangeWriter> DatabaseTarget::new_writer() { return std::make_unique<ByTableWriter>(*this); }

}  // namespace fanlog
