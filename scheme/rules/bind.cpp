#include "scheme/rules/bind.h"

#include <algorithm>
#include <utility>

#include "scheme/rules/literal.h"
#include "scheme/value.h"
#include "support/error.h"
#include "support/text/text.h"

namespace fanlog {
namespace {

using Syntax = Expression::Kind;
using Kind = Predicate::Kind;

bool is_float(ValueKind kind) { return kind == ValueKind::Float32 || kind == ValueKind::Float64; }
bool is_exact(ValueKind kind) { return kind == ValueKind::Integer || kind == ValueKind::Decimal; }
bool is_local_moment(ValueKind kind) { return kind == ValueKind::Date || kind == ValueKind::Timestamp; }
bool is_textual(ValueKind kind) { return kind == ValueKind::Text || kind == ValueKind::PaddedText; }
// PostgreSQL has no other unsigned integer.
bool is_oid(const Column& column) { return column.kind == ValueKind::Integer && column.details.is_unsigned; }
bool is_ordering(Relation relation) { return relation != Relation::Equal && relation != Relation::Unequal; }

std::string literal_advice(const Column& column) {
  switch (column.kind) {
    case ValueKind::Boolean:
      return "true or false";
    case ValueKind::Text:
    case ValueKind::PaddedText:
      return "a string that fits the type, in single quotes";
    case ValueKind::Bytes:
      return "it like '\\x00ff'";
    case ValueKind::Date:
      return "it like '2030-01-31'";
    case ValueKind::Time:
      return "it like '23:59:00'";
    case ValueKind::Timestamp:
      return "it like '2030-01-31 23:59:00', with no offset";
    case ValueKind::UtcTimestamp:
      return "it like '2030-01-31 23:59:00+01', with an offset";
    case ValueKind::Uuid:
      return "32 hexadecimal digits in single quotes";
    case ValueKind::Enum:
      return "one of its labels in single quotes: " + join(column.labels, ", ");
    default:
      return "a number in the type's range, without quotes";
  }
}

std::string spelling(const Expression& literal) {
  if (literal.kind == Syntax::Boolean) return literal.text == "t" ? "true" : "false";
  return literal.kind == Syntax::String ? quote_text(literal.text) : literal.text;
}

std::optional<std::string> literal_text(const Column& column, const Expression& literal) {
  const bool suits = literal.kind == Syntax::String ||
                     (literal.kind == Syntax::Boolean ? column.kind == ValueKind::Boolean
                                                      : is_exact(column.kind) || is_float(column.kind));
  // A source may cut a literal down to the column's size in bytes before it compares them.
  const bool is_too_long =
      column.kind == ValueKind::Text && literal.text.size() > column.details.max_bytes.value_or(UINT32_MAX);
  if (!suits || is_too_long) return std::nullopt;
  if (column.kind == ValueKind::Enum && std::count(column.labels.begin(), column.labels.end(), literal.text) == 0) {
    return std::nullopt;
  }
  std::optional<std::string> text =
      literal.kind == Syntax::String ? normalize_literal(column.kind, literal.text) : literal.text;
  const std::optional<int64_t> oid = text && is_oid(column) ? value::parse_number<int64_t>(*text) : std::nullopt;
  return oid ? std::to_string(as_oid(*oid)) : text;
}

[[noreturn]] void refuse_literal(const Column& column, const Expression& literal) {
  throw Error("{} does not suit column {} ({}); write {}", spelling(literal), column.name, column.type,
              literal_advice(column));
}

// A number stays a double against a Float32 column, but the literals of a longer list take the column's type.
std::string literal_key(Field field, const Expression& literal, bool in_longer_list) {
  const Column& column = *field.column;
  if (field.reading == Reading::Float32 && literal.kind == Syntax::Number && !in_longer_list) {
    field.reading = Reading::Float64;
  }
  std::string scratch;
  if (const std::optional<std::string> text = literal_text(column, literal)) {
    if (const std::optional<std::string_view> key = field.key_of(*text, scratch)) return std::string(*key);
  }
  refuse_literal(column, literal);
}

// What a string means as the pattern or the escape of a LIKE on this column.
std::string pattern_part(const Column& column, const Expression& literal) {
  if (column.kind != ValueKind::Bytes) return literal.text;
  const std::optional<std::string> bytes = read_bytes_literal(literal.text);
  if (!bytes) refuse_literal(column, literal);
  return *bytes;
}

Relation mirrored(Relation relation) {
  switch (relation) {
    case Relation::Less:
      return Relation::Greater;
    case Relation::AtMost:
      return Relation::AtLeast;
    case Relation::Greater:
      return Relation::Less;
    case Relation::AtLeast:
      return Relation::AtMost;
    default:
      return relation;
  }
}

Predicate constant(bool value) { return {.truth = value ? Truth::True : Truth::False}; }
Predicate unknown() { return {.truth = Truth::Unknown}; }

Predicate compare_literals(const Expression& left, Relation relation, const Expression& right) {
  if (left.kind == Syntax::Null || right.kind == Syntax::Null) return unknown();
  const Reading reading = left.kind == Syntax::Number ? Reading::Exact : Reading::Verbatim;
  Filter::Scratch scratch;
  const std::optional<std::string_view> left_key = sort_key(reading, left.text, scratch.left);
  const std::optional<std::string_view> right_key = sort_key(reading, right.text, scratch.right);
  if (left.kind != right.kind || (left.kind == Syntax::String && is_ordering(relation)) || !left_key || !right_key) {
    throw Error("{} cannot be compared with {}; name a column on one side, in double quotes or none", spelling(left),
                spelling(right));
  }
  return constant(holds(relation, left_key->compare(*right_key)));
}

Predicate compare_fields(Field left, Relation relation, Field right) {
  const Column& one = *left.column;
  const Column& other = *right.column;
  if (is_float(one.kind) && other.kind == ValueKind::Integer) {
    right.reading = Reading::Float64;
  } else if (is_float(other.kind) && one.kind == ValueKind::Integer) {
    left.reading = Reading::Float64;
  } else if (!(one.kind == other.kind && one.labels == other.labels) && !(is_exact(one.kind) && is_exact(other.kind)) &&
             !(is_float(one.kind) && is_float(other.kind)) &&
             !(is_local_moment(one.kind) && is_local_moment(other.kind))) {
    throw Error("column {} ({}) cannot be compared with column {} ({}); compare columns of one type", one.name,
                one.type, other.name, other.type);
  }
  if (one.kind == other.kind && is_oid(one) != is_oid(other)) (is_oid(one) ? right : left).is_cast_to_oid = true;
  return {.kind = Kind::CompareFields, .relation = relation, .fields = {left, right}};
}

void check_comparable(const Column& column, Relation relation) {
  const bool is_text = is_textual(column.kind);
  if (column.kind == ValueKind::Other || column.kind == ValueKind::Json) {
    throw Error("values of column {} ({}) cannot be compared; filter on another column", column.name, column.type);
  }
  if (is_text && column.order == TextOrder::Opaque) {
    throw Error("column {} takes different texts as equal; filter on another column", column.name);
  }
  if (is_text && column.order == TextOrder::Collated && is_ordering(relation)) {
    throw Error("the order of column {} depends on its collation; use =, IN or LIKE, or give it COLLATE \"C\"",
                column.name);
  }
}

class Binder {
 public:
  Binder(const Table& table, const ColumnFinder& find) : table_(table), find_(find) {}

