#include "origin/mysql/ddl/statements.h"

#include "origin/mysql/ddl/alter_table.h"
#include "origin/mysql/ddl/create_table.h"
#include "origin/mysql/ddl/renames.h"
#include "support/error.h"

namespace fanlog::mysql_source {
namespace {

constexpr std::string_view kRowStatements = "insert replace update delete load call do select with execute (";
constexpr std::string_view kHarmlessStatements = "grant revoke analyze optimize flush set install uninstall use";
// The words that follow CREATE, ALTER, DROP or RENAME for the objects that are not replicated.
constexpr std::string_view kOtherObjects =
    "user role view algorithm definer sql trigger procedure function aggregate event server tablespace undo logfile "
    "sequence package instance resource library json temporary prepare";

// Sinks create a new table at once, so one whose types may have been misread must still be one that a target accepts.
void replace_unknown_types(NativeTable& table) {
  for (NativeColumn& column : table.columns) {
    if (is_known(column.type)) continue;
    column.type = {.name = "longblob"};
    column.default_kind = DefaultKind::None;
    table.indexes.clear();
  }
}

class StatementFollower {
 public:
  StatementFollower(const DdlContext& context, bool has_whole_catalog, SchemaEdit& edit)
      : context_(context), statement_(context.statement), has_whole_catalog_(has_whole_catalog), edit_(edit) {}

  StatementKind run() {
    std::vector<Token> tokens;
    try {
      tokens = tokenize(statement_);
      at_ = Cursor(tokens);
      if (at_.accept("set statement")) skip_settings();
      // MariaDB's ANALYZE runs the statement that follows it, as a plain one would.
      if (at_.is_at("analyze") && (is_among(at_.peek(1).keyword, kRowStatements) || at_.is_at("analyze format")))
        return StatementKind::RowChange;
      if (at_.is_at_any(kRowStatements))
        return writes_server_table() ? StatementKind::Definition : StatementKind::RowChange;
      follow();
      if (!doubt_.empty()) {
        for (const auto& [key, name] : TableNames(edit_.notes().touched)) edit_.doubt(name, doubt_);
      }
    } catch (const Error& error) {
      doubt_all_mentioned(tokens, error.what());
    }
    return StatementKind::Definition;
  }

 private:
  void skip_settings() {
    if (at_.take_until("for").has("sql_mode")) doubt_ = "the statement sets its own sql_mode";
    at_.expect("for");
  }

  // Managed services keep a heartbeat there in statement format. Those tables can have no triggers.
  bool writes_server_table() const {
    Cursor at = at_;
    if (!at.accept_any("insert replace update delete")) return false;
    while (at.accept_any("low_priority delayed high_priority quick ignore into from")) {
    }
    if (!at.peek().is_name() || parse_table_name(at, statement_.database).schema != "mysql") return false;
    return at.done() || at.is_at_any("( values value set where");
  }

  TableName take_name() { return edit_.scope().stored(parse_table_name(at_, statement_.database)); }

  void skip_lock_timeout() {
    if (at_.accept("wait")) at_.take();
    at_.accept("nowait");
  }

  // A temporary table may have hidden the real one, and a statement that failed may have done any part of its work.
  void require_certain_effect() const {
    if (statement_.error_code != 0) throw Error("a statement failed halfway");
    if (statement_.is_thread_specific) throw Error("a statement may have meant a temporary table");
  }

  void follow() {
    if (at_.done() || at_.is_at_any(kHarmlessStatements)) return;
    if (context_.has_mode(sql_mode::kOracle | sql_mode::kMaxDb) && statement_.is_mariadb) {
      doubt_ = "the session's sql_mode gives types another meaning";
    }
    if (at_.accept("truncate")) return truncate();
    if (!at_.is_at_any("create alter drop rename")) at_.refuse();
    const std::string verb = at_.take().keyword;
    const bool replaces = at_.accept("or replace");
    at_.accept_any("online offline");
    const bool ignores_errors = at_.accept("ignore");
    if (at_.is_at_any(kOtherObjects) || at_.is_at("spatial reference")) return;
    if (at_.accept_any("database schema")) return change_database(verb, replaces);
    if (!at_.accept_any("table tables")) return verb == "create" ? create_index(replaces) : drop_index();
    if (verb == "create") return create_table();
    if (verb == "drop") return drop_tables();
    require_certain_effect();
    at_.accept("if exists");
    verb == "alter" ? alter(ignores_errors) : rename_tables();
  }

