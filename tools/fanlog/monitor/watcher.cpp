#include "tools/fanlog/monitor/watcher.h"

#include <algorithm>
#include <utility>

#include "support/error.h"
#include "support/log.h"
#include "support/runtime/pacing.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/document.h"

namespace fanlog::monitor {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kInterval = 1s;
constexpr std::chrono::milliseconds kShortestPause = 200ms;

std::filesystem::file_time_type version_of(const std::filesystem::path& path) {
  std::error_code missing;
  return std::filesystem::last_write_time(path, missing);
}

}  // namespace

struct Watcher::Contact {
  explicit Contact(const std::filesystem::path& config) : file(read_topology_file(config)), board(file) {}

  TopologyFile file;
  ClusterClient board;
};

Watcher::Watcher(std::filesystem::path config)
    : config_(std::move(config)), read_version_(version_of(config_)), contact_(std::make_unique<Contact>(config_)) {}

Watcher::~Watcher() = default;

void Watcher::start() {
  look();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    std::string trouble;
    for (auto pause = kInterval; rest(stop, pause);) {
      const Instant began = real_clock().now();
      try {
        follow_file();
        look();
        trouble.clear();
      } catch (const std::exception& failure) {
        if (std::exchange(trouble, failure.what()) != failure.what()) log::error("cannot ask the tree: {}", trouble);
      }
      const auto spent = std::chrono::floor<std::chrono::milliseconds>(real_clock().now() - began);
      pause = std::max(kShortestPause, kInterval - spent);
    }
  });
}

// A file that failed is read again at each look, as the cure may be outside it: in its mode, or in a key's file.
void Watcher::follow_file() {
  const std::filesystem::file_time_type version = version_of(config_);
  if (version == std::exchange(read_version_, version) && file_error_.empty()) return;
  try {
    contact_ = std::make_unique<Contact>(config_);
    file_error_.clear();
  } catch (const Error& failure) {
    if (std::exchange(file_error_, failure.what()) != failure.what())
      log::warning("going on with the file as it was: {}", file_error_);
  }
}

// A catalog can be large, so it is fetched only when the history has grown.
std::shared_ptr<const KnownScheme> Watcher::ask_for_scheme(const std::string& origin,
                                                           std::shared_ptr<const KnownScheme> known) {
  std::optional<Answer> history = contact_->board.ask(origin, {.kind = ControlRequest::Kind::History});
  if (!history || !history->reply.error.empty() || (known && known->history == history->reply.history)) return known;
  const std::optional<Answer> answer = contact_->board.ask(origin, {.kind = ControlRequest::Kind::Describe});
  if (!answer || !answer->reply.error.empty()) return known;
  const Event event = decode_event(answer->reply.event);
  const auto* full_scheme = std::get_if<FullScheme>(&event);
  if (full_scheme == nullptr || full_scheme->document.empty()) return known;
  auto scheme = std::make_shared<KnownScheme>();
  scheme->origin = origin;
  scheme->steps = decode_history(history->reply.history);
  scheme->history = std::move(history->reply.history);
  scheme->catalog.apply(full_scheme->catalog);
  scheme->topology = read_document(full_scheme->document);
  return scheme;
}

void Watcher::look() {
  const std::shared_ptr<const Sight> before = latest();
  auto sight = std::make_shared<Sight>(Sight{gather_status(contact_->board, ""), {}, real_clock().now(), file_error_});
  for (const StatusRow& row : sight->status.rows) {
    if (row.role != Role::Origin) continue;
    std::shared_ptr<const KnownScheme>& scheme = sight->schemes[row.stream];
    if (before && before->schemes.contains(row.stream)) scheme = before->schemes.at(row.stream);
    try {
      if (row.state != NodeState::Unreachable) scheme = ask_for_scheme(row.name, scheme);
    } catch (const Error& failure) {
      log::debug("{} does not tell its scheme: {}", row.name, failure.what());
    }
  }

  const std::lock_guard lock(mutex_);
  auto former = std::exchange(series_, {});
  for (const StatusRow& row : sight->status.rows) {
    Series& series = series_[{row.stream, row.name}] = std::move(former[{row.stream, row.name}]);
    series.add(row, static_cast<int64_t>(sight->status.time));
  }
  latest_ = std::move(sight);
}

std::shared_ptr<const Sight> Watcher::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::vector<Point> Watcher::points(const StatusRow& row, size_t span) const {
  const std::lock_guard lock(mutex_);
  const auto found = series_.find({row.stream, row.name});
  return found == series_.end() ? std::vector<Point>() : found->second.points(span);
}

}  // namespace fanlog::monitor
