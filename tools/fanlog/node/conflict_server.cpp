#include "tools/fanlog/node/conflict_server.h"

#include <algorithm>

#include "support/sealed_box.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {
namespace {

constexpr size_t kMostPages = 8;
constexpr uint64_t kLargestSliceBytes = uint64_t{4} << 20U;

}  // namespace

ConflictServer::Page* ConflictServer::begin_page(const ControlRequest& request) {
  if (pages_.size() == kMostPages) {
    // Destroying a task waits for it.
    if (pages_.front().task.valid() && !pages_.front().task.is_ready()) return nullptr;
    pages_.pop_front();
  }
  const PublicKey reader{to_bytes32(request.document)};
  pages_.push_back(
      {request.id, Task<std::string>([this, reader, request] { return seal_for(reader, read_page(request)); })});
  return &pages_.back();
}

std::string ConflictServer::read_page(const ControlRequest& request) const {
  if (request.kind == ControlRequest::Kind::RefusedWrites) {
    const SourceOptions source{.name = options_.name, .folder = options_.folder, .url = options_.url};
    return encode_refused_writes(
        source_connector(source.url).read_refused_writes(source, request.sinks, request.after));
  }
  const TargetOptions target{options_.url, options_.name, [stop = stop_.get_token()] { return stop.stop_requested(); }};
  return encode_conflict_page(target_connector(target.url).read_conflicts(target, request.after));
}

ControlReply ConflictServer::answer(const ControlRequest& request) {
  const auto known =
      std::find_if(pages_.begin(), pages_.end(), [&](const Page& page) { return page.id == request.id; });
  if (known == pages_.end() && request.offset != 0) return {.error = "it has lost its place in the list. Ask again"};
  Page* page = known != pages_.end() ? &*known : begin_page(request);
  if (page == nullptr || (page->task.valid() && !page->task.is_ready())) return {.pending = true};
  try {
    if (page->task.valid()) page->box = page->task.get();
  } catch (const Error& failure) {
    page->error = fmt::format("it cannot read its database: {}", failure.what());
  }
  if (!page->error.empty()) return {.error = page->error};
  return {.event = page->box.substr(std::min<uint64_t>(request.offset, page->box.size()),
                                    std::min(request.length, kLargestSliceBytes)),
          .total_bytes = page->box.size()};
}

}  // namespace fanlog