  Predicate condition(const Expression& expression) const {
    switch (expression.kind) {
      case Syntax::Compare:
        return compare(expression.parts[0], expression.relation, expression.parts[1]);
      case Syntax::In:
        return membership(expression.parts[0], std::span(expression.parts).subspan(1));
      case Syntax::Like:
        return like(expression.parts);
      case Syntax::IsNull:
        return null_test(expression.parts[0]);
      case Syntax::Not:
        return combine(Kind::Not, expression);
      case Syntax::And:
        return combine(Kind::And, expression);
      case Syntax::Or:
        return combine(Kind::Or, expression);
      default:
        return bare(expression);
    }
  }

 private:
  Predicate combine(Kind kind, const Expression& expression) const {
    Predicate result{.kind = kind};
    for (const Expression& part : expression.parts) result.parts.push_back(condition(part));
    return result;
  }

  Predicate bare(const Expression& operand) const {
    const bool is_boolean = operand.is_column() ? field(operand).column->kind == ValueKind::Boolean
                                                : operand.kind == Syntax::Boolean || operand.kind == Syntax::Null;
    if (!is_boolean) throw Error("{} is not a boolean; compare it with something", spelling(operand));
    return compare(operand, Relation::Equal, {Syntax::Boolean, "t"});
  }

  Predicate null_test(const Expression& operand) const {
    if (!operand.is_column()) return constant(operand.kind == Syntax::Null);
    const Field tested = field(operand);
    if (tested.column->details.may_be_composite) {
      throw Error("column {} ({}) may be a composite, whose fields IS NULL would test; filter on another column",
                  tested.column->name, tested.column->type);
    }
    return {.kind = Kind::IsNull, .fields = {tested}};
  }

