#include "sink/audit/table_comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "scheme/rules/hasher.h"
#include "sink/target/net_changes.h"
#include "sink/target/row_text.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

constexpr size_t kMostNamedRows = 20;

// Hashes packed rows.
class Keys {
 public:
  explicit Keys(const TableView& view) : hasher_(hasher_for(view)) {}

  uint64_t of(Row row) {
    unpack(row, cells_);
    return hasher_.key_hash(cells_);
  }
  // The keys of the rows that a change touches. They are the same if that is one row.
  std::pair<uint64_t, uint64_t> of(const Change& change) {
    const uint64_t before = of(change.before.empty() ? change.after : change.before);
    return {before, change.operation == Operation::Delete ? before : of(change.after)};
  }

 private:
  RowHasher hasher_;
  std::vector<Cell> cells_;
};

std::vector<Change> changes_that(const Snapshot& snapshot, bool saw, const std::vector<RowSection>& sections) {
  std::vector<Change> chosen;
  for (const RowSection& section : sections) {
    for (const RowSection::Transaction& transaction : section.transactions) {
      const std::span<const Change> changes = section.changes_of(transaction);
      if (snapshot.saw(transaction.commit.transaction) == saw)
        chosen.insert(chosen.end(), changes.begin(), changes.end());
    }
  }
  return chosen;
}

std::string pack(std::span<const Cell> cells) {
  std::string row;
  for (const Cell cell : cells) put_cell(row, cell);
  return row;
}

// Counts the target's rows up and the source's down. What does not cancel out differs.
class Balance {
 public:
  Balance(const TableView& view, const AuditRequest& request, const AuditResult& source)
      : hasher_(hasher_for(view)),
        digests_(source.digests),
        mask_((request.range_count != 0 ? request.range_count : source.digests.size()) - 1),
        ranges_(request.ranges.begin(), request.ranges.end()) {
    if (!digests_.empty()) return;
    for (ByteReader rows(source.rows); !rows.done();) count(rows.sized(), -1);
  }

  void count(Row row, int weight) {
    unpack(row, cells_);
    count(cells_, weight);
  }

  void count(std::span<const Cell> cells, int weight) {
    const auto range = static_cast<uint32_t>(hasher_.key_hash(cells) & mask_);
    if (!digests_.empty()) {
      digests_[range] -= static_cast<uint64_t>(weight) * hasher_.row_hash(cells);
    } else if (ranges_.contains(range) && bytes_ <= 2 * kMostAuditedRowBytes) {
      const auto [entry, is_new] = rows_.try_emplace(hasher_.row_hash(cells));
      if (is_new) entry->second.row = pack(cells);
      if (is_new) bytes_ += entry->second.row.size();
      if ((entry->second.count += weight) == 0) rows_.erase(entry);
    }
  }

  void settle(Difference& difference) const {
    for (uint32_t range = 0; range < digests_.size(); ++range) {
      if (digests_[range] != 0) difference.ranges.push_back(range);
    }
    difference.too_many_rows = bytes_ > 2 * kMostAuditedRowBytes;
    if (difference.too_many_rows) return;
    for (const auto& [hash, entry] : rows_) {
      std::vector<std::string>& side = entry.count > 0 ? difference.surplus : difference.lacking;
      side.insert(side.end(), static_cast<size_t>(std::abs(entry.count)), entry.row);
    }
  }

 private:
  struct Entry {
    std::string row;
    int64_t count = 0;
  };

  RowHasher hasher_;
  std::vector<uint64_t> digests_;
  uint64_t mask_;
  std::unordered_set<uint32_t> ranges_;
  std::unordered_map<uint64_t, Entry> rows_;
  size_t bytes_ = 0;
  std::vector<Cell> cells_;
};

// Keeps such a balance for the generated columns of which the source sent digests.
class GeneratedBalance {
 public:
  GeneratedBalance(const TableView& view, const AuditResult& source, RowScan& scan) : hasher_(hasher_for(view)) {
    if (source.digests.empty()) return;
    const GeneratedDigests sent = decode_generated_digests(source.rows);
    for (const TableView::Kept& kept : view.columns) {
      const auto digest = sent.find(kept.column->id);
      if (digest == sent.end()) continue;
      columns_.push_back(kept.name);
      digests_.push_back(digest->second);
    }
    if (!columns_.empty() && !scan.add_generated(columns_)) columns_.clear();
  }

  size_t columns() const { return columns_.size(); }

  void count(std::span<const Cell> cells, std::span<const Cell> values) {
    if (columns_.empty()) return;
    const uint64_t row_hash = hasher_.row_hash(cells);
    for (size_t i = 0; i < columns_.size(); ++i) digests_[i] -= generated_hash(row_hash, values[i]);
  }

  // A row that comes from the stream has no generated values, so the target works them out.
  void count(Row row, RowScan& scan) {
    if (columns_.empty()) return;
    unpack(row, cells_);
    count(cells_, scan.generate(cells_));
  }

  void settle(Difference& difference) const {
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (digests_[i] != 0) difference.generated.push_back(columns_[i]);
    }
  }

 private:
  RowHasher hasher_;
  std::vector<std::string> columns_;
  std::vector<uint64_t> digests_;
  std::vector<Cell> cells_;
};

}  // namespace

