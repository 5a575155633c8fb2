#include <catch2/catch.hpp>

#include "origin/follow/store_editor.h"
#include "support/error.h"
#include "tests/harness/temp_dir.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::test {
namespace {

// A store this small starts no thread, so it can lie on a MemoryDisk.
struct StoreOnDisk {
  void open(FrameNumber next_frame) {
    editor.reset();
    editor.emplace(std::make_shared<Store>(disk, "/follow", [this] { return on_full_disk(); }), next_frame);
  }

  void set(const std::string& key, StoredValue value) {
    std::string former;
    const bool had = editor->get(key, former);
    editor->put(key, value, had ? StoredValue(former) : std::nullopt);
  }

  std::string contents() {
    std::string text;
    for (KeyRange rest{"i", "j"}; rest.first < rest.end;) {
      for (const StoreEntry& entry : editor->take(rest)) text += entry.key + '=' + entry.value + ' ';
    }
    return text;
  }

  void lose_power(uint32_t seed) {
    disk.skips_sync = [](const std::filesystem::path&) { return true; };
    editor.reset();
    std::mt19937 random(seed);
    disk.lose_power(random);
    disk.skips_sync = [](const std::filesystem::path&) { return false; };
  }

  // Frames 0 and 1 commit, and a third transaction stays open.
  void write_two_frames() {
    open(0);
    set("ia", "1");
    set("ib", "1");
    editor->commit(0);
    editor->sync_commits();
    set("ia", "2");
    editor->flush();
    set("ib", std::nullopt);
    editor->commit(1);
    set("ia", "3");
    set("ic", "3");
    editor->sync_commits();
  }

  MemoryDisk disk;
  std::function<bool()> on_full_disk = [] { return false; };
  std::optional<LaneStoreEditor> editor;
};

TEST_CASE_METHOD(StoreOnDisk, "after a power cut, the follow store is as of the queue's last frame") {
  const uint64_t frames = GENERATE(0, 1, 2, 9);
  write_two_frames();
  CHECK(contents() == "ia=3 ic=3 ");
  lose_power(GENERATE(1, 2, 3));
  open(FrameNumber(frames));
  CHECK(contents() == (frames == 0 ? "" : frames == 1 ? "ia=1 ib=1 " : "ia=2 "));
}

TEST_CASE_METHOD(StoreOnDisk, "an abort takes back only the open transaction of the follow store") {
  write_two_frames();
  set("id", "3");
  editor->abort();
  CHECK(contents() == "ia=2 ");
  set("ie", "4");
  editor->commit(2);
  set("ie", "5");
  editor->abort();
  CHECK(contents() == "ia=2 ie=4 ");
}

TEST_CASE_METHOD(StoreOnDisk, "a follow store that cannot go back to the queue's end says so") {
  write_two_frames();
  editor->forget_before(2);
  editor->flush();
  CHECK_THROWS_WITH(open(1), Catch::Contains("newer than the queue"));
  open(2);
  CHECK(contents() == "ia=2 ");
}

TEST_CASE_METHOD(StoreOnDisk, "a damaged follow store does not open") {
  write_two_frames();
  editor.reset();
  for (const std::filesystem::path& file : disk.files()) {
    if (file.extension() == ".log") disk.contents(file).now.at(60) ^= 1;
  }
  CHECK_THROWS_AS(open(2), Error);
}

TEST_CASE_METHOD(StoreOnDisk, "the follow store waits for room on a full disk") {
  open(0);
  disk.capacity = disk.used_bytes();
  int waits = 0;
  on_full_disk = [&] {
    if (++waits == 3) disk.capacity = UINT64_MAX;
    return true;
  };
  const std::string large(20'000, 'x');
  set("ia", large);
  editor->commit(0);
  editor->sync_commits();
  CHECK(waits == 3);
  lose_power(1);
  open(1);
  CHECK(contents() == "ia=" + large + ' ');
}

TEST_CASE_METHOD(StoreOnDisk, "a search of the follow store merges what is stored with what is gathered") {
  // These are enough changes to be written by another thread.
  const TempDir folder;
  editor.emplace(std::make_shared<Store>(real_file_system(), folder.path() / "follow", on_full_disk), 0);
  std::map<std::string, std::string> wanted;
  std::mt19937 random(1);
  for (int step = 0; step < 30000; ++step) {
    const std::string key = "i" + std::to_string(random() % 4000);
    const bool erases = random() % 4 == 0;
    wanted[key] = std::to_string(step);
    set(key, erases ? std::nullopt : StoredValue(wanted[key]));
    if (erases) wanted.erase(key);
    if (step == 6000) editor->flush();
  }
  std::string text;
  for (const auto& [key, value] : wanted) text.append(key).append("=").append(value).append(" ");
  CHECK(contents() == text);
  editor->abort();
  CHECK(contents().empty());
  editor.reset();
}

}  // namespace
}  // namespace fanlog::test
