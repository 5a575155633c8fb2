#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanlog {

enum class Relation : uint8_t { Equal, Unequal, Less, AtMost, Greater, AtLeast };

// A `where` before its names and literals are tied to a table. BETWEEN and IS DISTINCT FROM are spelt out in it with
// comparisons and tests for NULL.
struct Expression {
  enum class Kind : uint8_t { Column, Number, String, Boolean, Null, Compare, In, Like, IsNull, Not, And, Or };

  Kind kind = Kind::Null;
  // A column's name, or a literal's value. A Boolean is "t" or "f".
  std::string text;
  Relation relation = Relation::Equal;
  // The parts of Compare, In, Like and IsNull are columns or literals. In has its left side first, and Like has the
  // text, the pattern and perhaps the escape.
  std::vector<Expression> parts;
  // For `column % n` this is the magnitude of n, whose sign does not matter. It is 0 for a plain column.
  int64_t modulus = 0;

  bool is_column() const { return kind == Kind::Column; }
  bool is_operand() const { return kind <= Kind::Null; }
};

// Throws a UsageError, as `check_where` does.
Expression parse_where(std::string_view text);

}  // namespace fanlog
