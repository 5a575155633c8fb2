#include "sink/mysql/ddl/declaration.h"

#include <algorithm>

#include "scheme/rules/unfit.h"
#include "sink/mysql/ddl/indexes.h"
#include "sink/mysql/write/values.h"
#include "sink/sql/ddl/layout.h"
#include "sink/sql/ddl/source_defaults.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_sink {
namespace {

constexpr size_t kLongestIdentifier = 64;
// A row's columns may be declared with 65,535 bytes in all, of which a large one takes only a few.
constexpr uint64_t kRowBudgetBytes = 52'000;

class MysqlDialect final : public sql::Dialect {
 public:
  explicit MysqlDialect(bool ignores_case) : ignores_case_(ignores_case) {}

  std::string_view product() const override { return "MySQL"; }
  std::string_view database_noun() const override { return "database"; }

  std::string fold(std::string_view name) const override {
    return ignores_case_ ? ascii::lower(name) : std::string(name);
  }
  std::string fold_column(std::string_view name) const override { return ascii::lower(name); }
  bool reserves_table_name(std::string_view folded) const override { return folded.starts_with("#mysql50#"); }
  // InnoDB has hidden columns of these names.
  bool reserves_column_name(std::string_view folded) const override {
    return folded == "db_row_id" || folded == "db_trx_id" || folded == "db_roll_ptr";
  }

  // A Layout only gives names here. Types and declarations are in the TableSpec.
  std::string column_type(const sql::StoredColumn& /*column*/) const override { return {}; }
  ColumnForm column_form(const Column& /*column*/, ColumnForm /*chosen*/) const override { return ColumnForm::Exact; }
  void add_declarations(const TableView& /*view*/, sql::Layout& /*layout*/) const override {}

  size_t most_union_terms() const override { return 2000; }

 private:
  bool ignores_case_;
};

std::optional<mysql::NativeTable> native_table_of(const Definition& definition) {
  if (!is_mysql_family(definition.dialect.kind) || definition.native.empty()) return std::nullopt;
  return mysql::decode_native_table(definition.native);
}

bool is_in_unique_index(const mysql::NativeTable& table, ColumnId id) {
  using Kind = mysql::NativeIndex::Kind;
  return std::ranges::any_of(table.indexes, [&](const mysql::NativeIndex& index) {
    return (index.kind == Kind::Unique || index.kind == Kind::Primary) &&
           std::ranges::count(index.parts, id, &mysql::NativeIndex::Part::column) > 0;
  });
}

// The function must have the column's own digits, as in "datetime(3)".
std::string present_time_for(const ColumnSpec& column) {
  const size_t digits = column.type.find('(');
  return "CURRENT_TIMESTAMP" + (digits == std::string::npos ? "" : column.type.substr(digits, 3));
}

void give_default(ColumnSpec& column, const sql::SimpleDefault& given) {
  if (given.is_random_uuid) column.default_sql = "(uuid())";
  if (given.kind == DefaultKind::CurrentTime && column.storage == Storage::Clock) {
    column.default_sql = present_time_for(column);
  } else if (given.kind == DefaultKind::AutoIncrement && column.storage == Storage::Number &&
             !column.type.starts_with("decimal") && column.not_null) {
    column.is_auto_increment = true;
    column.counter = given.value;
  } else if (given.kind == DefaultKind::Constant) {
    column.default_sql = default_literal(column, given.value).value_or("");
  }
}

void fit_key(std::vector<TypedColumn>& columns, const TableView& view, const Flavour& flavour) {
  std::vector<const TypedColumn*> key;
  for (const size_t place : view.key) {
    // The rule asks for text of any length, so the table gets no primary key. A date or a float is short as text.
    const ValueKind kind = view.cells[place].column->kind;
    const bool may_be_long = kind == ValueKind::Text || kind == ValueKind::PaddedText || kind == ValueKind::Decimal;
    if (may_be_long && is_kept_as_text(view.cells[place])) return;
    key.push_back(&columns[place]);
  }
  const std::vector<uint32_t> shares = share_index_bytes(key);
  for (size_t part = 0; part < shares.size(); ++part) {
    TypedColumn& column = columns[view.key[part]];
    if (shares[part] < column.index_bytes) limit_to_bytes(column, shares[part], flavour);
  }
}

// The widest columns leave the row first, and those of the key stay.
void fit_row(std::vector<TypedColumn>& columns, const TableView& view, const Flavour& flavour) {
  uint64_t bytes = 0;
  std::vector<TypedColumn*> movable;
  for (size_t place = 0; place < columns.size(); ++place) {
    TypedColumn& column = columns[place];
    if (column.spec.is_large) continue;
    bytes += column.index_bytes;
    if (column.unit_bytes != 0 && std::ranges::count(view.key, place) == 0) movable.push_back(&column);
  }
  std::ranges::stable_sort(movable, std::greater(), &TypedColumn::index_bytes);
  for (TypedColumn* column : movable) {
    if (bytes <= kRowBudgetBytes) break;
    bytes -= column->index_bytes;
    lift_limit(*column, flavour);
  }
}

std::vector<TypedColumn> type_columns(const TableView& view, const mysql::NativeTable* native, const Flavour& flavour) {
  std::vector<TypedColumn> columns;
  columns.reserve(view.cells.size());
  for (const TableView::Kept& kept : view.cells) {
    const ColumnId id = kept.column->id;
    const mysql::NativeColumn* own = native == nullptr || is_kept_as_text(kept) ? nullptr : native->column(id);
    columns.push_back(own == nullptr ? neutral_type(kept, flavour)
                                     : native_type(own->type, view.definition->dialect.kind == SourceKind::MariaDb,
                                                   is_in_unique_index(*native, id), flavour));
  }
  if (native != nullptr) return columns;
  fit_key(columns, view, flavour);
  fit_row(columns, view, flavour);
  return columns;
}

// The server keeps names in three bytes a character.
std::string_view fault_of_name(std::string_view name) {
  if (name.ends_with(' ')) return "ends in a space";
  if (std::ranges::any_of(name, [](unsigned char byte) { return byte >= 0xf0; }))
    return "has a character beyond U+FFFF";
  return count_characters(name) > kLongestIdentifier ? "is longer than 64 characters" : "";
}

}  // namespace

