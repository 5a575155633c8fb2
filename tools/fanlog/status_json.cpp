#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/fanlog/status_rows.h"

namespace fanlog {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

double to_thousandths(double value) { return std::round(value * 1e3) / 1e3; }

Json load_json(const RoleReport& role) {
  if (role.tables_loading == 0) return nullptr;
  return {{"tables", role.tables_loading}, {"rows_loaded", role.rows_loaded}, {"rows_expected", role.rows_expected}};
}

Json copies_json(const StatusRow& row) {
  if (row.role != Role::Origin || !row.report) return nullptr;
  const CopyWait& wait = row.report->role.copy_wait;
  return {{"wanted", row.copies},
          {"commits_wait", wait.holds_commits},
          {"waiting_seconds", to_thousandths(wait.seconds)},
          {"waiting_for", wait.nodes}};
}

Json row_json(const StatusRow& row) {
  const std::optional<NodeReport>& report = row.report;
  return {
      {"name", row.name},
      {"role", to_string(row.role)},
      {"stream", row.stream},
      {"parent", text_or_null(row.parent)},
      {"state", to_string(row.state)},
      {"scheme_version", report ? Json(report->role.scheme_version) : Json()},
      {"lag_seconds", row.lag_seconds ? Json(to_thousandths(*row.lag_seconds)) : Json()},
      {"backlog_bytes", row.backlog_bytes ? Json(*row.backlog_bytes) : Json()},
      {"queue_bytes", report ? Json(report->queue_bytes) : Json()},
      {"error", text_or_null(row.error)},
      {"healthy", row.healthy},
      {"changes_per_second", report ? Json(to_thousandths(report->changes_per_second)) : Json()},
      {"silent_seconds", report ? Json(to_thousandths(report->silent_seconds)) : Json()},
      {"warnings", row.warnings},
      {"conflicts", row.conflicts},
      {"out_of_sync", row.out_of_sync},
      {"load", report ? load_json(report->role) : Json()},
      {"copies", copies_json(row)},
      {"has_standby", report ? Json(report->has_standby) : Json()},
      {"delay_seconds", row.delay.count()},
      {"pause", row.pause ? Json{{"at", text_or_null(row.pause->point())}} : Json()},
  };
}

}  // namespace

std::string to_json(const TreeStatus& status) {
  Json nodes = Json::array();
  for (const StatusRow& row : status.rows) nodes.push_back(row_json(row));
  const Json whole{{"nodes", nodes},
                   {"healthy", status.healthy},
                   {"topology_version", status.topology_version == 0 ? Json() : Json(status.topology_version)},
                   {"file_differs", status.file_differs}};
  // An error may quote any bytes of a row, and this may be printed on a terminal.
  return whole.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace fanlog
