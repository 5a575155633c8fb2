#include "sink/mysql/ddl/alteration.h"

#include <algorithm>
#include <utility>

#include "sink/mysql/write/values.h"
#include "support/text/text.h"

namespace fanlog::mysql_sink {
namespace {

using When = AlterClause::When;

bool has_index_like(const TableSpec& table, const IndexSpec& index) {
  return std::ranges::any_of(table.indexes, [&](const IndexSpec& one) {
    return one.name == index.name && one.kind == index.kind && one.parts == index.parts;
  });
}

AlterClause dropping(const IndexSpec& index) {
  const bool is_primary = index.kind == IndexSpec::Kind::Primary;
  return {When::IndexIsThere, index.name, is_primary ? "DROP PRIMARY KEY" : "DROP KEY " + quote_name(index.name)};
}

// Keeps `now_` as the steps so far leave the table.
class Alteration {
 public:
  Alteration(TableId id, const std::string& name, TableSpec now, const TableSpec& wanted)
      : id_(id), name_(name), now_(std::move(now)), before_(now_), wanted_(wanted) {}

  void drop_columns() {
    for (const ColumnSpec& column : std::vector(now_.columns)) {
      if (wanted_.column(column.id) != nullptr) continue;
      // The server would keep the rest of an index, and that may not be unique.
      for (const IndexSpec& index : now_.indexes) {
        if (std::ranges::count(index.parts, column.id, &IndexSpec::Part::column) > 0)
          clauses_.push_back(dropping(index));
      }
      clauses_.push_back({When::ColumnIsThere, column.name, "DROP COLUMN " + quote_name(column.name)});
      now_.erase_column(column.id);
    }
    end_step();
  }

  // A column whose name another is to get steps aside first.
  void rename_columns() {
    for (ColumnSpec& column : now_.columns) {
      const ColumnSpec* claimant = wanted_.column_named(column.name);
      if (claimant != nullptr && claimant->id != column.id) rename(column, fmt::format("_fanlog_aside_{}", column.id));
    }
    end_step();
    for (ColumnSpec& column : now_.columns) {
      if (const std::string& name = wanted_.column(column.id)->name; name != column.name) rename(column, name);
    }
    end_step();
  }

  // The old rows get their value as a passing default, which costs the server no pass over them. A large column cannot
  // have such a default, and is filled by an UPDATE.
  void add_columns(const std::map<ColumnId, std::string>& missing) {
    Statement fills;
    for (size_t place = 0; place < wanted_.columns.size(); ++place) {
      ColumnSpec column = wanted_.columns[place];
      if (now_.column(column.id) != nullptr) continue;
      Statement value;
      if (missing.contains(column.id)) append_value(value, column, Cell::value(missing.at(column.id)));
      if (column.is_large && !value.sql.empty()) {
        fills.sql += fmt::format("{}{} = {}", fills.sql.empty() ? "" : ", ", quote_name(column.name), value.sql);
      }
      column.default_sql = column.is_large ? "" : value.sql;
      column.not_null = column.not_null && !column.default_sql.empty();
      column.is_auto_increment = false;
      column.stamp_sql.clear();
      clauses_.push_back(
          {When::ColumnIsMissing, column.name,
           fmt::format("ADD COLUMN {} {} {}", quote_name(column.name), column.definition(), position_of(place))});
      const ColumnSpec* previous = place == 0 ? nullptr : now_.column(wanted_.columns[place - 1].id);
      now_.columns.insert(now_.columns.begin() + (previous == nullptr ? 0 : previous - now_.columns.data() + 1),
                          std::move(column));
    }
    end_step();
    if (fills.sql.empty()) return;
    for (const ColumnSpec& column : now_.columns) {
      if (!column.stamp_sql.empty()) fills.sql += fmt::format(", {0} = {0}", quote_name(column.name));
    }
    add_step({.kind = JournalStep::Kind::Dml, .sql = fmt::format("update {} set {}", quote_name(name_), fills.sql)});
  }

  // These belong in one statement, as an AUTO_INCREMENT must have its index at all times, and a column's type must suit
  // its indexes.
  void change_columns_and_key() {
    for (const IndexSpec& index : now_.indexes) {
      if (!has_index_like(wanted_, index)) clauses_.push_back(dropping(index));
    }
    std::erase_if(now_.indexes, [&](const IndexSpec& index) { return !has_index_like(wanted_, index); });
    const bool is_in_order = std::ranges::equal(now_.columns, wanted_.columns, {}, &ColumnSpec::id, &ColumnSpec::id);
    for (size_t place = 0; place < wanted_.columns.size(); ++place) {
      const ColumnSpec& column = wanted_.columns[place];
      if (is_in_order && now_.columns[place].definition() == column.definition()) continue;
      clauses_.push_back({.sql = fmt::format("MODIFY COLUMN {} {} {}", quote_name(column.name), column.definition(),
                                             is_in_order ? "" : position_of(place))});
    }
    now_.columns = wanted_.columns;
    now_.key = wanted_.key;
    for (const IndexSpec& index : wanted_.indexes) {
      if (index.is_essential) add_index(index);
    }
    end_step();
  }

  void add_other_indexes() {
    for (const IndexSpec& index : wanted_.indexes) {
      add_index(index);
      end_step(JournalStep::IfRefused::Warn);
    }
  }

  std::vector<JournalStep> take_steps() { return std::move(steps_); }

