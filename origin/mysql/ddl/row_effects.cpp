#include "origin/mysql/ddl/row_effects.h"

#include <fmt/core.h>

#include <algorithm>

#include "origin/mysql/ddl/lineage.h"

namespace fanlog::mysql_source {
namespace {

bool is_generated(const NativeColumn& column) { return column.generated != NativeColumn::Generated::No; }

// A strict mode makes the statement fail at the first NULL, where the server would otherwise put a zero.
bool refuses_nulls(const NativeColumn& column, const NativeTable& table, const DdlContext& context) {
  const bool is_strict = context.has_mode(sql_mode::kStrictAllTables) ||
                         (context.has_mode(sql_mode::kStrictTransTables) && table.engine == "innodb");
  return is_strict && column.type.name != "timestamp";
}

bool may_change_values(const NativeColumn& old, const NativeColumn& now, const NativeTable& table,
                       const DdlContext& context) {
  if (old.type != now.type && !keeps_values(old.type, now.type, context.server)) return true;
  if (old.type.name == "char" && old.type != now.type && context.has_mode(sql_mode::kPadCharToFullLength)) return true;
  if (now.not_null && !old.not_null && !refuses_nulls(now, table, context)) return true;
  // A new counter numbers the rows that have zero or NULL.
  return now.default_kind == DefaultKind::AutoIncrement && old.default_kind != DefaultKind::AutoIncrement;
}

bool may_compute_otherwise(const NativeColumn& column, const NativeTable& before, const NativeTable& after) {
  return std::ranges::any_of(columns_read_by(column, after), [&](ColumnId id) {
    return before.column(id) == nullptr || before.column(id)->type != after.column(id)->type;
  });
}

}  // namespace

std::string unlogged_change(const NativeTable& before, const NativeTable& after,
                            const std::vector<ColumnClause>& defined, const DdlContext& context) {
  constexpr std::string_view kPlainEngines = "innodb myisam aria";
  if (before.engine != after.engine &&
      !(is_among(before.engine, kPlainEngines) && is_among(after.engine, kPlainEngines))) {
    return "its engine has changed";
  }
  if (before.is_system_versioned != after.is_system_versioned) return "its system versioning has changed";
  for (const ColumnClause& clause : defined) {
    const NativeColumn* now = after.column(clause.column.id);
    const NativeColumn* old = before.column(clause.column.id);
    if (now == nullptr) continue;
    // A primary key of the same statement may have made the column NOT NULL.
    const bool is_known = old != nullptr ? !is_generated(*now) && old->generated != NativeColumn::Generated::Virtual
                                         : clause.is_fill_known && (clause.fill || !now->not_null);
    if (!is_known) return fmt::format("only the server knows the values of column {}", now->name);
  }
  for (const NativeColumn& now : after.columns) {
    const NativeColumn* old = before.column(now.id);
    if (old != nullptr && (may_change_values(*old, now, after, context) || may_compute_otherwise(now, before, after))) {
      return fmt::format("the values of column {} may have changed", now.name);
    }
  }
  return "";
}

}  // namespace fanlog::mysql_source
