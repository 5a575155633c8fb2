#include "tools/fanlog/cli/json_values.h"
#include "tools/fanlog/status/activity.h"
#include "tools/fanlog/status/formats.h"
#include "tools/fanlog/status/rows.h"
#include "tools/fanlog/status/writes.h"

namespace fanlog {
namespace {

JsonValue load_json(const StatusRow& row) {
  const RoleReport& role = row.report->role;
  if (role.tables_loading == 0) return nullptr;
  return {{"tables", role.tables_loading},
          {"rows_loaded", role.rows_loaded},
          {"rows_expected", role.rows_expected},
          {"names", role.loading_names},
          {"again", row.loads_again()}};
}

JsonValue log_json(const std::optional<RetainedLog>& log) {
  if (!log) return nullptr;
  return {{"bytes", log->bytes}, {"room_bytes", log->room_bytes ? JsonValue(*log->room_bytes) : JsonValue()}};
}

JsonValue copies_json(const StatusRow& row) {
  if (row.role != Role::Origin || !row.report) return nullptr;
  const CopyWait& wait = row.report->role.copy_wait;
  return {{"wanted", row.copies},
          {"commits_wait", wait.holds_commits},
          {"waiting_seconds", in_thousandths(wait.seconds)},
          {"waiting_for", wait.nodes}};
}

JsonValue troubles_json(const StatusRow& row) {
  JsonValue list = JsonValue::array();
  for (const Trouble& trouble : row.troubles) {
    list.push_back({{"activity", to_string(trouble.activity)},
                    {"subject", text_or_null(trouble.subject)},
                    {"severity", to_string(trouble.severity)},
                    {"cause", trouble.cause},
                    {"remedy", text_or_null(trouble.remedy)},
                    {"seconds", in_thousandths(trouble.seconds)}});
  }
  return list;
}

JsonValue cut_off_json(const std::optional<CutOff>& cut_off) {
  if (!cut_off) return nullptr;
  return {{"by", cut_off->by}, {"cause", cut_off->cause}};
}

JsonValue writes_json(const StatusRow& row) {
  if (!row.writes) return nullptr;
  const WriteFigures& writes = *row.writes;
  return {{"pending", writes.pending ? JsonValue(*writes.pending) : JsonValue()},
          {"oldest_seconds", in_thousandths(writes.oldest_seconds)},
          {"overdue", has_overdue_writes(row)},
          {"refused", writes.refused ? JsonValue(*writes.refused) : JsonValue()}};
}

JsonValue row_json(const StatusRow& row) {
  const NodeReport* report = row.has_figures() ? &*row.report : nullptr;
  return {
      {"name", row.name},
      {"role", to_string(row.role)},
      {"stream", row.stream},
      {"parent", text_or_null(row.parent)},
      {"depth", row.depth},
      {"state", to_string(row.state)},
      {"scheme_version", row.has_version() ? JsonValue(row.report->role.applied_topology) : JsonValue()},
      {"lag_seconds", in_thousandths(row.lag_seconds)},
      {"receive_lag_seconds", in_thousandths(row.receive_lag_seconds)},
      {"link_lag_seconds", in_thousandths(row.link_lag_seconds)},
      {"apply_lag_seconds", in_thousandths(row.apply_lag_seconds)},
      {"bottleneck", row.bottleneck ? JsonValue(to_string(row.bottleneck->stage)) : JsonValue()},
      {"stalled", text_or_null(row.stall)},
      {"backlog_bytes", row.backlog_bytes ? JsonValue(*row.backlog_bytes) : JsonValue()},
      {"queue_bytes", report ? JsonValue(report->queue_bytes) : JsonValue()},
      {"queue_limit_bytes", report ? null_if_zero(report->queue_limit_bytes) : JsonValue()},
      {"error", text_or_null(row.error)},
      {"healthy", row.healthy},
      {"changes_per_second", report ? in_thousandths(report->changes_per_second) : JsonValue()},
      {"received_per_second", report ? in_thousandths(report->received_per_second) : JsonValue()},
      {"silent_seconds", row.report ? in_thousandths(row.report->silent_seconds) : JsonValue()},
      {"warnings", row.warnings},
      {"troubles", troubles_json(row)},
      {"cut_off", cut_off_json(row.cut_off)},
      {"apply", activity_json(row)},
      {"keeps_rows", row.role == Role::Sink && !row.is_feed},
      {"conflicts", row.conflicts},
      {"out_of_sync", row.out_of_sync},
      {"writes", writes_json(row)},
      {"audited_at", row.report ? null_if_zero(row.report->role.audited_at) : JsonValue()},
      {"load", report ? load_json(row) : JsonValue()},
      {"retained_log", report ? log_json(report->role.retained_log) : JsonValue()},
      {"copies", copies_json(row)},
      {"has_standby", report ? JsonValue(report->has_standby) : JsonValue()},
      {"delay_seconds", row.delay.count()},
      {"pause", row.pause ? JsonValue{{"at", text_or_null(row.pause->point())}} : JsonValue()},
      {"frame_format", row.frame_format ? JsonValue(*row.frame_format) : JsonValue()},
  };
}

JsonValue formats_json(const TreeStatus& status) {
  JsonValue streams = JsonValue::array();
  for (const StreamFormat& format : formats_of(status)) {
    std::vector<std::string> holders = format.older;
    holders.insert(holders.end(), format.silent.begin(), format.silent.end());
    streams.push_back({{"stream", format.stream},
                       {"written", format.written ? JsonValue(*format.written) : JsonValue()},
                       {"newest", kNewestFrameFormat},
                       {"held_back_by", holders},
                       {"hidden", format.hidden}});
  }
  return streams;
}

JsonValue bottleneck_json(const StatusRow* row) {
  if (row == nullptr) return nullptr;
  return {{"name", row->name},
          {"stream", row->stream},
          {"stage", to_string(row->bottleneck->stage)},
          {"seconds", in_thousandths(row->bottleneck->seconds)}};
}

}  // namespace

std::string to_json(const TreeStatus& status) {
  JsonValue nodes = JsonValue::array();
  for (const StatusRow& row : status.rows) nodes.push_back(row_json(row));
  return json_line({{"nodes", nodes},
                    {"healthy", status.healthy},
                    {"bottleneck", bottleneck_json(status.bottleneck())},
                    {"topology_version", null_if_zero(status.topology_version)},
                    {"file_differs", status.file_differs},
                    {"frame_formats", formats_json(status)},
                    {"partial", status.is_partial},
                    {"time", in_thousandths(status.time)}});
}

}  // namespace fanlog