  void truncate() {
    require_certain_effect();
    at_.accept("table");
    const NativeTablePtr table = edit_.find(take_name());
    if (table && table->shadow_of.empty()) edit_.notes().truncated.insert(table->id);
  }

  void change_database(const std::string& verb, bool replaces) {
    const bool is_optional = at_.accept("if not exists");
    at_.accept("if exists");
    const bool has_name =
        verb != "alter" || !at_.is_at_any("default character char charset collate comment read encryption");
    const std::string name = edit_.scope().stored({has_name ? at_.name() : statement_.database, ""}).schema;
    if (!edit_.scope().covers({name, ""})) return;
    if (verb == "drop" || replaces) {
      for (const auto& [id, table] : edit_.before().by_id) {
        if (edit_.scope().key({table->name.schema, ""}) == edit_.scope().key({name, ""})) edit_.drop(table->name);
      }
      edit_.set_database(name, "");
    }
    const std::string known = edit_.schema().databases.get(name);
    if (verb == "drop" || (is_optional && (!known.empty() || !has_whole_catalog_))) return;
    edit_.touch({name, ""});
    TableOptions options;
    options.parse(at_);
    const std::string inherited = verb == "alter" ? known : context_.server.collation_name(statement_.server_collation);
    if (!inherited.empty() || !options.collation.empty()) {
      edit_.set_database(name, options.collation.resolve(inherited, context_));
    }
  }

  void create_table() {
    const bool is_optional = at_.accept("if not exists");
    const TableName name = take_name();
    if (!edit_.scope().covers(name)) return;
    if (is_optional && edit_.find(name)) return;
    // The server is asked if the rest fails. MySQL logs IF NOT EXISTS even where it does nothing, and some applications
    // run that all the time, so it must not count as a change.
    edit_.notes().needed.emplace(edit_.scope().key(name), name);
    if (is_optional && !has_whole_catalog_) return;
    edit_.drop(name);
    // It may be the shadow of a table that is not known yet.
    if (!has_whole_catalog_ && name.name.starts_with('_')) return;
    const bool is_copy = at_.is_at("like") || at_.is_at("( like");
    std::optional<CreatedTable> created =
        is_copy ? copy_table(name) : parse_table_body(at_, name, edit_.schema().databases.get(name.schema), context_);
    if (!created) return;
    edit_.notes().needed.erase(edit_.scope().key(name));
    if (created->is_sequence) return;
    if (statement_.error_code != 0 || is_filled_by_query()) created->doubt = "its first rows are not in the log";
    NativeTable& table = created->table;
    if (!doubt_.empty() || !created->doubt.empty()) replace_unknown_types(table);
    table.id = edit_.new_id(name);
    hide_if_shadow(table, edit_);
    edit_.notes().born.insert(table.id);
    if (is_optional) edit_.notes().born_if_missing.push_back(name);
    edit_.put(std::move(table));
    if (!created->doubt.empty()) edit_.doubt(name, created->doubt);
  }

  // In row format the server logs such a statement as a plain CREATE TABLE with rows.
  bool is_filled_by_query() const {
    Cursor options = at_;
    options.skip();
    for (const Token& token : at_.rest()) {
      if (token.keyword == "select") return true;
    }
    return options.has("table") || options.has("values row") || options.has("values (") || options.has("union") ||
           options.has("connection");
  }

