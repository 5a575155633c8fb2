#include "origin/mysql/snapshot/key_order.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

enum class Literal : uint8_t { None, Number, Quoted, Text, Bytes };

// An ENUM sorts by its labels' numbers but compares by their text, and a float's text may not be its value. MariaDB
// pads a CHAR in an index even under a collation that does not, and then orders it otherwise than it compares it.
Literal literal_for(const mysql::NativeType& type) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, type.name) != names.end();
  };
  if (is_among({"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year"})) return Literal::Number;
  if (is_among({"date", "datetime", "timestamp", "time", "uuid"})) return Literal::Quoted;
  // An address is selected as its bytes.
  if (is_among({"binary", "varbinary", "inet4", "inet6"})) return Literal::Bytes;
  if (type.name == "char" && type.collation.find("nopad") != std::string::npos) return Literal::None;
  return is_among({"char", "varchar"}) && !type.collation.empty() ? Literal::Text : Literal::None;
}

std::string key_literal(const mysql::NativeType& type, std::string_view value) {
  const Literal literal = literal_for(type);
  // A quoted number would be compared as a double, which has too few digits.
  const bool is_number = !value.empty() && value.find_first_not_of("-.0123456789") == std::string_view::npos;
  if (literal == Literal::Number && is_number) return std::string(value);
  if (literal != Literal::Text && literal != Literal::Bytes) return mysql::quote_text(value);
  std::string hex = "x'";
  for (const char byte : value) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  hex += '\'';
  // Without a COLLATE, which would keep some servers from using the index, the column's own collation holds.
  return literal == Literal::Bytes ? hex : fmt::format("_{} {}", type.charset, hex);
}

}  // namespace

std::optional<KeyOrder> KeyOrder::find(const Table& table, const mysql::NativeTable& native) {
  using Kind = mysql::NativeIndex::Kind;
  // The indexes of this engine are hashes.
  if (table.key.empty() || native.engine == "memory") return std::nullopt;
  for (const mysql::NativeIndex& index : native.indexes) {
    if ((index.kind != Kind::Primary && index.kind != Kind::Unique) || index.parts.size() != table.key.size()) continue;
    KeyOrder order;
    order.index_ = index.name;
    for (const mysql::NativeIndex::Part& part : index.parts) {
      if (part.prefix != 0 || part.is_descending || std::ranges::count(table.key, part.column) == 0) break;
      const mysql::NativeColumn& column = *native.column(part.column);
      const Literal literal = literal_for(column.type);
      // MariaDB makes a hash of a long unique key, which the definition does not show.
      const bool may_be_hashed = index.kind == Kind::Unique &&
                                 (literal == Literal::Text || literal == Literal::Bytes) &&
                                 column.type.size.value_or(0) * index.parts.size() > 250;
      if (literal == Literal::None || may_be_hashed) break;
      const auto cell = std::count_if(table.columns.data(), table.column(part.column),
                                      [](const Column& earlier) { return earlier.sent; });
      order.parts_.push_back({column, static_cast<size_t>(cell)});
    }
    if (order.parts_.size() == table.key.size()) return order;
  }
  return std::nullopt;
}

std::string KeyOrder::identity() const {
  std::string identity;
  for (const auto& [column, cell] : parts_) {
    identity += fmt::format("{} {} {};", column.id, mysql::type_sql(column.type), column.type.collation);
  }
  return identity;
}

std::string KeyOrder::index_hint() const { return fmt::format("force index ({})", mysql::quote_name(index_)); }

std::string KeyOrder::order_by() const {
  std::vector<std::string> names;
  for (const Part& part : parts_) names.push_back(mysql::quote_name(part.column.name));
  return join(names, ", ");
}

// The servers use no index for a comparison of whole rows, so it is spelt out column by column.
std::string KeyOrder::beyond(const Bookmark& bookmark) const {
  std::vector<std::string> alternatives;
  std::string equal_so_far;
  for (size_t i = 0; i < parts_.size(); ++i) {
    const std::string name = mysql::quote_name(parts_[i].column.name);
    const std::string value = key_literal(parts_[i].column.type, bookmark.key.at(i));
    alternatives.push_back(fmt::format("{}{} > {}", equal_so_far, name, value));
    equal_so_far += fmt::format("{} = {} and ", name, value);
  }
  return '(' + join(alternatives, " or ") + ')';
}

std::vector<std::string> KeyOrder::beyond_steps(const Bookmark& first, const Bookmark& last, double share,
                                                size_t count) const {
  // A step over so few values would fall far from where it is meant to.
  constexpr double kShortestStep = 4;
  constexpr double kLongestStep = 1e18;
  const mysql::NativeColumn& column = parts_.front().column;
  const std::optional<int64_t> from = value::parse_number<int64_t>(first.key.at(0));
  const std::optional<int64_t> to = value::parse_number<int64_t>(last.key.at(0));
  if (!column.type.name.ends_with("int") || !from || !to) return {};
  const double step = (static_cast<double>(*to) - static_cast<double>(*from)) * share;
  if (step < kShortestStep || step > kLongestStep) return {};
  std::vector<std::string> conditions;
  for (int64_t place = *to; conditions.size() < count;) {
    if (__builtin_add_overflow(place, static_cast<int64_t>(step), &place)) break;
    conditions.push_back(fmt::format("({} > {})", mysql::quote_name(column.name), place));
  }
  return conditions;
}

bool KeyOrder::has_cell(size_t cell) const { return std::ranges::count(parts_, cell, &Part::cell) > 0; }

void KeyOrder::move_to(mysql::RowCells row, Bookmark& bookmark) const {
  bookmark.key.resize(parts_.size());
  for (size_t i = 0; i < parts_.size(); ++i) bookmark.key[i] = row[parts_[i].cell].value_or("");
}

}  // namespace fanlog::mysql_source
