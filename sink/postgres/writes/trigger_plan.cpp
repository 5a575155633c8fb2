#include "sink/postgres/writes/trigger_plan.h"

#include <algorithm>
#include <optional>
#include <set>

#include "sink/postgres/ddl/definitions/neutral_definition.h"
#include "sink/postgres/ddl/object.h"
#include "sink/postgres/session.h"
#include "sink/postgres/short_hash.h"
#include "sink/postgres/writes/text_array.h"
#include "support/text/text.h"

namespace fanlog::pg {
namespace {

constexpr const char* kIsBySource =
#include "sink/postgres/writes/is_by_source.sql.inc"
    ;
constexpr const char* kSideEffects =
#include "sink/postgres/writes/side_effects.sql.inc"
    ;

constexpr const char* kRefuse = R"(
  begin
    raise exception 'cannot % table %.%: %', tg_op, tg_table_schema, tg_table_name, tg_argv[0]
      using errcode = 'object_not_in_prerequisite_state', hint = tg_argv[1];
  end)";

// PostgreSQL tells no trigger that a row leaves its partition, but it then deletes the very version of the row that it
// was about to update. So the first of these notes that version, and the second is a condition that knows it again.
constexpr const char* kNoteUpdate = R"(
  begin
    perform set_config('fanlog.updating_' || tg_relid::text, old.ctid::text || statement_timestamp()::text, true);
    return new;
  end)";
constexpr const char* kIsMove =
    " and current_setting('fanlog.updating_' || old.tableoid::text, true) = "
    "old.ctid::text || statement_timestamp()::text";

constexpr const char* kRefuseMove = R"(
  begin
    raise exception 'cannot move a row out of the partition %.%: the source would delete it and insert another, and %',
                    tg_table_schema, tg_table_name, tg_argv[0]
      using errcode = 'feature_not_supported', hint = 'Make this change on the source.';
  end)";

constexpr const char* kAnyWrite = "insert or update or delete";

// The application's session must not shape the text of a value. Each setting costs time at every change, so a table
// gets only those that its types heed.
std::string text_settings(const TableView& view) {
  const auto has = [&](std::initializer_list<ValueKind> kinds) {
    return std::any_of(view.cells.begin(), view.cells.end(), [&](const TableView::Kept& cell) {
      const ValueKind kind = cell.column->kind;
      return kind == ValueKind::Other || std::find(kinds.begin(), kinds.end(), kind) != kinds.end();
    });
  };
  std::string settings;
  if (has({ValueKind::Date, ValueKind::Timestamp, ValueKind::UtcTimestamp})) settings += " set DateStyle = 'ISO, YMD'";
  if (has({ValueKind::UtcTimestamp})) settings += " set TimeZone = 'UTC'";
  if (has({ValueKind::Float32, ValueKind::Float64})) settings += " set extra_float_digits = 3";
  if (has({ValueKind::Bytes})) settings += " set bytea_output = hex";
  if (has({ValueKind::Time})) settings += " set IntervalStyle = postgres";
  if (has({})) settings += " set lc_monetary = 'C' set quote_all_identifiers = off";
  return settings;
}

class TriggerPlanner {
 public:
  TriggerPlanner(Connection& connection, const std::string& sink, const std::string& outbox, const Shape& shape,
                 const Reshaper& reshaper)
      : connection_(connection), sink_(sink), outbox_(outbox), shape_(shape), reshaper_(reshaper) {}

