#include "sink/sql/write/key_order.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <utility>

namespace fanlog::sql {
namespace {

int64_t rank_of(std::string_view text, bool is_integer) {
  if (is_integer) {
    int64_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  }
  uint64_t prefix = 0;
  for (size_t i = 0; i < sizeof prefix; ++i) {
    prefix = (prefix << 8U) | (i < text.size() ? static_cast<uint8_t>(text[i]) : 0U);
  }
  return static_cast<int64_t>(prefix >> 1U);
}

}  // namespace

std::vector<Row> in_key_order(const std::vector<Row>& rows, size_t cell, bool is_integer) {
  std::vector<std::pair<int64_t, size_t>> ranks;
  ranks.reserve(rows.size());
  for (const Row row : rows) ranks.emplace_back(rank_of(cell_at(row, cell).bytes, is_integer), ranks.size());
  if (std::is_sorted(ranks.begin(), ranks.end())) return rows;
  std::sort(ranks.begin(), ranks.end());
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const auto& rank : ranks) sorted.push_back(rows[rank.second]);
  return sorted;
}

}  // namespace fanlog::sql
