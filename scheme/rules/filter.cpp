#include "scheme/rules/filter.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "scheme/value.h"
#include "support/bytes.h"
#include "support/crypto.h"
#include "support/error.h"

namespace fanlog {
namespace {

using Kind = Predicate::Kind;

Truth truth_of(bool value) { return value ? Truth::True : Truth::False; }

Cell known_cell(const Field& field, std::span<const Cell> row) {
  if (row[field.cell].is_unchanged()) throw Error("the source gave no value of column {}", field.column->name);
  return row[field.cell];
}

size_t label_place(const Column& column, std::string_view label) {
  return std::find(column.labels.begin(), column.labels.end(), label) - column.labels.begin();
}

[[noreturn]] void refuse_value(const Column& column) {
  throw Error("column {} has a value that does not read as {}", column.name, column.type);
}

std::optional<std::string_view> key_after_arithmetic(const Field& field, std::string_view text, std::string& scratch) {
  std::optional<int64_t> number = value::parse_number<int64_t>(text);
  if (!number) return std::nullopt;
  if (field.modulus != 0) *number %= field.modulus;
  if (field.is_cast_to_oid) number = as_oid(*number);
  std::array<char, 24> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), *number).ptr;
  // The key of a number is in `scratch`, and never points into its text.
  return sort_key(field.reading, std::string_view(digits.data(), end - digits.data()), scratch);
}

// The trailing spaces of a char(n) count here, unlike in comparisons.
Truth test_pattern(const Predicate& condition, std::span<const Cell> row, std::string& scratch) {
  const Field& field = condition.fields[0];
  const Cell cell = known_cell(field, row);
  if (cell.is_null()) return Truth::Unknown;
  if (field.column->kind != ValueKind::Bytes) return truth_of(condition.pattern->matches(cell.bytes));
  if (!value::parse_bytes(cell.bytes, scratch)) refuse_value(*field.column);
  return truth_of(condition.pattern->matches(scratch));
}

Truth test_values(const Predicate& condition, std::span<const Cell> row, Filter::Scratch& scratch) {
  const std::optional<std::string_view> left = condition.fields[0].key(row, scratch.left);
  if (!left) return Truth::Unknown;
  if (condition.kind == Kind::Among) {
    return std::binary_search(condition.keys.begin(), condition.keys.end(), *left) ? Truth::True : condition.truth;
  }
  const std::optional<std::string_view> right = condition.kind == Kind::CompareKey
                                                    ? std::string_view(condition.keys[0])
                                                    : condition.fields[1].key(row, scratch.right);
  return right ? truth_of(holds(condition.relation, left->compare(*right))) : Truth::Unknown;
}

Truth evaluate(const Predicate& condition, std::span<const Cell> row, Filter::Scratch& scratch) {
  switch (condition.kind) {
    case Kind::Constant:
      return condition.truth;
    case Kind::IsNull:
      return truth_of(known_cell(condition.fields[0], row).is_null());
    case Kind::Like:
      return test_pattern(condition, row, scratch.left);
    case Kind::Not: {
      const Truth inner = evaluate(condition.parts[0], row, scratch);
      return inner == Truth::Unknown ? inner : truth_of(inner == Truth::False);
    }
    case Kind::And:
    case Kind::Or: {
      const Truth decisive = truth_of(condition.kind == Kind::Or);
      Truth result = truth_of(condition.kind == Kind::And);
      for (const Predicate& part : condition.parts) {
        const Truth next = evaluate(part, row, scratch);
        if (next == decisive) return next;
        if (next == Truth::Unknown) result = next;
      }
      return result;
    }
    default:
      return test_values(condition, row, scratch);
  }
}

bool reads_only(const Predicate& condition, const std::vector<ColumnId>& columns) {
  const auto is_listed = [&](const Field& field) {
    return std::find(columns.begin(), columns.end(), field.column->id) != columns.end();
  };
  return std::all_of(condition.fields.begin(), condition.fields.end(), is_listed) &&
         std::all_of(condition.parts.begin(), condition.parts.end(),
                     [&](const Predicate& part) { return reads_only(part, columns); });
}