 private:
  std::string position_of(size_t place) const {
    return place == 0 ? "FIRST" : "AFTER " + quote_name(wanted_.columns[place - 1].name);
  }

  void rename(ColumnSpec& column, const std::string& name) {
    clauses_.push_back({When::ColumnIsThere, column.name,
                        fmt::format("RENAME COLUMN {} TO {}", quote_name(column.name), quote_name(name))});
    column.name = name;
  }

  void add_index(const IndexSpec& index) {
    if (has_index_like(now_, index)) return;
    const AlterClause drop = dropping(index);
    if (std::ranges::count(clauses_, drop.sql, &AlterClause::sql) == 0) clauses_.push_back(drop);
    clauses_.push_back({.sql = "ADD " + wanted_.index_definition(index)});
    now_.indexes.push_back(index);
  }

  void end_step(JournalStep::IfRefused if_refused = JournalStep::IfRefused::Reload) {
    if (!clauses_.empty())
      add_step({.kind = JournalStep::Kind::Alter, .clauses = std::exchange(clauses_, {})}, if_refused);
  }

  void add_step(JournalStep step, JournalStep::IfRefused if_refused = JournalStep::IfRefused::Reload) {
    step.if_refused = if_refused;
    step.table = id_;
    step.name = name_;
    step.before = std::exchange(before_, now_);
    steps_.push_back(std::move(step));
  }

  TableId id_;
  const std::string& name_;
  TableSpec now_;
  TableSpec before_;
  const TableSpec& wanted_;
  std::vector<AlterClause> clauses_;
  std::vector<JournalStep> steps_;
};

bool is_due(const AlterClause& clause, const StoredTable& table) {
  if (clause.when == When::IndexIsThere) return table.index(clause.subject) != nullptr;
  return clause.when == When::Always ||
         (table.column(clause.subject) != nullptr) == (clause.when == When::ColumnIsThere);
}

bool is_built_as(const StoredTable::Index& found, const IndexSpec& index, const TableSpec& table) {
  const auto is_named_so = [&](const std::string& name, const IndexSpec::Part& part) {
    return is_same_name(name, table.column(part.column)->name);
  };
  // A spatial index is listed with a prefix that nobody gave it.
  return found.is_unique == index.is_unique() && std::ranges::equal(found.columns, index.parts, is_named_so) &&
         (index.kind == IndexSpec::Kind::Spatial ||
          std::ranges::equal(found.prefixes, index.parts, {}, {}, &IndexSpec::Part::prefix));
}

}  // namespace

std::vector<JournalStep> plan_alteration(TableId id, const std::string& name, TableSpec now, const TableSpec& wanted,
                                         const std::map<ColumnId, std::string>& missing) {
  if (now == wanted) return {};
  Alteration alteration(id, name, std::move(now), wanted);
  alteration.drop_columns();
  alteration.rename_columns();
  alteration.add_columns(missing);
  alteration.change_columns_and_key();
  alteration.add_other_indexes();
  return alteration.take_steps();
}

void run_alter(Session& session, const JournalStep& step) {
  const StoredTable table = read_stored_table(session, step.name);
  std::vector<std::string> due;
  for (const AlterClause& clause : step.clauses) {
    if (is_due(clause, table)) due.push_back(clause.sql);
  }
  if (!due.empty()) session.run(fmt::format("ALTER TABLE {} {}", quote_name(step.name), join(due, ", ")));
}

// The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for reloads.
void explain_refusal(const std::string& sink, const std::function<void()>& ddl) try {
  ddl();
} catch (const mysql::SqlError& error) {
  if (error.kind() == ErrorKind::Denied) throw;
  throw Error(
      Remedy("Exclude the table or some of its columns, run `fanlog activate`, and then `fanlog reload {}`", sink),
      "the server refuses its definition: {}", error.cause());
}

void create_table(Session& session, const std::string& name, const TableSpec& table, const std::string& sink) {
  explain_refusal(sink, [&] { session.run(fmt::format("CREATE TABLE {} {}", quote_name(name), table.definition())); });
}

bool have_a_column_in_common(const TableSpec& one, const TableSpec& other) {
  return std::ranges::any_of(one.columns, [&](const ColumnSpec& column) { return other.column(column.id) != nullptr; });
}

TableSpec describe_found_table(const StoredTable& found, const TableSpec& wanted) {
  TableSpec table{.source_name = wanted.source_name};
  for (const ColumnSpec& column : wanted.columns) {
    const StoredTable::Column* there = found.column(column.name);
    if (there == nullptr) continue;
    ColumnSpec& described = table.columns.emplace_back(column);
    described.name = there->name;
    described.type.clear();
    // A generated column cannot be made a plain one, so it gets an id that no column of the source has.
    if (there->is_generated) described.id = ColumnId(UINT32_MAX - static_cast<uint32_t>(table.columns.size()));
  }
  const auto is_there = [&](ColumnId id) { return table.column(id) != nullptr; };
  if (std::ranges::all_of(wanted.key, is_there)) table.key = wanted.key;
  for (const IndexSpec& index : wanted.indexes) {
    const StoredTable::Index* there = found.index(index.name);
    if (there == nullptr) continue;
    const bool is_usable =
        is_built_as(*there, index, wanted) && std::ranges::all_of(index.parts, is_there, &IndexSpec::Part::column);
    table.indexes.push_back(is_usable ? index : IndexSpec{index.name, index.kind});
  }
  return table;
}

}  // namespace fanlog::mysql_sink
