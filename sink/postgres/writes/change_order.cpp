#include "sink/postgres/writes/change_order.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace fanlog::pg {
namespace {

constexpr size_t kNoChange = SIZE_MAX;

// Few transactions change one table twice with anything but inserts.
bool may_be_out_of_order(std::span<const CapturedChange> captured) {
  constexpr size_t kMostCompared = 16;
  return std::ranges::any_of(captured, [&](const CapturedChange& one) {
    const auto is_of_its_table = [&](const CapturedChange& other) { return other.change.table == one.change.table; };
    return !one.change.before.empty() &&
           (captured.size() > kMostCompared || std::ranges::count_if(captured, is_of_its_table) > 1);
  });
}

class ChangeOrder {
 public:
  explicit ChangeOrder(std::span<const CapturedChange> captured) : captured_(captured), links_(captured.size()) {
    link_versions();
    link_keys();
  }

  // A change that must come earlier is moved forward, and all others keep their places.
  std::vector<size_t> places() const {
    std::vector<size_t> order;
    std::vector<bool> is_seen(links_.size());
    std::vector<size_t> path;
    const auto visit = [&](size_t change) {
      if (change == kNoChange || is_seen[change]) return false;
      is_seen[change] = true;
      path.push_back(change);
      return true;
    };
    for (size_t change = 0; change < links_.size(); ++change) {
      visit(change);
      while (!path.empty()) {
        const Links& links = links_[path.back()];
        if (visit(links.previous) || visit(links.frees_key)) continue;
        order.push_back(path.back());
        path.pop_back();
      }
    }
    return order;
  }

 private:
  struct Links {
    // The changes of the same row.
    size_t previous = kNoChange;
    size_t next = kNoChange;
    // The change that took from another row the key which this one gives to its own.
    size_t frees_key = kNoChange;
  };

  // The changes by which one row got a key and lost it, if the transaction made them.
  struct KeyUse {
    size_t first = kNoChange;
    size_t last = kNoChange;

    auto rank() const { return std::tuple(first != kNoChange, last == kNoChange, first); }
  };

  void link_versions() {
    std::map<std::pair<TableId, uint64_t>, size_t> makers;
    for (size_t i = 0; i < captured_.size(); ++i) {
      if (!captured_[i].change.after.empty()) makers[{captured_[i].change.table, captured_[i].new_address}] = i;
    }
    for (size_t i = 0; i < captured_.size(); ++i) {
      const auto maker = makers.find({captured_[i].change.table, captured_[i].old_address});
      if (maker == makers.end() || captured_[maker->second].change.after != captured_[i].change.before) continue;
      links_[i].previous = maker->second;
      links_[maker->second].next = i;
      makers.erase(maker);
    }
  }

  // It is empty for no row.
  std::string key_of(const CapturedChange& captured, Row row) {
    std::string key;
    if (row.empty()) return key;
    unpack(row, cells_);
    put_varint(key, captured.change.table);
    for (const size_t place : captured.key) put_cell(key, cells_.at(place));
    return key;
  }

  void link_keys() {
    std::map<std::string, std::vector<KeyUse>> uses;
    for (size_t start = 0; start < links_.size(); ++start) {
      if (links_[start].previous != kNoChange) continue;
      std::string key = key_of(captured_[start], captured_[start].change.before);
      size_t first = kNoChange;
      for (size_t i = start; i != kNoChange; i = links_[i].next) {
        std::string new_key = key_of(captured_[i], captured_[i].change.after);
        if (new_key == key) continue;
        if (!key.empty()) uses[key].push_back({first, i});
        key = std::move(new_key);
        first = i;
      }
      if (!key.empty() && first != kNoChange) uses[key].push_back({first, kNoChange});
    }
    for (auto& [key, rows] : uses) {
      std::ranges::sort(rows, {}, &KeyUse::rank);
      for (size_t i = 1; i < rows.size(); ++i) {
        if (rows[i].first != kNoChange) links_[rows[i].first].frees_key = rows[i - 1].last;
      }
    }
  }

  std::span<const CapturedChange> captured_;
  std::vector<Links> links_;
  std::vector<Cell> cells_;
};

}  // namespace

std::vector<LocalChange> order_changes(std::span<CapturedChange> captured) {
  const auto id_of = [](const CapturedChange& one) { return one.change.id; };
  if (!std::ranges::is_sorted(captured, {}, id_of)) std::ranges::sort(captured, {}, id_of);
  std::vector<LocalChange> changes;
  changes.reserve(captured.size());
  const auto add = [&](CapturedChange& one) {
    if (one.fires_triggers || one.change.before != one.change.after) changes.push_back(std::move(one.change));
  };
  if (may_be_out_of_order(captured)) {
    for (const size_t place : ChangeOrder(captured).places()) add(captured[place]);
  } else {
    for (CapturedChange& one : captured) add(one);
  }
  return changes;
}

}  // namespace fanlog::pg