// The lookups that hold if one of `some` or `others` does.
std::vector<Filter::Lookup> either(std::vector<Filter::Lookup> some, const std::vector<Filter::Lookup>& others) {
  std::vector<Filter::Lookup> shared;
  for (Filter::Lookup& lookup : some) {
    const auto other = std::find_if(others.begin(), others.end(),
                                    [&](const Filter::Lookup& each) { return each.field == lookup.field; });
    if (other == others.end()) continue;
    lookup.keys.insert(lookup.keys.end(), other->keys.begin(), other->keys.end());
    shared.push_back(std::move(lookup));
  }
  return shared;
}

std::vector<Filter::Lookup> lookups_of(const Predicate& condition) {
  if (condition.kind == Kind::Among) return {{condition.fields[0], condition.keys}};
  if (condition.kind != Kind::And && condition.kind != Kind::Or) return {};
  std::vector<Filter::Lookup> found = lookups_of(condition.parts[0]);
  for (size_t i = 1; i < condition.parts.size(); ++i) {
    const std::vector<Filter::Lookup> next = lookups_of(condition.parts[i]);
    if (condition.kind == Kind::And) {
      found.insert(found.end(), next.begin(), next.end());
    } else {
      found = either(std::move(found), next);
    }
  }
  return found;
}

// Sinks store a hash of this, and load a table again if it changes: keep it as it is.
void describe(const Predicate& condition, std::string& out) {
  out += {static_cast<char>(condition.kind), static_cast<char>(condition.truth), static_cast<char>(condition.relation)};
  put_varint(out, condition.fields.size());
  for (const Field& field : condition.fields) {
    put_varint(out, field.column->id);
    const uint64_t traits = (field.modulus != 0 ? 1U : 0U) | (field.is_cast_to_oid ? 2U : 0U) |
                            (condition.kind == Kind::Like && field.column->details.has_byte_characters ? 4U : 0U);
    put_varint(out, static_cast<uint64_t>(field.column->kind) | traits << 16U);
    if (field.modulus != 0) put_varint(out, static_cast<uint64_t>(field.modulus));
    put_sized(out, field.column->text_form);
  }
  put_varint(out, condition.keys.size());
  for (const std::string& key : condition.keys) {
    put_sized(out, key);
    // An enum label's place is part of the identity, because once labels swap names the same text chooses other rows.
    put_varint(out, condition.kind == Kind::Among ? label_place(*condition.fields[0].column, key) : 0);
  }
  put_varint(out, condition.parts.size());
  for (const Predicate& part : condition.parts) describe(part, out);
}

}  // namespace

std::optional<std::string_view> Field::key_of(std::string_view text, std::string& scratch) const {
  if (!by_label_order) return sort_key(reading, text, scratch);
  const size_t place = label_place(*column, text);
  if (place == column->labels.size()) return std::nullopt;
  scratch.clear();
  put_big_endian(scratch, static_cast<uint32_t>(place));
  return scratch;
}

std::optional<std::string_view> Field::key(std::span<const Cell> row, std::string& scratch) const {
  const Cell value = known_cell(*this, row);
  if (value.is_null()) return std::nullopt;
  const std::optional<std::string_view> result =
      modulus != 0 || is_cast_to_oid ? key_after_arithmetic(*this, value.bytes, scratch) : key_of(value.bytes, scratch);
  if (!result) refuse_value(*column);
  return result;
}

bool holds(Relation relation, int order) {
  switch (relation) {
    case Relation::Equal:
      return order == 0;
    case Relation::Unequal:
      return order != 0;
    case Relation::Less:
      return order < 0;
    case Relation::AtMost:
      return order <= 0;
    case Relation::Greater:
      return order > 0;
    default:
      return order >= 0;
  }
}

Filter::Filter(Predicate condition) : condition_(std::move(condition)) {}

bool Filter::passes(std::span<const Cell> row, Scratch& scratch) const {
  return evaluate(condition_, row, scratch) == Truth::True;
}

bool Filter::reads_only(const std::vector<ColumnId>& columns) const { return fanlog::reads_only(condition_, columns); }

std::vector<Filter::Lookup> Filter::lookups() const { return lookups_of(condition_); }

std::string Filter::identity() const {
  std::string description;
  describe(condition_, description);
  return "1:" + to_hex(view(hash_of(description)));
}

}  // namespace fanlog
