#include "sink/feed/jsonl/connector.h"

#include "sink/feed/envelope/rehearsal.h"
#include "sink/feed/jsonl/jsonl_target.h"
#include "topology/settings/database.h"
#include "topology/settings/values.h"

namespace fanlog {
namespace {

class JsonlConnector final : public TargetConnector {
 public:
  JsonlConnector()
      : TargetConnector({.name = "JSON Lines",
                         .example = "jsonl:folder",
                         .is_feed = true,
                         .example_with_variable = "jsonl:${FOLDER}",
                         .keys = {{kRotateAt, [](const Setting& setting) { read_size(setting); }}}}) {}

  bool recognises(std::string_view url) const override { return url.starts_with(kScheme); }

  void check_url(std::string_view url) const override {
    check_path_url(url, kScheme,
                   R"(a JSON Lines target names a folder. Write "jsonl:changes" or "jsonl:/var/lib/changes".)",
                   "changes");
  }

  std::string resolve_url(std::string url, const std::filesystem::path& folder) const override {
    return resolve_path_url(url, kScheme, folder);
  }

  Opener opener(const TopologyFile& file, const std::string& sink) const override {
    JsonlOptions lines{.stream = file.topology.node(sink).stream(), .rotate_at = kDefaultRotateAt};
    for (const Setting& setting : file.local.at(sink).connector_settings) {
      if (setting.key == kRotateAt) lines.rotate_at = read_size(setting);
    }
    return [lines](const TargetOptions& options) {
      return envelope::make_feed_target(lines.stream, open_jsonl_outlet(options, lines), options.observer);
    };
  }

  Rehearsal rehearse(const TopologyFile& /*file*/, const std::string& /*sink*/,
                     const ExpectedLoad& load) const override {
    return envelope::rehearse(load, jsonl_topics_of);
  }

  std::vector<std::string> obstacles(const TopologyFile& file, const std::string& sink) const override {
    return check_jsonl_target(options_of(file, sink));
  }

  // Opening a folder that belongs to another sink throws.
  bool knows(const TopologyFile& file, const std::string& sink) const override {
    const TargetOptions options = options_of(file, sink);
    const std::filesystem::path folder = options.url.substr(kScheme.size());
    return std::filesystem::exists(folder / ".fanlog") && opener(file, sink)(options) != nullptr;
  }

  void tear_down(const TopologyFile& file, const std::string& sink) const override {
    teardown_jsonl_target(options_of(file, sink));
  }

 private:
  static constexpr std::string_view kScheme = "jsonl:";
  static constexpr std::string_view kRotateAt = "rotate_at";
  static constexpr uint64_t kDefaultRotateAt = uint64_t{64} << 20U;
};

}  // namespace

const TargetConnector& jsonl_target_connector() {
  static const JsonlConnector connector;
  return connector;
}

}  // namespace fanlog
