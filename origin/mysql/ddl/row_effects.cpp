#include "origin/mysql/ddl/row_effects.h"

#include <fmt/core.h>

#include <algorithm>

#include "origin/mysql/ddl/lineage.h"

namespace fanlog::mysql_source {
namespace {

bool is_generated(const NativeColumn& column) { return column.generated != NativeColumn::Generated::No; }

bool is_strict(const NativeTable& table, const DdlContext& context) {
  return context.has_mode(sql_mode::kStrictAllTables) ||
         (context.has_mode(sql_mode::kStrictTransTables) && table.engine == "innodb");
}

// A strict mode makes the statement fail at the first NULL, where the server would otherwise put a zero.
bool refuses_nulls(const NativeColumn& column, const NativeTable& table, const DdlContext& context) {
  return is_strict(table, context) && column.type.name != "timestamp";
}

// Only InnoDB changes columns and indexes in place, and not if a column gets another type.
bool has_copying_change(const NativeTable& before, const NativeTable& after) {
  if (after.engine != "innodb") return before.columns != after.columns || before.indexes != after.indexes;
  return std::ranges::any_of(after.columns, [&](const NativeColumn& now) {
    const NativeColumn* old = before.column(now.id);
    return old != nullptr && (old->type != now.type || (now.not_null && !old->not_null));
  });
}

// As the server copies rows, it puts the zero date in place of one such as 2031-02-00 or 2031-02-30 that the session's
// mode does not allow. Under some modes MariaDB looks only at the columns that change.
bool may_zero_dates(const NativeColumn& old, const NativeColumn& now, const DdlContext& context) {
  if (!is_among(now.type.name, "date datetime")) return false;
  if (context.has_mode(sql_mode::kNoZeroInDate)) return true;
  if (context.has_mode(sql_mode::kAllowInvalidDates)) return false;
  return !context.server.is_mariadb || context.has_mode(sql_mode::kNoZeroDate) || old.type != now.type;
}

bool may_change_values(const NativeColumn& old, const NativeColumn& now, const NativeTable& table,
                       const DdlContext& context) {
  if (old.type != now.type && !keeps_values(old.type, now.type, context.server)) return true;
  if (old.type.name == "char" && old.type != now.type && context.has_mode(sql_mode::kPadCharToFullLength)) return true;
  // Only a strict mode refuses a collation under which two labels become one.
  if (has_labels(now.type) && old.type.collation != now.type.collation && !is_strict(table, context)) return true;
  if (now.not_null && !old.not_null && !refuses_nulls(now, table, context)) return true;
  // A new counter numbers the rows that have zero or NULL.
  return now.default_kind == DefaultKind::AutoIncrement && old.default_kind != DefaultKind::AutoIncrement;
}

bool may_compute_otherwise(const NativeColumn& column, const NativeTable& before, const NativeTable& after) {
  return std::ranges::any_of(columns_read_by(column, after), [&](ColumnId id) {
    return before.column(id) == nullptr || before.column(id)->type != after.column(id)->type;
  });
}

// A copy computes a stored column anew, in the time zone of the session that alters the table.
bool depends_on_time_zone(const NativeColumn& column, const NativeTable& table) {
  const auto is_timestamp = [&](ColumnId id) { return table.column(id)->type.name == "timestamp"; };
  return column.generated == NativeColumn::Generated::Stored &&
         (is_timestamp(column.id) || std::ranges::any_of(columns_read_by(column, table), is_timestamp));
}

}  // namespace

std::string unlogged_change(const NativeTable& before, const NativeTable& after,
                            const std::vector<ColumnClause>& defined, bool may_copy, const DdlContext& context) {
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
  const bool is_copy = may_copy || has_copying_change(before, after);
  for (const NativeColumn& now : after.columns) {
    const NativeColumn* old = before.column(now.id);
    if (old == nullptr) continue;
    if (may_change_values(*old, now, after, context) || may_compute_otherwise(now, before, after) ||
        (is_copy && depends_on_time_zone(now, after))) {
      return fmt::format("the values of column {} may have changed", now.name);
    }
    if (is_copy && !is_strict(after, context) && may_zero_dates(*old, now, context)) {
      return fmt::format("without a strict sql_mode, invalid dates in column {} may have become zero", now.name);
    }
  }
  return "";
}

}  // namespace fanlog::mysql_source