  Predicate compare(const Expression& left, Relation relation, const Expression& right) const {
    if (!left.is_column()) {
      return right.is_column() ? compare(right, mirrored(relation), left) : compare_literals(left, relation, right);
    }
    const Field compared = comparable(left, relation);
    if (right.is_column()) return compare_fields(compared, relation, comparable(right, relation));
    if (right.kind == Syntax::Null) return unknown();
    const std::string key = literal_key(compared, right, false);
    const std::string text = literal_text(*compared.column, right).value();
    if (is_ordering(relation))
      return {.kind = Kind::CompareKey, .relation = relation, .fields = {compared}, .keys = {key}, .literals = {text}};
    const Predicate equal{.kind = Kind::Among, .fields = {compared}, .keys = {key}, .literals = {text}};
    return relation == Relation::Equal ? equal : Predicate{.kind = Kind::Not, .parts = {equal}};
  }

  Predicate membership(const Expression& left, std::span<const Expression> items) const {
    const auto literals = std::count_if(items.begin(), items.end(), [](const auto& item) { return !item.is_column(); });
    Predicate any{.kind = Kind::Or};
    Predicate among{.kind = Kind::Among};
    if (left.is_column() && literals > 0) among.fields = {comparable(left, Relation::Equal)};
    for (const Expression& item : items) {
      if (item.is_column() || !left.is_column()) {
        any.parts.push_back(compare(left, Relation::Equal, item));
      } else if (item.kind == Syntax::Null) {
        among.truth = Truth::Unknown;
      } else {
        among.keys.push_back(literal_key(among.fields[0], item, literals > 1));
        among.literals.push_back(literal_text(*among.fields[0].column, item).value());
      }
    }
    std::sort(among.keys.begin(), among.keys.end());
    among.keys.erase(std::unique(among.keys.begin(), among.keys.end()), among.keys.end());
    if (any.parts.empty()) return among;
    if (!among.fields.empty()) any.parts.push_back(std::move(among));
    return any;
  }

  Predicate like(const std::vector<Expression>& parts) const {
    if (!parts[0].is_column()) throw Error("LIKE takes a column on its left; name one, in double quotes or none");
    const Field tested = field(parts[0]);
    const Column& column = *tested.column;
    const bool is_bytes = column.kind == ValueKind::Bytes;
    if (!is_textual(column.kind) && !is_bytes) {
      throw Error("LIKE takes text or bytea, and column {} is {}; use =, IN or BETWEEN", column.name, column.type);
    }
    check_comparable(column, Relation::Equal);
    if (parts[1].kind == Syntax::Null || parts.back().kind == Syntax::Null) return unknown();
    const auto pattern = std::make_shared<const LikePattern>(pattern_part(column, parts[1]),
                                                             parts.size() > 2 ? pattern_part(column, parts[2]) : "\\",
                                                             is_bytes || column.details.has_byte_characters);
    const std::string text = is_bytes ? value::bytes_text(pattern->spelling()) : pattern->spelling();
    return {.kind = Kind::Like, .fields = {tested}, .keys = {text}, .literals = {text}, .pattern = pattern};
  }

  Field comparable(const Expression& name, Relation relation) const {
    Field result = field(name);
    const Column& column = *result.column;
    check_comparable(column, relation);
    result.by_label_order = column.kind == ValueKind::Enum && is_ordering(relation);
    return result;
  }

  Field field(const Expression& name) const {
    const Column* column = find_(name.text);
    if (column == nullptr) throw Error("there is no column {}; name one that exists", quote_name(name.text));
    if (!column->sent) {
      throw Error("column {} is generated, and the source does not log it; filter on the columns that it is made of",
                  column->name);
    }
    const auto cell = std::count_if(table_.columns.data(), column, [](const Column& each) { return each.sent; });
    if (name.modulus != 0 && (column->kind != ValueKind::Integer || is_oid(*column))) {
      throw Error("% takes a smallint, integer or bigint, and column {} is {}; filter on another column", column->name,
                  column->type);
    }
    return {.column = column,
            .cell = static_cast<size_t>(cell),
            .reading = reading_of(column->kind),
            .modulus = name.modulus};
  }

  const Table& table_;
  const ColumnFinder& find_;
};

}  // namespace

Reading reading_of(ValueKind kind) {
  switch (kind) {
    case ValueKind::Integer:
    case ValueKind::Decimal:
      return Reading::Exact;
    case ValueKind::Float32:
      return Reading::Float32;
    case ValueKind::Float64:
      return Reading::Float64;
    case ValueKind::PaddedText:
      return Reading::Trimmed;
    case ValueKind::Date:
      return Reading::Date;
    case ValueKind::Time:
      return Reading::Time;
    case ValueKind::Timestamp:
      return Reading::Timestamp;
    case ValueKind::UtcTimestamp:
      return Reading::UtcTimestamp;
    default:
      return Reading::Verbatim;
  }
}

Predicate bind_where(const Expression& expression, const Table& table, const ColumnFinder& find) {
  return Binder(table, find).condition(expression);
}

}  // namespace fanlog
