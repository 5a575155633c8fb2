#include <thread>

#include "sink/tail/walker.h"
#include "support/error.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/client/order_client.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/keys.h"
#include "topology/names.h"

namespace fanlog {
namespace {

constexpr std::chrono::milliseconds kTailPause{50};

Position parse_tail_position(const std::string& text) {
  if (const std::optional<Position> position = parse_position(text)) return *position;
  throw UsageError("--from {} is not a position. Write EPOCH/FRAME/COMMIT, as in a line's source.position.",
                   shown(text));
}

std::string stream_to_tail(const NodeSpec& node, const std::string& chosen) {
  if (node.parents.contains(chosen)) return chosen;
  if (chosen.empty() && node.parents.size() == 1) return node.parents.begin()->first;
  std::vector<std::string> streams;
  for (const auto& [stream, parents] : node.parents) streams.push_back(stream);
  throw UsageError("{} carries {}. Name one with --stream.", node.name, join(streams, ", "));
}

// Returns why the present scheme could not be fetched, or an empty string on success.
std::string assume_present_scheme(const TopologyFile& file, const std::string& origin, tail::Printer& printer) {
  try {
    ClusterClient client(file);
    const std::optional<Answer> answer = client.ask(origin, {.kind = ControlRequest::Kind::Describe});
    if (!answer) return client.explain_silence(origin);
    if (!answer->reply.error.empty()) return answer->reply.error;
    const Event event = decode_event(answer->reply.event);
    const auto* scheme = std::get_if<FullScheme>(&event);
    if (scheme == nullptr) return origin + " gave another answer";
    printer.assume(scheme->catalog, scheme->document);
    return "";
  } catch (const Error& failure) {
    return failure.what();
  }
}

}  // namespace

int tail_command(const TailOptions& options) {
  const TopologyFile file = read_topology_file(options.config);
  const NodeSpec& node = file.topology.node(options.node);
  const std::string stream = stream_to_tail(node, options.stream);
  const std::optional<Position> from =
      options.from.empty() ? std::nullopt : std::optional(parse_tail_position(options.from));
  tail::Printer printer(node.name, stream, qualified(options.tables), stdout);

  const std::filesystem::path folder = file.node_dir(node.name) / "streams" / stream / "live";
  const std::optional<FrameNumber> first =
      std::filesystem::exists(folder) ? LaneViewer::first_frame(real_file_system(), folder) : std::nullopt;
  if (!first)
    throw Error("{0} has no frames in {1}. Run this on its host, after `fanlog run {0}`.", node.name, folder.string());
  if (from && from->frame < *first) {
    throw Error("the queue of {} begins at frame {}. retention = \"linear\" keeps frames for longer.", node.name,
                *first);
  }
  // A lane that begins with the stream holds its whole scheme.
  const std::string obstacle =
      *first == 0 ? "" : assume_present_scheme(file, file.topology.origin_of(stream).name, printer);
  std::optional<Recipient> sink;
  if (node.role == Role::Sink) sink.emplace(node.name, [&] { return read_secret_key(file.keys_dir, node.name); });

  tail::Walker walker(folder, *first, sink ? &*sink : nullptr, from, printer);
  const auto print_what_is_there = [&] {
    try {
      while (walker.step()) continue;
    } catch (const Error&) {
      printer.flush();
      throw;
    }
    printer.flush();
    if (!walker.passed_rows()) return;
    throw Error(
        "some changes were left out, as the queue no longer holds their definitions and the origin did not give them: "
        "{}",
        obstacle);
  };
  print_what_is_there();
  for (const std::string& table : printer.unseen_tables()) {
    if (!options.follow)
      throw UsageError("{} has no table {}. Name it as the source does, as schema.name.", node.name, shown(table));
    remark("{} has no table {} so far", node.name, shown(table));
  }
  while (options.follow) {
    std::this_thread::sleep_for(kTailPause);
    print_what_is_there();
  }
  return 0;
}

}  // namespace fanlog
