#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheme/change.h"
#include "scheme/definition.h"
#include "scheme/rules/expression.h"
#include "scheme/rules/like.h"
#include "scheme/rules/sort_key.h"

namespace fanlog {

// In this order, AND is the least of its parts and OR the greatest.
enum class Truth : uint8_t { False, Unknown, True };

// A column as a condition reads it.
struct Field {
  const Column* column = nullptr;
  // The column's place among the table's sent columns.
  size_t cell = 0;
  Reading reading = Reading::Verbatim;
  // If this is set, the key is the label's place in its enum, whatever the reading is.
  bool by_label_order = false;
  // If this is not 0, an integer cell stands for its remainder, which has the cell's sign.
  int64_t modulus = 0;
  // The cell is a signed integer that is compared with an oid. See `as_oid`.
  bool is_cast_to_oid = false;

  // Returns the sort key of the row's cell, or nothing for NULL. Throws an Error if the cell is unchanged or malformed.
  std::optional<std::string_view> key(std::span<const Cell> row, std::string& scratch) const;
  // Returns the sort key of a value's text, or nothing if it is malformed.
  std::optional<std::string_view> key_of(std::string_view text, std::string& scratch) const;

  bool operator==(const Field&) const = default;
};

// An Expression that is tied to a table.
struct Predicate {
  // The numbers are part of a filter's identity, so they must not change.
  enum class Kind : uint8_t {
    Constant,       // It is `truth`.
    Among,          // It is true if the field is one of `keys`, which are sorted, and else `truth`.
    CompareKey,     // It compares the field with the one key.
    CompareFields,  // It compares two fields.
    IsNull,
    Not,
    And,
    Or,
    Like,  // It matches the field with `pattern`, whose spelling is the one key and the one literal.
  };

  Kind kind = Kind::Constant;
  Truth truth = Truth::False;
  Relation relation = Relation::Equal;
  std::vector<Field> fields;
  std::vector<std::string> keys;
  std::vector<Predicate> parts;
  // The values that `keys` stand for, as text and in no order.
  std::vector<std::string> literals;
  std::shared_ptr<const LikePattern> pattern;
};

// PostgreSQL compares an integer with an oid as an oid, and so takes a negative one of 32 bits as unsigned.
inline int64_t as_oid(int64_t number) {
  return number < 0 && number >= INT32_MIN ? number + (int64_t{1} << 32U) : number;
}

// Whether `relation` holds between two values whose comparison gave `order`.
bool holds(Relation relation, int order);

// Chooses rows. It points into the table's definition.
class Filter {
 public:
  // Only rows whose field has one of the keys can pass.
  struct Lookup {
    Field field;
    std::vector<std::string> keys;
  };
  // Room for sort keys, so that a test allocates nothing.
  struct Scratch {
    std::string left;
    std::string right;
  };

  explicit Filter(Predicate condition);

  // `row` has a cell for each sent column of the table. Throws an Error if one that it needs is unchanged.
  bool passes(std::span<const Cell> row, Scratch& scratch) const;

  const Predicate& condition() const { return condition_; }
  bool reads_only(const std::vector<ColumnId>& columns) const;
  std::vector<Lookup> lookups() const;
  // See TableView::filter_identity.
  std::string identity() const;

 private:
  Predicate condition_;
};

}  // namespace fanlog