  TriggerPlan plan() {
    std::vector<const TableView*> views;
    std::vector<std::string> names;
    std::vector<std::string> written;
    for (const auto& [id, view] : shape_.tables) {
      if (reshaper_.is_left_out(*view) || reshaper_.is_postponed(*view)) continue;
      views.push_back(view.get());
      names.push_back(ddl::quoted_name(*view));
      if (view->is_written) written.push_back(names.back());
    }
    read_side_effects(written);
    // A session keeps the plans of a function for the types that it first met, so other types need another function.
    const Result found = connection_.execute(R"(
      select c.oid, array(select atttypid from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum)
      from unnest($1::text[]) with ordinality as kept (name, n) left join pg_class c on c.oid = to_regclass(name)
      order by n)",
                                             {text_array(names)});
    for (int row = 0; row < found.rows(); ++row) {
      if (!found.is_null(row, 0))
        plan_table({*views[static_cast<size_t>(row)], found.integer(row), found.text(row, 1)});
    }
    return std::move(plan_);
  }

 private:
  struct Host {
    const TableView& view;
    int64_t oid = 0;
    std::string_view types;
  };

  struct Trigger {
    std::string_view kind;
    std::string events;
    bool is_for_rows = true;
    // This is empty, or a further condition that begins with " and".
    std::string condition;
    std::string call;
  };

  void read_side_effects(const std::vector<std::string>& written) {
    std::vector<std::string> hosts;
    std::vector<std::string> names;
    for (const auto& [key, built] : reshaper_.built()) {
      if (built.object.kind != ddl::Kind::Trigger) continue;
      hosts.push_back(built.object.host);
      names.push_back(built.object.name);
    }
    const Result found = connection_.execute(kSideEffects, {text_array(written), text_array(hosts), text_array(names)});
    for (int row = 0; row < found.rows(); ++row) {
      if (found.text(row) == "function") source_functions_.push_back(found.string(row, 1));
      if (found.text(row) == "skipping") skipping_functions_.push_back(found.string(row, 1));
      if (found.text(row) == "cascade") cascaded_.insert(found.integer(row, 1));
      if (found.text(row) == "anywhere") has_effects_anywhere_ = true;
    }
  }

  void plan_table(const Host& host) {
    const TableView& view = host.view;
    const bool is_reached = has_effects_anywhere_ || cascaded_.contains(host.oid);
    const std::string direct = is_reached ? " and not " + is_by_source() : "";
    if (view.is_written && !reshaper_.is_bare(view.id())) {
      add(host, {"truncate", "before truncate", false, "",
                 refusal("its changes travel to the source, and a truncate cannot", "Use DELETE.")});
      if (!view.table().holds_rows) return;
      add(host, {"capture", fmt::format("after {}", kAnyWrite), true, direct, capture(host, false)});
      if (is_reached)
        add(host, {"derived", fmt::format("after {}", kAnyWrite), true, " and " + is_by_source(), capture(host, true)});
      if (view.table().partition_of != 0) guard_moves(host, direct);
      return;
    }
    if (is_reached && view.table().holds_rows) {
      const std::string skip = function("", "begin return null; end") + "()";
      add(host, {"suppress", fmt::format("before {}", kAnyWrite), true, " and " + is_by_source(), skip});
    }
    if (!view.is_written && !view.refuses_writes) return;
    const std::string call = refusal_of_writes(view);
    add(host, {"refuse", fmt::format("before {} or truncate", kAnyWrite), false, direct, call});
    // A statement on a partitioned table fires only the row triggers of its partitions.
    const TableViewPtr parent = shape_.tables.get(view.table().partition_of);
    if (parent && !parent->refuses_writes && view.table().holds_rows)
      add(host, {"refuse", fmt::format("after {}", kAnyWrite), true, direct, call});
  }

  // A row that moves to another partition travels as a delete and an insert. That is refused where it would do more on
  // the source than the move does.
  void guard_moves(const Host& host, const std::string& direct) {
    const std::string harm = harm_of_moves(host.view);
    if (harm.empty()) return;
    add(host, {"update", "before update", true, "", function("", kNoteUpdate) + "()"});
    add(host, {"move", "before delete", true, kIsMove + direct,
               fmt::format("{}({})", function("", kRefuseMove), quote_text(harm))});
  }

  std::string harm_of_moves(const TableView& view) {
    for (const Column& column : view.table().columns) {
      const auto is_shown = [&](const TableView::Kept& cell) { return cell.column->id == column.id && !cell.mask; };
      if (column.sent && std::ranges::none_of(view.cells, is_shown))
        return "so lose the columns that this copy excludes or masks";
    }
    const Catalog& catalog = shape_.catalog;
    if (!referenced_) {
      referenced_.emplace();
      for (const auto& [id, definition] : catalog.tables()) {
        for (const ForeignKey& key : definition->table->foreign_keys) referenced_->insert(key.parent);
      }
    }
    for (const Table* table = &view.table(); table != nullptr; table = catalog.table(table->partition_of)) {
      if (referenced_->contains(table->id)) return "a foreign key would take it for deleted";
    }
    return "";
  }

  // The columns are named, so that those which users add or drop on the copy cannot shift a value into another's place.
  std::string capture(const Host& host, bool is_derived) {
    std::vector<std::string> ids;
    std::vector<std::string> old_values;
    std::vector<std::string> new_values;
    for (const TableView::Kept& cell : host.view.cells) {
      ids.push_back(std::to_string(cell.column->id));
      old_values.push_back("old." + quote_name(cell.name));
      new_values.push_back("new." + quote_name(cell.name));
    }
    const std::string body = fmt::format(R"(
  -- The types of the table's columns are {}.
  begin
    insert into {} (is_derived, table_id, column_ids, old_row, new_row)
    select {}, '{}', '{}', old_row, new_row
    from (select case when tg_op <> 'INSERT' then row({})::text end,
                 case when tg_op <> 'DELETE' then row({})::text end offset 0) as change (old_row, new_row)
    where old_row is distinct from new_row collate "C";
    return null;
  end)",
                                         host.types, outbox_, is_derived, host.view.id(), join(ids, ","),
                                         join(old_values, ", "), join(new_values, ", "));
    return function(" security definer" + text_settings(host.view), body) + "()";
  }

  // Only this function's name stays when its body changes, as all triggers would have to be made again otherwise.
  std::string is_by_source() {
    const std::string name = function_prefix(sink_) + "is_by_source";
    if (!plan_.functions.contains(name)) {
      const std::string body = fmt::format(
          "declare source_functions constant text[] := {}; skipping_functions constant text[] := {};\nbegin\n{}end",
          quote_text(text_array(source_functions_)), quote_text(text_array(skipping_functions_)), kIsBySource);
      plan_.functions[name] = fmt::format(
          "create or replace function fanlog.{0}() returns boolean language plpgsql "
          "set search_path = pg_catalog, pg_temp as {1}; grant execute on function fanlog.{0}() to public",
          name, quote_text(body));
    }
    return fmt::format("(pg_trigger_depth() > 0 and fanlog.{}())", name);
  }

  std::string refusal_of_writes(const TableView& view) {
    if (view.is_written) {
      return refusal("it is still being loaded from the source",
                     fmt::format("`fanlog wait {}` waits for that.", sink_));
    }
    if (!view.write_problem.empty()) return refusal("its changes cannot travel to the source", view.write_problem);
    return refusal("it is a read-only copy",
                   fmt::format("Change it on the source, or add it to `writes` of the sink {}.", sink_));
  }

  std::string refusal(std::string_view reason, std::string_view hint) {
    return fmt::format("{}({}, {})", function("", kRefuse), quote_text(reason), quote_text(hint));
  }

  // Returns the function's qualified name. A trigger fires without the right to execute its function, and whoever had
  // that right could fill the outbox from a table of their own.
  std::string function(std::string_view options, std::string_view body) {
    const std::string definition = fmt::format(
        "() returns trigger language plpgsql set search_path = pg_catalog, pg_temp{} as {}", options, quote_text(body));
    const std::string name = function_prefix(sink_) + short_hash(definition);
    plan_.functions[name] = fmt::format(
        "create or replace function fanlog.{0}{1}; revoke all on function fanlog.{0}() from public", name, definition);
    return "fanlog." + name;
  }

  // Triggers fire in the order of their names. An underscore comes after those of PostgreSQL's own, which check
  // constraints, and before the usual names of users' triggers. A deferred trigger sees changes in the order in which
  // they were made, even where one trigger sets off another.
  void add(const Host& host, const Trigger& trigger) {
    const bool is_deferred = trigger.kind == "capture" || trigger.kind == "derived";
    const std::string rest =
        fmt::format("{}for each {} when (current_setting('{}', true) is distinct from 'on'{}) execute function {}",
                    is_deferred ? "deferrable initially deferred " : "", trigger.is_for_rows ? "row" : "statement",
                    kApplyingSetting, trigger.condition, trigger.call);
    const std::string name = fmt::format("_fanlog_{}_{}", trigger.kind, short_hash(trigger.events + rest));
    plan_.triggers[{host.oid, name}] =
        fmt::format("create {0}trigger {1} {2} on {3} {4}; alter table only {3} enable always trigger {1}",
                    is_deferred ? "constraint " : "", name, trigger.events, ddl::quoted_name(host.view), rest);
  }

  Connection& connection_;
  const std::string& sink_;
  const std::string& outbox_;
  const Shape& shape_;
  const Reshaper& reshaper_;
  std::vector<std::string> source_functions_;
  std::vector<std::string> skipping_functions_;
  std::set<int64_t> cascaded_;
  bool has_effects_anywhere_ = false;
  // The tables that any foreign key of the source points to, also one of a table that the sink does not keep.
  std::optional<std::set<TableId>> referenced_;
  TriggerPlan plan_;
};

}  // namespace

std::string function_prefix(const std::string& sink) { return "writes_" + short_hash(sink) + "_"; }

TriggerPlan plan_triggers(Connection& connection, const std::string& sink, const std::string& outbox,
                          const Shape& shape, const Reshaper& reshaper) {
  return TriggerPlanner(connection, sink, outbox, shape, reshaper).plan();
}

}  // namespace fanlog::pg
