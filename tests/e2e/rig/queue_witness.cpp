#include "tests/e2e/rig/queue_witness.h"

#include <fstream>
#include <sstream>

#include "relay/queue/lane/lane_viewer.h"

namespace fanlog::test {
namespace {

// A node may delete a folder meanwhile, which ends the listing early.
std::vector<std::filesystem::path> entries_below(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code failure;
  for (std::filesystem::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace

std::string bytes_below(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> files = entries_below(path);
  files.push_back(path);
  std::ostringstream bytes;
  for (const std::filesystem::path& file : files) {
    std::error_code failure;
    if (std::filesystem::is_regular_file(file, failure)) bytes << std::ifstream(file, std::ios::binary).rdbuf();
    bytes.clear();
  }
  return bytes.str();
}

QueueWitness::QueueWitness(std::filesystem::path node_folder)
    : node_folder_(std::move(node_folder)), repeater_(std::chrono::milliseconds(3), [this] { link_new_files(); }) {}

void QueueWitness::link_new_files() const {
  for (const std::filesystem::path& file : entries_below(node_folder_ / "streams")) {
    std::error_code failure;
    const std::filesystem::path link = kept_.path() / file.lexically_relative(node_folder_);
    if (!std::filesystem::is_regular_file(file, failure) || std::filesystem::exists(link)) continue;
    std::filesystem::create_directories(link.parent_path());
    std::filesystem::create_hard_link(file, link, failure);
  }
}

std::string QueueWitness::files() const { return bytes_below(kept_.path()) + bytes_below(node_folder_); }

std::string QueueWitness::sections(bool of_live_lane) const {
  link_new_files();
  std::string bytes;
  for (const std::filesystem::path& lane : entries_below(kept_.path())) {
    if (!std::filesystem::is_directory(lane) || (lane.filename() == "live") != of_live_lane) continue;
    const std::optional<FrameNumber> first = LaneViewer::first_frame(real_file_system(), lane);
    if (!first) continue;
    LaneViewer viewer(real_file_system(), lane, *first);
    while (const std::optional<Frame> frame = viewer.next()) {
      for (size_t section = 0; section < frame->header().sections.size(); ++section) {
        if (frame->has_section(section)) bytes += frame->open_section(section);
      }
    }
  }
  return bytes;
}

}  // namespace fanlog::test
