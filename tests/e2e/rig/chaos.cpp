#include "tests/e2e/rig/chaos.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "support/error.h"

namespace fanlog::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

enum class Damage { FlipByte, Truncate, DeleteFile, DeleteFolder, kCount };

// Mostly a segment, as those hold the frames. Empty if there is no file.
fs::path choose_file(const fs::path& folder, uint64_t dice) {
  const bool only_segments = dice % 5 != 0;
  std::vector<fs::path> files;
  std::error_code gone;
  for (fs::recursive_directory_iterator entry(folder, gone), end; !gone && entry != end; entry.increment(gone)) {
    if (only_segments ? entry->path().extension() == ".seg" : entry->is_regular_file(gone)) files.push_back(*entry);
  }
  std::sort(files.begin(), files.end());
  return files.empty() ? fs::path() : files[dice / 5 % files.size()];
}

void flip_byte(const fs::path& file, uint64_t offset) {
  std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = stream.seekg(static_cast<std::streamoff>(offset)).get();
  stream.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(~byte));
}

// Says what it did.
std::string do_damage(Damage damage, const fs::path& folder, uint64_t dice) {
  if (damage == Damage::DeleteFolder) {
    fs::remove_all(folder);
    return "lose the folder";
  }
  const fs::path file = choose_file(folder / "streams", dice);
  std::error_code gone;
  const uint64_t size = fs::file_size(file, gone);
  if (gone || size == 0) return "find no file to damage";
  const uint64_t offset = (dice >> 16U) % size;
  const std::string name = file.lexically_relative(folder);
  if (damage == Damage::DeleteFile) {
    fs::remove(file);
    return "delete " + name;
  }
  damage == Damage::FlipByte ? flip_byte(file, offset) : fs::resize_file(file, offset);
  return fmt::format("{} {} at {} of {}", damage == Damage::FlipByte ? "flip" : "truncate", name, offset, size);
}

}  // namespace

void FragileServer::go_down() {
  ++changes_;
  crash();
}

void FragileServer::come_up() {
  start();
  ++changes_;
}

void FragileServer::use(int& seen, const std::function<void()>& work) const {
  const int before = std::exchange(seen, changes_);
  try {
    work();
  } catch (const Error&) {
    if (before % 2 == 0 && before == changes_) throw;
  }
}

void Chaos::strike() {
  while (!try_any_fault()) {
  }
  // Time is part of the fault. A long pause outlasts the silence after which a link is given up.
  std::this_thread::sleep_for(below(12) == 0 ? 5000ms : 50ms + 1ms * static_cast<int64_t>(below(1400)));
  end_faults_up_to(diary_.size());
}

void Chaos::end_all_faults() { end_faults_up_to(SIZE_MAX); }

bool Chaos::try_any_fault() {
  const uint64_t kind = below(20);
  if (kind < 5) return kill_node();
  if (kind < 8) return freeze_node();
  if (kind < 11) return crash_server();
  if (kind < 14) return cut_link();
  return damage_disk();
}

bool Chaos::kill_node() {
  const std::string& node = any_of(victims_.nodes);
  if (faults_.contains(node)) return false;
  tree_.kill(node);
  begin(node, "SIGKILL", [this, node] { tree_.launch(node); });
  return true;
}

bool Chaos::freeze_node() {
  const std::string& node = any_of(victims_.nodes);
  if (faults_.contains(node)) return false;
  tree_.send(node, SIGSTOP);
  begin(node, "SIGSTOP", [this, node] { tree_.send(node, SIGCONT); });
  return true;
}

bool Chaos::crash_server() {
  const auto& server = any_of(victims_.servers);
  if (faults_.contains(server.first)) return false;
  server.second->go_down();
  begin(server.first, "crash", [&server] { server.second->come_up(); });
  return true;
}

bool Chaos::cut_link() {
  const auto& link = any_of(victims_.links);
  if (faults_.contains(link.first)) return false;
  const bool silent = below(2) == 0;
  link.second->set_silent(silent);
  if (!silent) link.second->cut();
  begin(link.first, silent ? "fall silent" : "cut", [&link] { link.second->set_silent(false); });
  return true;
}

bool Chaos::damage_disk() {
  const std::string& node = any_of(victims_.disks);
  if (faults_.contains(node)) return false;
  const auto damage = static_cast<Damage>(below(static_cast<uint64_t>(Damage::kCount)));
  if (damage == Damage::FlipByte && below(2) == 0) {
    begin(node, do_damage(damage, tree_.data_of(node), random_()) + " while it runs", [] {});
    return true;
  }
  tree_.kill(node);
  begin(node, do_damage(damage, tree_.data_of(node), random_()), [this, node] { tree_.launch(node); });
  return true;
}

void Chaos::begin(const std::string& victim, const std::string& what, std::function<void()> end) {
  const uint64_t overlap = below(2) == 0 ? 0 : 1 + below(3);
  diary_.push_back(
      fmt::format("{:%T} {}: {}, through {} more faults", fmt::gmtime(std::time(nullptr)), victim, what, overlap));
  faults_[victim] = {diary_.size() + overlap, std::move(end)};
}

void Chaos::end_faults_up_to(size_t strike) {
  std::erase_if(faults_, [&](const auto& fault) {
    if (fault.second.last_strike > strike) return false;
    fault.second.end();
    return true;
  });
}

}  // namespace fanlog::test
