#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/text/units.h"
#include "tools/fanlog/cli/json_values.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/plan/sink_plan.h"

namespace fanlog {
namespace {

// A mask in the form that the topology file has.
JsonValue mask_json(const std::optional<Mask>& mask) {
  if (!mask) return nullptr;
  if (mask->kind == Mask::Kind::Value) return {{"value", mask->value}};
  if (mask->kind == Mask::Kind::Escaped) return "escape";
  if (mask->kind == Mask::Kind::Text) return "text";
  return mask->kind == Mask::Kind::Hashed ? "hash" : "null";
}

std::string_view local_writes_word(const TableView& view) {
  if (view.is_written) return "sent";
  return view.refuses_writes ? "refused" : "unguarded";
}

JsonValue planned_table_json(const PlannedTable& table) {
  JsonValue columns = JsonValue::array();
  for (const PlannedColumn& column : table.columns) {
    const std::optional<Mask>& mask = column.kept->mask;
    const bool is_for_unfit = mask && mask->is_for_unfit;
    columns.push_back({{"source", column.kept->column->name},
                       {"source_type", column.kept->column->type},
                       {"target", column.name},
                       {"target_type", column.type ? JsonValue(*column.type) : JsonValue()},
                       {"key", column.is_key},
                       {"counter", column.kept->is_counter},
                       {"mask", is_for_unfit ? JsonValue() : mask_json(mask)}});
    if (is_for_unfit) columns.back()["unfit"] = mask_json(mask);
  }
  const Follow& follow = table.follow;
  const std::optional<RowEstimate>& rows = table.rows;
  return {
      {"source", table.view->table().name.text()},
      {"target", table.name},
      {"partitioned", !table.view->table().holds_rows},
      {"columns", columns},
      {"left_out", table.left_out},
      {"where", table.wheres},
      {"follow", follow.table.empty() ? JsonValue() : JsonValue{{"table", follow.table}, {"columns", follow.columns}}},
      {"rows", rows ? JsonValue(rows->passing) : JsonValue()},
      {"source_rows", rows ? JsonValue(rows->all) : JsonValue()},
      {"rows_are_exact", rows && rows->is_exact},
      {"awaits_old_rows", table.view->awaits_old_rows},
      {"local_writes", local_writes_word(*table.view)},
      {"write_problem", text_or_null(table.view->write_problem)},
      {"problem", text_or_null(table.problem)}};
}

void print_plan_json(const SinkPlan& plan) {
  JsonValue tables = JsonValue::array();
  for (const PlannedTable& table : plan.tables) tables.push_back(planned_table_json(table));
  fmt::print(
      "{}", json_line({{"sink", plan.sink}, {"origin", plan.origin}, {"tables", tables}, {"warnings", plan.warnings}}));
}

std::string planned_rows_text(const PlannedTable& table) {
  if (!table.rows) return table.problem.empty() ? "an unknown number of rows" : "no rows";
  const RowEstimate& rows = *table.rows;
  const auto count = [&](uint64_t number) {
    return rows.is_exact ? std::to_string(number) : format_count(static_cast<double>(number));
  };
  return fmt::format("{}{}{} row{}{}", rows.is_exact ? "" : "about ",
                     table.view->filter ? count(rows.passing) + " of " : "", count(rows.all), rows.all == 1 ? "" : "s",
                     table.view->table().holds_rows ? "" : " in its partitions");
}

std::string remarks_on(const PlannedColumn& column) {
  std::vector<std::string> remarks;
  if (column.is_key) remarks.emplace_back("key");
  if (column.kept->is_counter) remarks.emplace_back("counter");
  if (!column.kept->column->sent) remarks.emplace_back("generated");
  if (const std::optional<Mask>& mask = column.kept->mask) {
    remarks.push_back((mask->is_for_unfit ? "unfit: " : "masked: ") +
                      (mask->kind == Mask::Kind::Value ? quote_text(mask->value) : mask_json(mask).get<std::string>()));
  }
  return join(remarks, ", ");
}

void print_planned_columns(const PlannedTable& table) {
  std::vector<std::array<std::string, 3>> lines;
  size_t name_width = 0;
  size_t type_width = 0;
  for (const PlannedColumn& column : table.columns) {
    const Column& source = *column.kept->column;
    const std::string type = column.type && column.type->empty() ? "no type" : column.type.value_or("");
    lines.push_back({printable(column.name == source.name ? source.name : source.name + " -> " + column.name),
                     printable(column.type ? source.type + " -> " + type : source.type), remarks_on(column)});
    name_width = std::max(name_width, lines.back()[0].size());
    type_width = std::max(type_width, lines.back()[1].size());
  }
  const char* label = "columns";
  for (const auto& [name, type, remarks] : lines) {
    const std::string line = fmt::format("  {:<9} {:<{}}  {:<{}}  {}", std::exchange(label, ""), name, name_width, type,
                                         type_width, remarks);
    say("{}", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_planned_table(const PlannedTable& table) {
  const auto say_item = [](std::string_view label, std::string_view text) { say("  {:<9} {}", label, text); };
  const std::string source = table.view->table().name.text();
  say("");
  say("{}{}: {}", source, table.name == source ? "" : " -> " + table.name, planned_rows_text(table));
  if (!table.problem.empty()) say_item("PROBLEM", table.problem);
  if (!table.view->write_problem.empty()) say_item("PROBLEM", table.view->write_problem);
  if (table.view->is_written) say_item("writes", "local changes travel to the source");
  if (table.view->refuses_writes) say_item("writes", "local changes are refused");
  for (const std::string& where : table.wheres) say_item("where", where);
  if (const Follow& follow = table.follow; !follow.table.empty()) {
    say_item("follow", follow.table + (follow.columns.empty() ? "" : " by " + join(follow.columns, ", ")));
  }
  print_planned_columns(table);
  if (!table.left_out.empty()) say_item("left out", join(table.left_out, ", "));
  if (table.view->awaits_old_rows && table.problem.empty()) {
    say_item("note", "the origin will have the source log this table's whole old rows, as the rules need them");
  }
}

}  // namespace

int plan_command(const PlanOptions& options) {
  const TopologyFile file = read_topology_file(options.config);
  if (file.topology.node(options.sink).role != Role::Sink) {
    throw UsageError("{} is not a sink. Name one of the file's [sink.NAME] sections.", options.sink);
  }
  for (const std::string& warning : file.warnings) remark("warning: {}", warning);
  const SinkPlan plan = plan_sink(file, options.sink);
  const auto problems = std::ranges::count_if(
      plan.tables, [](const auto& table) { return !table.problem.empty() || !table.view->write_problem.empty(); });
  if (options.json) {
    print_plan_json(plan);
  } else {
    say("{} would get {} table{} from {}{}.", plan.sink, plan.tables.size(), plan.tables.size() == 1 ? "" : "s",
        plan.origin, problems == 0 ? "" : fmt::format(", {} with a problem", problems));
    for (const PlannedTable& table : plan.tables) print_planned_table(table);
    if (!plan.warnings.empty()) say("");
    for (const std::string& warning : plan.warnings) say("warning: {}", warning);
  }
  return problems == 0 ? 0 : 1;
}

}  // namespace fanlog
