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
  try {
    client_.emplace(file);
  } catch (const UsageError& failure) {
    no_key_ = failure.what();
    return;
  }
  first_request_ = request_for(0);
  answering_ = client_->ask_all(sinks, first_request_);
}

ControlRequest ConflictClient::request_for(uint64_t after) const {
  return {.kind = ControlRequest::Kind::Conflicts,
          .id = random_id(),
          .document = std::string(view(client_->operator_key().public_key().bytes)),
          .after = after,
          .length = kSmallestSliceBytes};
}

ConflictPage ConflictClient::read(const std::string& sink, uint64_t after) {
  if (answering_.contains(sink)) return fetch(sink, after == 0 ? first_request_ : request_for(after));
  std::error_code unreadable;
  if (!std::filesystem::exists(file_.node_dir(sink), unreadable)) {
    throw Error("{}", client_ ? client_->explain_silence(sink) : no_key_);
  }
  const TargetOptions target{.url = file_.database_of(sink), .sink = sink};
  return target_connector(target.url).read_conflicts(target, after);
}

// Slices grow for as long as that adds little to a round trip, and shrink when one does not arrive in time.
ConflictPage ConflictClient::fetch(const std::string& sink, ControlRequest request) {
  std::string box;
  Instant::duration fastest = kPatienceWithSlice;
  for (uint64_t total = 1; box.size() < total; request.offset = box.size()) {
    const Instant start = steady_now();
    std::optional<Answer> answer = client_->ask(sink, request);
    if (!answer) request.length = kSmallestSliceBytes;
    if (!answer || answer->reply.pending) answer = client_->insist(sink, request, start + kPatienceWithSlice);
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
  const std::optional<std::string> plain = open_sealed(client_->operator_key(), box);
  if (!plain) throw Error("its answer cannot be decrypted");
  return decode_conflict_page(*plain);
}

}  // namespace fanlog
