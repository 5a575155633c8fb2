#include "sink/sql/conflicts/lost_rows.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "scheme/value.h"

namespace fanlog::sql {
namespace {

// The source has the replacement's values too, so its long ones need not take the room of lost rows.
constexpr size_t kLongestReplacementValue = size_t{64} << 10U;
constexpr std::array<const char*, 4> kReasons{"insert", "key-change", "repair", "load"};

// SQLite takes any bytes as text, and JSON takes only UTF-8.
std::string json_string(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    return nlohmann::json(value::bytes_text(text)).dump();
  }
}

std::string json_object(const NamedRow& row) {
  std::string json = "{";
  for (const auto& [name, text] : row) {
    if (json.size() > 1) json += ',';
    json.append(json_string(name)).append(":").append(text ? json_string(*text) : "null");
  }
  json += '}';
  return json;
}

bool has_all_of(const NamedRow& row, const NamedRow& part) {
  return std::all_of(part.begin(), part.end(),
                     [&](const auto& column) { return std::find(row.begin(), row.end(), column) != row.end(); });
}

}  // namespace

std::string identity_of(Row row, const std::vector<size_t>& key) {
  if (key.empty()) return std::string(row);
  std::vector<Cell> cells;
  unpack(row, cells);
  std::string identity;
  for (const size_t place : key) put_cell(identity, cells.at(place));
  return identity;
}

NamedRow LostRows::named(Row row) const {
  NamedRow values;
  ByteReader reader(row);
  for (size_t place = 0; !reader.done(); ++place) {
    const Cell cell = take_cell(reader);
    if (cell.is_unchanged()) continue;
    values.emplace_back(columns_.at(place), cell.is_null() ? std::nullopt : std::optional(std::string(cell.bytes)));
  }
  return values;
}

void LostRows::add_overwritten(Loss reason, const NamedRow& row, Row by) {
  if (!is_wanted_) return;
  NamedRow replacement = named(by);
  if (!has_all_of(row, replacement)) add(reason, row, std::move(replacement));
}

void LostRows::add_deleted(Loss reason, const NamedRow& row, Row by) {
  if (!is_wanted_) return;
  NamedRow replacement = named(by);
  if (!has_all_of(replacement, row)) add(reason, row, std::move(replacement));
}

void LostRows::add(Loss reason, const NamedRow& row, NamedRow by) {
  NamedRow key;
  for (const size_t place : key_) {
    std::copy_if(row.begin(), row.end(), std::back_inserter(key),
                 [&](const auto& column) { return column.first == columns_[place]; });
  }
  const bool is_replaced = !by.empty();
  std::erase_if(by,
                [](const auto& column) { return column.second && column.second->size() > kLongestReplacementValue; });
  rows_.push_back({.reason = kReasons.at(static_cast<size_t>(reason)),
                   .key = json_object(key),
                   .lost = json_object(row),
                   .replacement = is_replaced ? json_object(by) : ""});
}

// A repair deletes a row, inserts the source's and replays later changes, so only its end shows what has replaced what.
void LostRows::watch_repair(std::span<const Change> changes, const Finder& find, const std::function<void()>& apply) {
  std::vector<Row> touched;
  std::set<std::string> identities;
  for (const Change& change : changes) {
    const Row row = change.before.empty() ? change.after : change.before;
    const bool may_destroy = !row.empty() && (!key_.empty() || change.operation != Operation::Insert);
    if (may_destroy && identities.insert(identity_of(row, key_)).second) touched.push_back(row);
  }
  const std::vector<std::vector<NamedRow>> before = find(touched);
  const bool was_wanted = std::exchange(is_wanted_, false);
  apply();
  is_wanted_ = was_wanted;
  const std::vector<std::vector<NamedRow>> after = find(touched);
  // Two spellings of one key, such as 1.0 and 1.00, find the same row.
  std::set<const NamedRow*, bool (*)(const NamedRow*, const NamedRow*)> added(
      [](const NamedRow* one, const NamedRow* other) { return *one < *other; });
  for (size_t i = 0; i < touched.size(); ++i) {
    std::multiset<NamedRow> remaining(after[i].begin(), after[i].end());
    for (const NamedRow& row : before[i]) {
      if (const auto same = remaining.find(row); same != remaining.end()) {
        remaining.erase(same);
      } else if (key_.empty() || added.insert(&row).second) {
        add(Loss::Repair, row, key_.empty() || after[i].empty() ? NamedRow() : after[i].front());
      }
    }
  }
}

}  // namespace fanlog::sql
