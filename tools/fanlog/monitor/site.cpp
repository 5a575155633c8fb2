#include "tools/fanlog/monitor/site.h"

#include <fmt/core.h>

#include "support/text/text.h"
#include "support/text/units.h"
#include "tools/fanlog/monitor/metrics.h"
#include "tools/fanlog/monitor/page_data.h"

namespace fanlog::monitor {
namespace {

// Figures older than this are refused, so that old ones never pass for present ones.
constexpr std::chrono::seconds kOldestSight{60};

constexpr std::string_view kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const std::map<std::string_view, std::string_view> kFiles{
#include "tools/fanlog/monitor/page.inc"
};

const std::map<std::string_view, std::string_view> kTypes{{"html", "text/html; charset=utf-8"},
                                                          {"css", "text/css; charset=utf-8"},
                                                          {"js", "text/javascript; charset=utf-8"},
                                                          {"svg", "image/svg+xml"}};

Response json(std::string body) { return {200, std::move(body), "application/json"}; }

Response not_found() { return {404, "There is no such page. See /, /metrics, /healthz or /api/status.\n"}; }

Response health(const TreeStatus& status) {
  if (status.healthy) return {200, "ok\n"};
  std::string body;
  for (const StatusRow& row : status.rows) {
    if (row.healthy) continue;
    const std::string state = row.cut_off ? "cut off, as " + row.cut_off->cause : std::string(to_string(row.state));
    body += fmt::format("{} is unhealthy: {}\n", row.name, printable(state));
  }
  return {503, body};
}

// The path is /api/node/STREAM/NODE/SECONDS.
Response node_data(const std::string& path, const Sight& sight, const Watcher& watcher) {
  for (const StatusRow& row : sight.status.rows) {
    for (size_t span = 0; span < Series::kSpans.size(); ++span) {
      if (path != fmt::format("/api/node/{}/{}/{}", row.stream, row.name, Series::kSpans[span].seconds)) continue;
      return json(node_json(sight, row, watcher.points(row, span), Series::kSpans[span].step));
    }
  }
  return not_found();
}

Response find(const std::string& path, const Watcher& watcher) {
  if (!path.starts_with('/')) return not_found();
  if (const auto file = kFiles.find(path == "/" ? "index.html" : std::string_view(path).substr(1));
      file != kFiles.end()) {
    return {200, std::string(file->second), std::string(kTypes.at(file->first.substr(file->first.rfind('.') + 1)))};
  }
  const std::shared_ptr<const Sight> sight = watcher.latest();
  if (const auto age = real_clock().now() - sight->taken_at; age > kOldestSight) {
    return {503, fmt::format("The monitor has not seen the tree for {}. Its log says why.\n", format_duration(age))};
  }
  if (path == "/metrics") return {200, to_metrics(*sight), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/healthz") return health(sight->status);
  if (path == "/api/status") return json(to_json(sight->status));
  if (path == "/api/tree") return json(tree_json(*sight));
  if (path == "/api/timeline") return json(timeline_json(*sight));
  return node_data(path, *sight, watcher);
}

}  // namespace

Response respond(const Request& request, const Watcher& watcher) {
  Response response = find(request.path, watcher);
  response.headers = {{"Content-Security-Policy", std::string(kPolicy)},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Cross-Origin-Resource-Policy", "same-origin"},
                      {"Cache-Control", "no-store"}};
  return response;
}

}  // namespace fanlog::monitor
