// The lines of the monitor's timeline.

#include <algorithm>

#include "origin/mysql/catalog/catalog_keeper.h"
#include "origin/mysql/ddl/table_elements.h"
#include "support/text/text.h"

namespace fanlog::mysql_source {
namespace {

using Phrases = std::vector<std::string>;

void tell_column(const NativeColumn& was, const NativeColumn& now, Phrases& phrases) {
  if (was.name != now.name) phrases.push_back(fmt::format("renamed column {} to {}", was.name, now.name));
  if (mysql::type_sql(was.type) != mysql::type_sql(now.type)) {
    phrases.push_back(fmt::format("set type of column {} to {}", now.name, mysql::type_sql(now.type)));
  } else if (was.type.collation != now.type.collation) {
    phrases.push_back(fmt::format("set collation of column {} to {}", now.name, now.type.collation));
  }
  if (was.not_null != now.not_null) {
    phrases.push_back(fmt::format("{} NOT NULL of column {}", now.not_null ? "set" : "dropped", now.name));
  }
  if (was.default_kind != now.default_kind || was.default_value != now.default_value) {
    phrases.push_back(fmt::format("changed default of column {}", now.name));
  }
}

template <typename Part>
void tell_parts(std::string_view noun, const std::vector<Part>& was, const std::vector<Part>& now, Phrases& phrases) {
  for (const Part& part : was) {
    if (find_named(now, part.name) == nullptr) phrases.push_back(fmt::format("dropped {} {}", noun, part.name));
  }
  for (const Part& part : now) {
    if (find_named(was, part.name) == nullptr) phrases.push_back(fmt::format("added {} {}", noun, part.name));
  }
}

std::string tell_alteration(const NativeTable& was, const NativeTable& now) {
  Phrases phrases;
  if (was.name != now.name) phrases.push_back("renamed from " + was.name.text());
  for (const NativeColumn& column : was.columns) {
    if (now.column(column.id) == nullptr) phrases.push_back("dropped column " + column.name);
  }
  for (const NativeColumn& column : now.columns) {
    if (const NativeColumn* old = was.column(column.id)) {
      tell_column(*old, column, phrases);
    } else {
      phrases.push_back(fmt::format("added column {} {}", column.name, mysql::type_sql(column.type)));
    }
  }
  tell_parts("index", was.indexes, now.indexes, phrases);
  if (was.name == now.name) tell_parts("foreign key", was.foreign_keys, now.foreign_keys, phrases);
  return phrases.empty() ? "" : fmt::format("altered table {}: {}", now.name.text(), join(phrases, ", "));
}

}  // namespace

ChangeText catalog_change_text() {
  return [](const Definition* before, const Definition* after) -> std::string {
    if (!(after != nullptr ? after : before)->table) return "";
    if (before == nullptr) return "new table " + after->table->name.text();
    if (after == nullptr) return "dropped table " + before->table->name.text();
    return tell_alteration(mysql::decode_native_table(before->native), mysql::decode_native_table(after->native));
  };
}

}  // namespace fanlog::mysql_source
