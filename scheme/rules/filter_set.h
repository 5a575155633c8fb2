#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "scheme/rules/filter.h"

namespace fanlog {

// Finds the filters of one table that a row passes. A filter that demands certain values of a column, or of its
// remainder, is found by hash, and tested only on rows that have one. Only one thread may use it at a time.
class FilterSet {
 public:
  // A null filter passes every row. The filters must outlive the set.
  explicit FilterSet(std::vector<const Filter*> filters);

  // Replaces `passed` with indexes into the filters, each once and in no order.
  void select(std::span<const Cell> row, std::vector<uint32_t>& passed);

  // How often a filter has been evaluated.
  uint64_t tests() const { return tests_; }

 private:
  struct KeyHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  struct Dispatch {
    Field field;
    std::unordered_map<std::string, std::vector<uint32_t>, KeyHash, std::equal_to<>> filters;
  };

  void add(uint32_t index, const Filter::Lookup& lookup);
  void test(const std::vector<uint32_t>& indexes, std::span<const Cell> row, std::vector<uint32_t>& passed);

  std::vector<const Filter*> filters_;
  std::vector<Dispatch> dispatches_;
  std::vector<uint32_t> undispatched_;
  Filter::Scratch scratch_;
  uint64_t tests_ = 0;
};

}  // namespace fanlog
