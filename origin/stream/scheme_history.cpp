#include "origin/stream/scheme_history.h"

#include <utility>

#include "support/bytes.h"
#include "support/error.h"
#include "support/log.h"
#include "support/runtime/file_system.h"
#include "support/runtime/pacing.h"
#include "support/text/text.h"
#include "topology/document.h"

namespace fanlog {
namespace {

constexpr std::string_view kHistoryMagic = "fanlog scheme history 1\n";
constexpr size_t kMostSteps = 100;
constexpr size_t kMostLines = 12;
constexpr size_t kLongestLine = 400;

std::string alteration(const Table& before, const Table& after) {
  std::vector<std::string> parts;
  if (before.name != after.name) parts.push_back("renamed from " + before.name.text());
  for (const Column& column : after.columns) {
    const Column* old = before.column(column.id);
    if (old == nullptr) parts.push_back(fmt::format("added column {} {}", column.name, column.type));
    if (old != nullptr && old->name != column.name)
      parts.push_back(fmt::format("renamed column {} to {}", old->name, column.name));
    if (old != nullptr && old->type != column.type)
      parts.push_back(fmt::format("column {} is now {}", column.name, column.type));
  }
  for (const Column& column : before.columns) {
    if (after.column(column.id) == nullptr) parts.push_back("dropped column " + column.name);
  }
  if (before.key != after.key) parts.emplace_back("another key");
  if (before.indexes != after.indexes) parts.emplace_back("other indexes");
  return fmt::format("altered table {}{}{}", after.name.text(), parts.empty() ? "" : ": ", join(parts, ", "));
}

void describe_definitions(const Catalog& before, const Catalog& after, std::vector<std::string>& lines) {
  size_t others = 0;
  std::vector<std::string> drops;
  for (const std::string& key : after.definitions().differing_keys(before.definitions())) {
    const DefinitionPtr old = before.definitions().get(key);
    const DefinitionPtr now = after.definitions().get(key);
    if (old && now && *old == *now) continue;
    if (!(now ? now : old)->table) {
      ++others;
    } else if (!now) {
      drops.push_back("dropped table " + old->table->name.text());
    } else if (const Table* table = before.table(now->table->id)) {
      lines.push_back(alteration(*table, *now->table));
    } else {
      lines.push_back("new table " + now->table->name.text());
    }
  }
  lines.insert(lines.end(), drops.begin(), drops.end());
  if (others > 0)
    lines.push_back(fmt::format("changed {} {} besides tables", others, others == 1 ? "object" : "objects"));
}

void shorten(std::vector<std::string>& lines) {
  if (const size_t count = lines.size(); count > kMostLines) {
    lines.resize(kMostLines - 1);
    lines.push_back(fmt::format("and {} more", count - lines.size()));
  }
  for (std::string& line : lines) {
    if (line.size() > kLongestLine) line = line.substr(0, kLongestLine) + "...";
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
    step.lines = before.document.empty() ? std::vector<std::string>{"the stream began"}
                                         : differences(before.topology, after.topology);
  }
  describe_definitions(before.catalog, after.catalog, step.lines);
  if (step.version == 0 && step.lines.empty()) return;
  shorten(step.lines);
  is_saved_ = false;
  const std::lock_guard lock(mutex_);
  if (steps_.size() >= kMostSteps) steps_.erase(steps_.begin());
  steps_.push_back(std::move(step));
}

}  // namespace fanlog
