#include "origin/mysql/ddl/constants.h"
#include "origin/mysql/ddl/table_elements.h"
#include "origin/mysql/ddl/type_parser.h"
#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

constexpr uint32_t kFirstMysqlWithInlineReferences = 90000;

// Takes CURRENT_TIMESTAMP or a synonym. `digits` is set if it says how many the fraction has.
bool accept_current_time(Cursor& at, std::optional<uint32_t>& digits) {
  if (!at.accept_any("current_timestamp now localtime localtimestamp")) return false;
  if (!at.is_at("(")) return true;
  if (Cursor inside = at.group(); !inside.done()) digits = inside.number();
  return true;
}

// Takes a literal, an expression in brackets, or one of the simple expressions that MariaDB allows without.
Cursor take_default(Cursor& at) {
  const std::span<const Token> all = at.rest();
  if (!accept_literal(at)) {
    at.accept_any("- +");
    const bool is_name = at.peek().is_name();
    at.skip();
    if (is_name && (at.is_at("(") || at.peek().kind == Token::Kind::String)) at.skip();
  }
  return Cursor(all.first(all.size() - at.rest().size()));
}

class ColumnParser {
 public:
  ColumnParser(Cursor at, const DdlContext& context, KeyClauses& keys) : at_(at), context_(context), keys_(keys) {}

  ColumnClause run(const std::string& table_collation) {
    column_.name = at_.name();
    while (at_.accept(".")) column_.name = at_.name();
    column_.type.name = "longblob";
    try {
      declared_ = parse_type(at_, context_);
      if (declared_.is_serial) make_serial();
      while (!at_.done()) take_attribute();
      column_.type = declared_.resolve(table_collation, context_);
      settle_default();
    } catch (const Error& error) {
      clause_.doubt = error.what();
    }
    return std::move(clause_);
  }

 private:
  void add_index(NativeIndex::Kind kind) { keys_.indexes.push_back({{.kind = kind, .parts = {{}}}, {column_.name}}); }

  void make_serial() {
    column_.not_null = is_counter_ = true;
    add_index(NativeIndex::Kind::Unique);
  }

  // An attribute that is not known leaves the rest as it is, since the server's own text must be read whatever it has.
  void take_attribute() {
    if (declared_.accept_attribute(at_) || accept_value_attribute() || accept_key_attribute()) return;
    if (at_.accept("first")) {
      clause_.is_first = true;
    } else if (at_.accept("after")) {
      clause_.after = at_.name();
    } else if (at_.is_at_any("visible invisible")) {
      column_.is_invisible = at_.take().keyword == "invisible";
    } else if (at_.accept_any("comment column_format storage srid ref_system_id engine_attribute "
                              "secondary_engine_attribute")) {
      at_.accept("=");
      at_.take();
    } else if (at_.accept("compressed")) {
      if (at_.accept("=")) at_.take();
    } else if (!at_.accept("not secondary") && !at_.accept("without system versioning")) {
      clause_.doubt = fmt::format("column {} has an attribute that is not known", column_.name);
      at_.skip();
    }
  }

  bool accept_value_attribute() {
    std::optional<uint32_t> digits;
    if (at_.accept("not null")) {
      column_.not_null = true;
    } else if (at_.accept("null")) {
      column_.not_null = false;
      says_null_ = true;
    } else if (at_.accept("auto_increment")) {
      column_.not_null = is_counter_ = true;
    } else if (at_.accept("serial default value")) {
      make_serial();
    } else if (at_.accept("default")) {
      default_ = take_default(at_);
    } else if (at_.accept("on update")) {
      column_.is_stamped_on_update = accept_current_time(at_, digits);
    } else if (at_.accept("generated always as") || at_.accept("as")) {
      column_.generated = NativeColumn::Generated::Virtual;
      if (at_.accept("row start") || at_.accept("row end")) return true;
      column_.generation_expression = at_.group().sql();
    } else if (at_.accept_any("stored persistent")) {
      column_.generated = NativeColumn::Generated::Stored;
    } else {
      return at_.accept("virtual");
    }
    return true;
  }

