#pragma once

#include <string>
#include <string_view>

#include "scheme/rules/shape.h"
#include "support/error.h"

// Values that one vendor's database holds and another's does not. The rule `unfit` maps them. The origin applies it as
// it does a mask, so loads, changes and audits all see the mapped value.
namespace fanlog {

// Whether some values of the kind are unfit.
bool may_be_unfit(ValueKind kind);

// Whether the value is NaN, infinite, -0, a date outside the calendar of the years 1 to 9999, or text with a zero byte.
bool is_unfit(ValueKind kind, std::string_view text);

// Writes each zero byte as the sign U+2400. That sign and U+241B get a U+241B before them, so no two texts become one.
std::string escape_zero_bytes(std::string_view text);

// Whether the rules want the column declared as text without a limit.
inline bool is_kept_as_text(const TableView::Kept& kept) { return kept.mask && kept.mask->kind == Mask::Kind::Text; }

// The rule as the topology file spells it after the column's name.
std::string spell_mask(const Mask& mask);

// What is needed to tell the operator which rule maps a column's values.
struct UnfitColumn {
  // The names are the source's.
  std::string table;
  std::string column;
  ValueKind kind = ValueKind::Other;
  bool is_in_key = false;
  // The value is refused only for its length.
  bool is_too_long = false;
};
UnfitColumn unfit_column(const Table& table, const Column& column);

// "Under [sink.NAME.table."TABLE"], write unfit = ...", with the choices that suit the column.
std::string suggest_unfit_rule(const UnfitColumn& column, std::string_view sink);
// The same for a sink that has halted, with the commands that get it going.
Remedy remedy_for_unfit(const UnfitColumn& column, std::string_view sink);

// A value for a message: on one line, and cut short if it is long.
std::string abridged(std::string_view text);

}  // namespace fanlog
