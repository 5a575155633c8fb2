#include "origin/stream/scheme_history.h"

#include <utility>

#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/file_system.h"
#include "support/runtime/pacing.h"
#include "topology/document.h"

namespace fanlog {
namespace {

constexpr std::string_view kHistoryMagic = "fanlog scheme history 1\n";
constexpr size_t kMostSteps = 100;
constexpr size_t kMostLines = 20;
constexpr size_t kLongestLine = 600;

// `differences` leaves pauses out, as they are not in the file.
void describe_pauses(const Topology& before, const Topology& after, std::vector<std::string>& lines) {
  for (const auto& [name, spec] : after.nodes) {
    const NodeSpec* former = before.find(name);
    if (former == nullptr || (former->pause == spec.pause && former->pause_ordered_at == spec.pause_ordered_at))
      continue;
    const std::string point = spec.pause ? spec.pause->point() : "";
    const std::string order = !spec.pause ? "resumed" : (point.empty() ? "paused" : "is to pause at " + point);
    lines.push_back(fmt::format("sink {}: {}", name, order));
  }
}

std::vector<std::string> describe_topology(const StreamScheme& before, const StreamScheme& after) {
  if (before.document.empty()) return {"the stream began"};
  std::vector<std::string> lines = differences(before.topology, after.topology);
  describe_pauses(before.topology, after.topology, lines);
  if (lines.empty()) lines.emplace_back("the same settings were activated again");
  return lines;
}

// Tables come first. This runs on the capture thread, so objects beyond `kMostLines` are only counted, and their number
// is returned.
size_t describe_definitions(const Catalog& before, const Catalog& after, const ChangeText& change_text,
                            std::vector<std::string>& lines) {
  const auto keys = after.definitions().differing_keys(before.definitions());
  size_t untold = 0;
  for (const bool wants_tables : {true, false}) {
    for (const std::string& key : keys) {
      const DefinitionPtr old = before.definitions().get(key);
      const DefinitionPtr now = after.definitions().get(key);
      if ((now ? now : old)->table.has_value() != wants_tables || (old && now && *old == *now)) continue;
      if (lines.size() >= kMostLines) {
        ++untold;
      } else if (std::string line = change_text(old.get(), now.get()); !line.empty()) {
        lines.push_back(std::move(line));
      }
    }
  }
  return untold;
}

void shorten(std::vector<std::string>& lines, size_t untold) {
  if (lines.size() > kMostLines) {
    untold += lines.size() - kMostLines;
    lines.resize(kMostLines);
  }
  if (untold > 0) lines.push_back(fmt::format("and {} more", untold));
  for (std::string& line : lines) {
    if (line.size() > kLongestLine) line = line.substr(0, line.rfind(' ', kLongestLine)) + " ...";
  }
}

}  // namespace

std::vector<SchemeStep> decode_history(std::string_view bytes) {
  if (!bytes.starts_with(kHistoryMagic)) throw Error("it is no history of this version of Fanlog");
  std::vector<SchemeStep> steps;
  for (ByteReader reader(bytes.substr(kHistoryMagic.size())); !reader.done();) {
    SchemeStep& step =
        steps.emplace_back(SchemeStep{reader.signed_varint(), FrameNumber(reader.varint()), reader.varint()});
    for (uint64_t count = reader.varint(); count > 0; --count) step.lines.emplace_back(reader.sized());
  }
  return steps;
}

std::string SchemeHistory::encode() const {
  std::string bytes(kHistoryMagic);
  const std::lock_guard lock(mutex_);
  for (const SchemeStep& step : steps_) {
    put_signed_varint(bytes, step.time);
    put_varint(bytes, step.position);
    put_varint(bytes, step.version);
    put_varint(bytes, step.lines.size());
    for (const std::string& line : step.lines) put_sized(bytes, line);
  }
  return bytes;
}

void SchemeHistory::load(FrameNumber position) {
  try {
    const std::optional<std::string> bytes = runtime().disk().read_file(path_);
    const std::lock_guard lock(mutex_);
    if (bytes) steps_ = decode_history(*bytes);
    std::erase_if(steps_, [&](const SchemeStep& step) { return step.position > position; });
  } catch (const Error& failure) {
    log::warning("the monitor's timeline begins anew, as {} cannot be read: {}", path_.string(), failure.what());
  }
}

void SchemeHistory::save() {
  if (std::exchange(is_saved_, true)) return;
  try {
    runtime().disk().replace_file(path_, encode());
  } catch (const Error& failure) {
    log::warning("the monitor's timeline is not saved: {}", failure.what());
  }
}

void SchemeHistory::note(const StreamScheme& before, const StreamScheme& after, FrameNumber position) {
  SchemeStep step{microseconds_since_1970(), position};
  if (after.topology.version != before.topology.version) {
    step.version = after.topology.version;
    step.lines = describe_topology(before, after);
  }
  const size_t untold =
      change_text_ ? describe_definitions(before.catalog, after.catalog, change_text_, step.lines) : 0;
  if (step.lines.empty()) return;
  shorten(step.lines, untold);
  is_saved_ = false;
  const std::lock_guard lock(mutex_);
  if (steps_.size() >= kMostSteps) steps_.erase(steps_.begin());
  steps_.push_back(std::move(step));
}

}  // namespace fanlog
