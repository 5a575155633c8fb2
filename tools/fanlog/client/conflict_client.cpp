#include "tools/fanlog/client/conflict_client.h"

#include <algorithm>

#include "support/runtime/pacing.h"
#include "support/sealed_box.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

// This crosses the thinnest link within the time that a reply is waited for.
constexpr uint64_t kSmallestSliceBytes = 1024;
constexpr std::chrono::seconds kPatienceWithSlice{60};

}  // namespace

ConflictClient::ConflictClient(const TopologyFile& file, const std::vector<std::string>& sinks) : file_(file) {
  ask_first(sinks);
}

ConflictClient::ConflictClient(const TopologyFile& file, const std::string& origin,
                               const std::vector<std::string>& sinks)
    : file_(file), origin_sinks_(sinks) {
  ask_first({origin});
}

void ConflictClient::ask_first(const std::vector<std::string>& nodes) {
  try {
    client_.emplace(file_);
  } catch (const UsageError& failure) {
    no_key_ = failure.what();
    return;
  }
  first_request_ = request_for(0);
  answering_ = client_->ask_all(nodes, first_request_);
}

ControlRequest ConflictClient::request_for(uint64_t after) const {
  return {.kind = origin_sinks_.empty() ? ControlRequest::Kind::Conflicts : ControlRequest::Kind::RefusedWrites,
          .id = random_id(),
          .document = std::string(view(client_->operator_key().public_key().bytes)),
          .sinks = origin_sinks_,
          .after = after,
          .length = kSmallestSliceBytes};
}

void ConflictClient::require_on_this_host(const std::string& node) const {
  std::error_code unreadable;
  if (!std::filesystem::exists(file_.node_dir(node), unreadable)) {
    throw Error("{}", client_ ? client_->explain_silence(node) : no_key_);
  }
}

RefusedWritePage ConflictClient::read_refused(const std::string& origin, uint64_t after) {
  if (answering_.contains(origin)) return decode_refused_writes(fetch(origin, after));
  require_on_this_host(origin);
  const SourceOptions source = source_options(file_, origin);
  return source_connector(source.url).read_refused_writes(source, origin_sinks_, after);
}

ConflictPage ConflictClient::read(const std::string& sink, uint64_t after) {
  if (answering_.contains(sink)) return decode_conflict_page(fetch(sink, after));
  require_on_this_host(sink);
  const TargetOptions target{.url = file_.database_of(sink), .sink = sink};
  return target_connector(target.url).read_conflicts(target, after);
}

// Slices grow for as long as that adds little to a round trip, and shrink when one does not arrive in time.
std::string ConflictClient::fetch(const std::string& node, uint64_t after) {
  ControlRequest request = after == 0 ? first_request_ : request_for(after);
  std::string box;
  Instant::duration fastest = kPatienceWithSlice;
  for (uint64_t total = 1; box.size() < total; request.offset = box.size()) {
    const Instant start = steady_now();
    std::optional<Answer> answer = client_->ask(node, request);
    if (!answer) request.length = kSmallestSliceBytes;
    if (!answer || answer->reply.pending) answer = client_->insist(node, request, start + kPatienceWithSlice);
    const ControlReply& reply = answer->reply;
    // A sink of 0.1.0 refuses all requests that it does not know with these words.
    if (reply.error.find("is not an origin") != std::string::npos) {
      throw Error(Remedy("Upgrade it"), "it runs a release that does not keep overwritten rows");
    }
    if (!reply.error.empty() || reply.event.empty())
      throw Error("{}", reply.error.empty() ? "it sent nothing" : reply.error);
    box += reply.event;
    total = reply.total_bytes;
    const Instant::duration took = steady_now() - start;
    fastest = std::min(fastest, took);
    if (took < fastest + std::chrono::milliseconds(250) && request.length < total) request.length *= 2;
  }
  std::optional<std::string> plain = open_sealed(client_->operator_key(), box);
  if (!plain) throw Error("its answer cannot be decrypted");
  return std::move(*plain);
}

}  // namespace fanlog