Difference compare_table(const TableView& view, RowScan& scan, const std::vector<RowSection>& since_point,
                         const AuditRequest& request, const AuditResult& source) {
  Balance balance(view, request, source);
  RowHasher hasher = hasher_for(view);
  Keys keys(view);
  const std::vector<Change> seen = changes_that(source.snapshot, true, since_point);
  // The rows that those changes touch: one for a key, or without a key all that are alike.
  std::unordered_map<uint64_t, std::vector<std::string>> touched;
  for (const Change& change : seen) {
    const auto [before, after] = keys.of(change);
    touched[before];
    touched[after];
  }

  Difference difference;
  GeneratedBalance generated(view, source, scan);
  scan.run([&](const std::vector<Cell>& scanned) {
    ++difference.rows_read;
    const std::span<const Cell> cells = std::span(scanned).first(scanned.size() - generated.columns());
    const auto held = touched.empty() ? touched.end() : touched.find(hasher.key_hash(cells));
    if (held != touched.end() && (!hasher.has_key() || held->second.empty()))
      return held->second.push_back(pack(cells));
    balance.count(cells, 1);
    generated.count(cells, std::span(scanned).last(generated.columns()));
  });
  // The changes are laid over as the target applies them, so a row that is not there is not deleted.
  for (const Change& change : seen) {
    const auto [before, after] = keys.of(change);
    std::optional<std::string> old;
    if (std::vector<std::string>& rows = touched[before]; change.operation != Operation::Insert && !rows.empty()) {
      old = std::move(rows.back());
      rows.pop_back();
    }
    if (change.operation == Operation::Delete) continue;
    if (hasher.has_key()) touched[after].clear();
    touched[after].push_back(old ? fill_unchanged_cells(change.after, *old) : std::string(change.after));
  }
  for (const auto& [key, rows] : touched) {
    for (const std::string& row : rows) balance.count(row, 1);
  }
  balance.settle(difference);
  if (!difference.empty()) return difference;
  for (const auto& [key, rows] : touched) {
    for (const std::string& row : rows) generated.count(row, scan);
  }
  generated.settle(difference);
  return difference;
}

AuditFinding describe_difference(const TableView& view, const Difference& difference) {
  AuditFinding finding{.table = view.table().name.text(), .summary = "too many rows differ to name them"};
  if (!difference.generated.empty()) {
    finding.summary = fmt::format(
        "the generated values of {} differ, though all other values are equal. `fanlog check` compares the locales",
        join(difference.generated, ", "));
  }
  if (difference.surplus.empty() && difference.lacking.empty()) return finding;
  Keys keys(view);
  std::unordered_set<uint64_t> surplus_keys;
  std::unordered_set<uint64_t> changed_keys;
  for (const std::string& row : difference.surplus) surplus_keys.insert(keys.of(row));
  const auto name = [&](Row row, std::string_view how) {
    if (finding.rows.size() < kMostNamedRows)
      finding.rows.push_back(fmt::format("{} {}", describe_key(view, row), how));
  };
  for (const std::string& row : difference.lacking) {
    const bool changed = surplus_keys.contains(keys.of(row));
    if (changed) changed_keys.insert(keys.of(row));
    name(row, changed ? "differs" : "is missing");
  }
  for (const std::string& row : difference.surplus) {
    if (!changed_keys.contains(keys.of(row))) name(row, "is only on the target");
  }
  std::sort(finding.rows.begin(), finding.rows.end());
  finding.summary =
      fmt::format("{} changed, {} missing, {} only on the target", changed_keys.size(),
                  difference.lacking.size() - changed_keys.size(), difference.surplus.size() - changed_keys.size());
  return finding;
}

std::vector<Change> plan_repair(const TableView& view, const Difference& difference,
                                const std::vector<RowSection>& since_point, const Snapshot& snapshot) {
  Keys keys(view);
  std::unordered_set<uint64_t> wrong;
  for (const std::string& row : difference.surplus) wrong.insert(keys.of(row));
  for (const std::string& row : difference.lacking) wrong.insert(keys.of(row));

  // A repair writes the source's row and then replays its later changes. That is unsafe for a key change, which
  // involves two rows, and for any change in a table without a key. Such rows are left out of this repair.
  const std::vector<Change> later = changes_that(snapshot, false, since_point);
  for (const Change& change : later) {
    const auto [before, after] = keys.of(change);
    if (before == after && !view.key.empty()) continue;
    wrong.erase(before);
    wrong.erase(after);
  }
  std::vector<Change> repair;
  for (const std::string& row : difference.surplus) {
    if (wrong.contains(keys.of(row))) repair.push_back({Operation::Delete, row, {}});
  }
  for (const std::string& row : difference.lacking) {
    if (wrong.contains(keys.of(row))) repair.push_back({Operation::Insert, {}, row});
  }
  for (const Change& change : later) {
    if (wrong.contains(keys.of(change).first)) repair.push_back(change);
  }
  return repair;
}

}  // namespace fanlog
