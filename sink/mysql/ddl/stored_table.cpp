#include "sink/mysql/ddl/stored_table.h"

#include <algorithm>

#include "scheme/value.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_sink {
namespace {

constexpr std::string_view kEngineMark = "\n) ENGINE=";
constexpr std::string_view kCounterMark = " AUTO_INCREMENT=";

std::string show_create(Session& session, const std::string& name) {
  return session.run("show create table " + quote_name(name)).string(0, 1);
}

// "decimal" and "8,2" for "decimal(8,2) unsigned".
struct TypeParts {
  std::string_view name;
  std::string_view arguments;

  explicit TypeParts(std::string_view type) : name(type.substr(0, type.find_first_of("( "))) {
    type.remove_prefix(name.size());
    if (ascii::skip(type, '(')) arguments = type.substr(0, type.find(')'));
  }

  bool is_float() const { return name == "float" || name == "double"; }
  bool has_seconds() const { return name == "time" || name == "datetime" || name == "timestamp"; }
  std::string_view second_digits() const { return arguments.empty() ? "0" : arguments; }
};

bool changes_in_silence(const TypeParts& declared, const TypeParts& stored) {
  if (stored.is_float()) {
    const bool is_wide_enough = declared.name == stored.name || declared.name == "float";
    return !is_wide_enough || !(stored.arguments.empty() || stored.arguments == declared.arguments);
  }
  if (stored.has_seconds()) return !declared.has_seconds() || stored.second_digits() < declared.second_digits();
  if (stored.name.ends_with("int")) {
    return declared.is_float() || (declared.name == "decimal" && !declared.arguments.ends_with(",0"));
  }
  // A CHAR drops the spaces at the end.
  return stored.name == "char" && (declared.name == "varchar" || declared.name.ends_with("text"));
}

}  // namespace

const StoredTable::Column* StoredTable::column(std::string_view name) const {
  const auto found = std::ranges::find_if(columns, [&](const Column& one) { return is_same_name(one.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

const StoredTable::Index* StoredTable::index(std::string_view name) const {
  const auto found = std::ranges::find_if(indexes, [&](const Index& one) { return is_same_name(one.name, name); });
  return found == indexes.end() ? nullptr : &*found;
}

std::vector<std::string> StoredTable::added_columns(const TableSpec& own) const {
  std::vector<std::string> names;
  for (const Column& one : columns) {
    if (!one.is_generated && own.column_named(one.name) == nullptr) names.push_back(one.name);
  }
  return names;
}

StoredTable read_stored_table(Session& session, const std::string& name) {
  const std::vector<mysql::Result> found =
      session.run_each(fmt::format("show columns from {0}; show index from {0}", quote_name(name)));
  StoredTable table;
  for (int row = 0; row < found[0].rows(); ++row) {
    const std::string_view extra = found[0].text(row, 5);
    table.columns.push_back(
        {found[0].string(row, 0), found[0].string(row, 1), extra.find(" GENERATED") != std::string_view::npos});
  }
  const mysql::Result& parts = found[1];
  for (int row = 0; row < parts.rows(); ++row) {
    if (parts.integer(row, 3) == 1) {
      table.indexes.push_back({parts.string(row, 2), parts.integer(row, 1) == 0, parts.text(row, 10) == "HASH"});
    }
    table.indexes.back().columns.push_back(parts.string(row, 4));
    table.indexes.back().prefixes.push_back(value::parse_number<uint32_t>(parts.text(row, 7)).value_or(0));
  }
  return table;
}

std::string fingerprint_of(Session& session, const std::string& name) {
  std::string text = show_create(session, name);
  if (const size_t options = text.find(kEngineMark); options != std::string::npos) {
    text.resize(std::min(text.find(' ', options + kEngineMark.size()), text.size()));
  }
  return text;
}

uint64_t next_auto_increment(Session& session, const std::string& name) {
  const std::string text = show_create(session, name);
  const size_t mark = text.find(kCounterMark, text.find(kEngineMark));
  if (mark == std::string::npos) return 1;
  std::string_view rest = std::string_view(text).substr(mark + kCounterMark.size());
  return value::parse_number<uint64_t>(ascii::take_digits(rest)).value_or(1);
}

bool has_rows(Session& session, const std::string& name) {
  return session.run(fmt::format("select 1 from {} limit 1", quote_name(name))).rows() > 0;
}

void require_writable(Session& session, const std::string& name) {
  if (!fingerprint_of(session, name).ends_with("ENGINE=InnoDB")) {
    throw ErrorOf<ErrorKind::Denied>(Remedy("Run ALTER TABLE {} ENGINE=InnoDB on the target", quote_name(name)),
                                     "{} is not an InnoDB table, so its rows would not commit with the sink's position",
                                     name);
  }
  const mysql::Result triggers =
      session.run(fmt::format("select trigger_name, event_object_table from information_schema.triggers "
                              "where event_object_schema = database() and event_object_table = {}",
                              quote_text(name)));
  for (int row = 0; row < triggers.rows(); ++row) {
    if (!session.ignores_case_of_tables() && triggers.text(row, 1) != name) continue;
    throw ErrorOf<ErrorKind::Denied>(Remedy("Run DROP TRIGGER {} on the target", quote_name(triggers.text(row))),
                                     "{} has the trigger {}, which would fire on the source's changes", name,
                                     triggers.text(row));
  }
}

void require_exact_types(const std::string& name, const StoredTable& stored, const TableSpec& own) {
  for (const ColumnSpec& column : own.columns) {
    const StoredTable::Column* found = stored.column(column.name);
    if (found == nullptr || column.type.empty()) continue;
    if (!changes_in_silence(TypeParts(column.type), TypeParts(found->type))) continue;
    throw Error(Remedy("Run ALTER TABLE {} MODIFY {} {} on the target, and then `fanlog compare --repair`",
                       quote_name(name), quote_name(column.name), column.definition()),
                "column {} is {} on the target, where the server would change a value without a warning", column.name,
                found->type);
  }
}

}  // namespace fanlog::mysql_sink