  bool accept_key_attribute() {
    if (at_.accept("primary key") || at_.accept("key")) {
      add_index(NativeIndex::Kind::Primary);
      column_.not_null = true;
    } else if (at_.accept("unique key") || at_.accept("unique")) {
      add_index(NativeIndex::Kind::Unique);
    } else if (at_.accept("constraint")) {
      if (!at_.is_at_any("check references")) constraint_name_ = at_.name();
    } else if (at_.accept("check")) {
      at_.group();
    } else if (at_.accept("references")) {
      ForeignKeyClause key{.key = {.name = constraint_name_}, .columns = {column_.name}};
      parse_reference(at_, key.key);
      // Older versions of MySQL read this clause and do nothing.
      if (context_.server.is_mariadb || context_.statement.server_version >= kFirstMysqlWithInlineReferences) {
        keys_.foreign_keys.push_back(std::move(key));
      }
    } else {
      return at_.accept("enforced") || at_.accept("not enforced");
    }
    return true;
  }

  void settle_default() {
    const bool is_old_timestamp =
        column_.type.name == "timestamp" && column_.generated == NativeColumn::Generated::No &&
        !context_.statement.has_explicit_timestamp_defaults.value_or(context_.server.has_explicit_timestamp_defaults);
    if (is_old_timestamp && !says_null_) column_.not_null = true;
    if (is_counter_) {
      column_.default_kind = DefaultKind::AutoIncrement;
    } else if (default_) {
      clause_.is_fill_known = parse_default(*default_, clause_, context_);
    } else if (column_.generated == NativeColumn::Generated::No) {
      if (column_.not_null) clause_.fill = implicit_value(column_.type);
      // Under the old rules such a column may get the current time as its default, depending on the other columns.
      clause_.is_fill_known = !column_.not_null || (clause_.fill && !is_old_timestamp);
    }
  }

  Cursor at_;
  const DdlContext& context_;
  KeyClauses& keys_;
  ColumnClause clause_;
  NativeColumn& column_ = clause_.column;
  DeclaredType declared_;
  std::optional<Cursor> default_;
  std::string constraint_name_;
  bool says_null_ = false;
  bool is_counter_ = false;
};

}  // namespace

ColumnClause parse_column(Cursor at, const std::string& table_collation, const DdlContext& context, KeyClauses& keys) {
  return ColumnParser(at, context, keys).run(table_collation);
}

bool parse_default(Cursor& at, ColumnClause& clause, const DdlContext& context) {
  NativeColumn& column = clause.column;
  const Cursor whole = take_default(at);
  column.default_kind = DefaultKind::None;
  column.default_value = column.default_expression = "";
  Cursor value = whole;
  std::optional<uint32_t> digits;
  if (const std::optional<Literal> literal = accept_literal(value)) {
    if (literal->kind == Literal::Kind::Null) return !column.not_null;
    // Outside a strict mode, MySQL accepts an empty default for these types and then ignores it.
    if (!context.server.is_mariadb && lob_bytes(column.type) != 0) {
      if (column.not_null) clause.fill = implicit_value(column.type);
      return true;
    }
    clause.fill = stored_value(*literal, column.type, context);
    if (clause.fill) column.default_kind = DefaultKind::Constant;
    column.default_value = clause.fill.value_or("");
  } else if (accept_current_time(value, digits) && is_among(column.type.name, "datetime timestamp")) {
    column.default_kind = DefaultKind::CurrentTime;
    if (digits.value_or(0) == column.type.size.value_or(0)) clause.fill = stored_time(column.type, context);
  } else {
    column.default_expression = (whole.is_at("(") ? Cursor(whole).group() : whole).sql();
  }
  return clause.fill.has_value();
}

void TableOptions::parse(Cursor at) {
  while (!at.done()) {
    if (collation.accept(at)) continue;
    if (at.accept("engine")) {
      at.accept("=");
      engine = at.option_value();
      if (engine == "heap") engine = "memory";
    } else if (at.accept("with system versioning")) {
      is_system_versioned = true;
    } else if (at.accept("sequence")) {
      at.accept("=");
      is_sequence = at.take().text != "0";
    } else {
      at.skip();
    }
  }
}

}  // namespace fanlog::mysql_source