  // The copy keeps the columns' former names, as it may later take the original's name and rules.
  std::optional<CreatedTable> copy_table(const TableName& name) {
    Cursor at = at_.is_at("(") ? Cursor(at_).group() : at_;
    at.expect("like");
    const NativeTablePtr original = edit_.find(parse_table_name(at, statement_.database));
    if (!original || statement_.is_thread_specific) return std::nullopt;
    return CreatedTable{{.name = name,
                         .columns = original->columns,
                         .indexes = original->indexes,
                         .engine = original->engine,
                         .collation = original->collation,
                         .is_system_versioned = original->is_system_versioned,
                         .next_column_id = original->next_column_id}};
  }

  void drop_tables() {
    if (statement_.error_code != 0) throw Error("a statement failed halfway");
    at_.accept("if exists");
    do {
      edit_.drop(take_name());
    } while (at_.accept(","));
  }

  void rename_tables() {
    Renames renames(edit_);
    do {
      const TableName from = take_name();
      skip_lock_timeout();
      at_.expect("to");
      renames.rename(from, take_name());
    } while (at_.accept(","));
    at_.expect_end();
  }

  void alter(bool ignores_errors) {
    const TableName name = take_name();
    skip_lock_timeout();
    AlterClauses clauses;
    clauses.parse(at_, statement_.database);
    if (ignores_errors) clauses.rewrite = "ALTER IGNORE may have dropped rows";
    alter_table(name, std::move(clauses), context_, edit_);
  }

  void create_index(bool replaces) {
    require_certain_effect();
    using Kind = NativeIndex::Kind;
    IndexClause clause;
    if (at_.accept("unique")) clause.index.kind = Kind::Unique;
    if (at_.accept("fulltext")) clause.index.kind = Kind::Fulltext;
    if (at_.accept("spatial")) clause.index.kind = Kind::Spatial;
    if (at_.accept("vector")) clause.index.kind = Kind::Vector;
    at_.expect("index");
    clause.is_optional = at_.accept("if not exists");
    clause.index.name = at_.name();
    at_.take_until("on");
    at_.expect("on");
    const TableName name = take_name();
    parse_index_parts(at_.group(), clause);
    AlterClauses clauses;
    if (replaces) clauses.dropped_indexes.push_back({clause.index.name, true});
    clauses.keys.indexes.push_back(std::move(clause));
    alter_table(name, std::move(clauses), context_, edit_);
  }

  void drop_index() {
    require_certain_effect();
    at_.expect("index");
    AlterClauses clauses;
    const bool is_optional = at_.accept("if exists");
    clauses.dropped_indexes.push_back({at_.name(), is_optional});
    at_.expect("on");
    alter_table(take_name(), std::move(clauses), context_, edit_);
  }

  // Any name in the statement may be a table's. Without tokens, any table whose name occurs in the text may be meant.
  void doubt_all_mentioned(const std::vector<Token>& tokens, const std::string& reason) {
    for (Cursor at(tokens); !at.done();) {
      const Token& token = at.take();
      if (!token.is_name()) continue;
      const bool is_qualified = at.is_at(".") && at.peek(1).is_name();
      const TableName name =
          is_qualified ? TableName{token.text, at.peek(1).text} : TableName{statement_.database, token.text};
      if (edit_.find(name)) edit_.doubt(name, reason);
    }
    for (const auto& [id, table] : tokens.empty() ? edit_.schema().by_id : Schema().by_id) {
      if (statement_.text.find(table->name.name) != std::string::npos) edit_.doubt(table->name, reason);
    }
    edit_.notes().may_have_new_tables = true;
  }

  const DdlContext& context_;
  const Statement& statement_;
  const bool has_whole_catalog_;
  SchemaEdit& edit_;
  Cursor at_{std::span<const Token>()};
  // Why all that the statement did may be wrong in more than names, or empty.
  std::string doubt_;
};

}  // namespace

StatementKind follow_statement(const DdlContext& context, bool has_whole_catalog, SchemaEdit& edit) {
  return StatementFollower(context, has_whole_catalog, edit).run();
}

}  // namespace fanlog::mysql_source
