#include "origin/mysql/snapshot/indexed_filter.h"

#include <fmt/format.h>

#include <set>

#include "scheme/value.h"
#include "support/mysql/quote.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

using Literals = std::optional<std::set<std::string>>;

Literals listed_literals(const Predicate& predicate, const mysql::NativeColumn& wanted) {
  const Field& field = predicate.fields[0];
  if (field.column->id != wanted.id || field.modulus != 0) return std::nullopt;
  // The server takes a short number for a year of this century.
  const bool is_integer = field.column->kind == ValueKind::Integer && wanted.type.name != "year";
  const bool is_text =
      wanted.type.charset == "utf8mb4" && (wanted.type.name == "varchar" || wanted.type.name == "char");
  std::set<std::string> literals;
  for (const std::string& text : predicate.literals) {
    const std::optional<int64_t> number = is_integer ? value::parse_number<int64_t>(text) : std::nullopt;
    if (!number && !is_text) return std::nullopt;
    literals.insert(number ? std::to_string(*number) : mysql::quote_text(text));
  }
  return literals;
}

// The values of which the column must have one for `predicate` to be true, or nothing if it may have any.
Literals demanded_literals(const Predicate& predicate, const mysql::NativeColumn& column) {
  if (predicate.kind == Predicate::Kind::Among) return listed_literals(predicate, column);
  if (predicate.kind != Predicate::Kind::And && predicate.kind != Predicate::Kind::Or) return std::nullopt;
  const bool needs_all = predicate.kind == Predicate::Kind::And;
  std::set<std::string> allowed;
  for (const Predicate& part : predicate.parts) {
    Literals literals = demanded_literals(part, column);
    if (literals.has_value() == needs_all) return literals;
    if (literals) allowed.merge(*literals);
  }
  return needs_all ? Literals() : allowed;
}

Literals demanded_by_all(const std::vector<const Filter*>& filters, const mysql::NativeColumn& column) {
  std::set<std::string> allowed;
  for (const Filter* filter : filters) {
    Literals literals = filter == nullptr ? Literals() : demanded_literals(filter->condition(), column);
    if (!literals) return std::nullopt;
    allowed.merge(*literals);
  }
  return allowed;
}

}  // namespace

std::optional<IndexedFilter> find_indexed_filter(const std::vector<const Filter*>& filters,
                                                 const mysql::NativeTable& native) {
  for (const mysql::NativeIndex& index : native.indexes) {
    const mysql::NativeColumn* column = index.parts.empty() ? nullptr : native.column(index.parts.front().column);
    if (column == nullptr || index.kind > mysql::NativeIndex::Kind::Primary) continue;
    const Literals literals = demanded_by_all(filters, *column);
    if (!literals || literals->empty()) continue;
    return IndexedFilter{column->id, fmt::format("{} in ({})", mysql::quote_name(column->name),
                                                 join({literals->begin(), literals->end()}, ", "))};
  }
  return std::nullopt;
}

}  // namespace fanlog::mysql_source