const sql::Dialect& dialect(bool ignores_case_of_tables) {
  static const MysqlDialect caseless(true);
  static const MysqlDialect exact(false);
  return ignores_case_of_tables ? caseless : exact;
}

TableSpec declare_table(const TableView& view, const Flavour& flavour) {
  const std::optional<mysql::NativeTable> described = native_table_of(*view.definition);
  const mysql::NativeTable* native = described ? &*described : nullptr;
  const sql::Layout names = sql::layout_of(dialect(false), view);
  const std::map<ColumnId, sql::SimpleDefault> defaults = sql::simple_defaults(*view.definition);
  std::vector<TypedColumn> columns = type_columns(view, native, flavour);
  TableSpec table{.source_name = view.table().name.text(), .key = names.key};
  for (size_t place = 0; place < columns.size(); ++place) {
    const Column& source = *view.cells[place].column;
    const std::optional<Mask>& mask = view.cells[place].mask;
    ColumnSpec& column = columns[place].spec;
    column.id = source.id;
    column.name = names.columns[place].name;
    column.source_name = source.name;
    column.kind = source.kind;
    column.text_form = source.text_form;
    if (column.storage == Storage::Float || column.storage == Storage::Double) {
      column.has_negative_zero = !flavour.is_mariadb;
      if (flavour.is_mariadb && view.definition->dialect.kind == SourceKind::Mysql) column.refuses_unfit = true;
    }
    const bool is_nulled = mask && mask->kind == Mask::Kind::Null;
    column.not_null = (source.not_null && !is_nulled) || std::ranges::count(view.key, place) > 0;
    // The default of a masked column might tell what the mask hides.
    const bool is_hidden = mask && !mask->is_for_unfit;
    if (defaults.contains(source.id) && !is_hidden) give_default(column, defaults.at(source.id));
    if (const mysql::NativeColumn* own = native == nullptr ? nullptr : native->column(source.id)) {
      if (own->is_stamped_on_update && column.storage == Storage::Clock) column.stamp_sql = present_time_for(column);
      if (ascii::lower(own->default_expression) == "uuid()") column.default_sql = "(uuid())";
      // MariaDB wants a default for an invisible column that is NOT NULL.
      column.is_invisible = own->is_invisible && (!flavour.is_mariadb || !column.not_null || column.is_auto_increment ||
                                                  !column.default_sql.empty());
    }
    table.columns.push_back(column);
  }
  if (std::ranges::all_of(table.columns, &ColumnSpec::is_invisible)) {
    for (ColumnSpec& column : table.columns) column.is_invisible = false;
  }
  add_indexes(table, view, columns, native, flavour);
  if (table.columns.empty()) table.columns.push_back({.name = "_fanlog_none", .type = "tinyint"});
  if (native != nullptr && !native->collation.empty() && flavour.has_collation(native->collation)) {
    table.collation = native->collation;
  }
  return table;
}

// The remedy needs the reload, because a halted sink never reaches a later activation but looks ahead for reloads.
void require_usable_names(const TableView& view, const std::string& sink) {
  const auto require = [&](const std::string& name, std::string_view rule) {
    const std::string_view fault = fault_of_name(name);
    if (fault.empty()) return;
    throw Error(Remedy("Give it another with `{}`, run `fanlog activate`, and then `fanlog reload {}`", rule, sink),
                "the name \"{}\" {}, which MySQL does not allow", name, fault);
  };
  require(sql::table_name(view), "rename");
  for (const sql::StoredColumn& column : sql::layout_of(dialect(false), view).columns)
    require(column.name, "rename_columns");
}

}  // namespace fanlog::mysql_sink
