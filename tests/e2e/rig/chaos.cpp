#include "tests/e2e/rig/chaos.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <thread>

#include "support/error.h"
#include "tests/e2e/rig/frozen_backend.h"
#include "tests/harness/session.h"

namespace fanlog::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A brief fault that is this old ends before the next one begins.
constexpr auto kLongestBriefFault = 6s;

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
    // The folder itself may be a mount point.
    for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {})) fs::remove_all(entry);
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
  std::this_thread::sleep_for(below(12) == 0 ? 5000ms
                                             : victims_.pace * (50ms + 1ms * static_cast<int64_t>(below(1400))));
  end_faults_up_to(diary_.size());
}

Observer::Symptom Chaos::afflict(Kind kind, const std::string& victim) {
  Blow blow = deal(kind, victim);
  note(victim, blow.what + ", for long");
  ends_of_lasting_faults_.push_back(std::move(blow.end));
  return blow.symptom;
}

// The lasting faults end in reverse, so that a server is up again before a fault inside it is undone.
void Chaos::end_all_faults() {
  for (; !ends_of_lasting_faults_.empty(); ends_of_lasting_faults_.pop_back()) ends_of_lasting_faults_.back()();
  end_faults_up_to(SIZE_MAX);
}

bool Chaos::try_any_fault() {
  const uint64_t kind = below(25);
  if (kind < 5) return try_fault(Kind::Kill, any_of(victims_.nodes));
  if (kind < 8) return try_fault(Kind::Freeze, any_of(victims_.nodes));
  if (kind < 11) return try_fault(Kind::CrashServer, any_of(victims_.logins).first);
  if (kind < 14) return below(2) == 0 ? try_fault(Kind::SilenceLink, any_of(victims_.links).first) : cut_link();
  if (kind < 20) return damage_disk();
  if (kind < 22) return try_fault(Kind::FillDisk, any_of(victims_.fillable_disks).first);
  const std::string& node = any_of(victims_.logins).first;
  if (kind < 23) return try_fault(Kind::RefuseLogins, node);
  return try_fault(node == victims_.origin ? Kind::FreezeWalsender : Kind::LockTarget, node);
}

bool Chaos::is_in_server(Kind kind) {
  return kind == Kind::CrashServer || kind == Kind::RefuseLogins || kind == Kind::FreezeWalsender ||
         kind == Kind::LockTarget;
}

// A fault inside a server counts as that server's, as a crash would keep it from being undone.
bool Chaos::try_fault(Kind kind, const std::string& victim) {
  const std::string& place = is_in_server(kind) ? victims_.logins.at(victim).server : victim;
  if (faults_.contains(place)) return false;
  Blow blow = deal(kind, victim);
  begin(place, blow.what, std::move(blow.end));
  return true;
}

Chaos::Blow Chaos::deal(Kind kind, const std::string& victim) {
  if (is_in_server(kind) && victims_.logins.at(victim).deal) return victims_.logins.at(victim).deal(kind, victim);
  switch (kind) {
    case Kind::Kill:
      tree_.kill(victim);
      return {"SIGKILL", {victim, "unreachable"}, [this, victim] { tree_.launch(victim); }};
    case Kind::Freeze:
      tree_.send(victim, SIGSTOP);
      return {"SIGSTOP", {victim, "unreachable"}, [this, victim] { tree_.send(victim, SIGCONT); }};
    case Kind::CrashServer: {
      FragileServer* server = victims_.servers.at(victims_.logins.at(victim).server);
      server->go_down();
      return {"crash", {victim, fmt::format("port {} failed", server->port())}, [server] { server->come_up(); }};
    }
    case Kind::SilenceLink: {
      const Link& link = victims_.links.at(victim);
      link.proxy->set_silent(true);
      return {"fall silent", link.symptom, [&link] { link.proxy->set_silent(false); }};
    }
    case Kind::FillDisk: {
      const FillableDisk* disk = victims_.fillable_disks.at(victim);
      disk->fill();
      return {"fill the disk", {victim, "disk"}, [disk] { disk->make_room(); }};
    }
    case Kind::RefuseLogins:
      return refuse_logins(victim);
    case Kind::FreezeWalsender:
      return freeze_walsender();
    case Kind::LockTarget:
      return lock_target(victim);
    case Kind::StallReload:
      return stall_reload(victim);
  }
  throw Error("there is no such fault");
}

Chaos::Blow Chaos::refuse_logins(const std::string& node) {
  const Database& database = victims_.logins.at(node).database;
  database.sql(fmt::format(
      "ALTER ROLE {0} NOLOGIN; SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{0}'", node));
  return {"refuse the logins of " + node, {node, "not permitted to log in"}, [&database, node] {
            database.sql(fmt::format("ALTER ROLE {} LOGIN", node));
          }};
}

// A backlog is read by an ordinary backend, which then has the slot in the walsender's place.
Chaos::Blow Chaos::freeze_walsender() {
  Session source(victims_.logins.at(victims_.origin).database);
  for (int tries = 0; tries < 20; ++tries, std::this_thread::sleep_for(100ms)) {
    const std::string pid = source.sql("SELECT active_pid FROM pg_replication_slots WHERE active AND NOT temporary");
    if (pid.empty()) continue;
    try {
      auto frozen = std::make_shared<FrozenBackend>(pid);
      return {"freeze the walsender " + pid, {victims_.origin, frozen->name()}, [frozen]() mutable { frozen.reset(); }};
    } catch (const Error&) {
      // It has ended meanwhile.
    }
  }
  return {"find no walsender to freeze", {victims_.origin, "a frozen walsender"}, [] {}};
}

Chaos::Blow Chaos::lock_target(const std::string& sink) {
  auto session = std::make_shared<Session>(victims_.logins.at(sink).database);
  const std::string pid = session->sql("SELECT pg_backend_pid()");
  try {
    session->query("BEGIN; SET LOCAL lock_timeout = '3s'; LOCK TABLE ledger IN EXCLUSIVE MODE");
  } catch (const Error&) {
    // A sink that is frozen in a transaction keeps its own locks.
    return {"find a table of " + sink + " locked already", {sink, "pid " + pid}, [] {}};
  }
  return {"lock a table of " + sink, {sink, "pid " + pid}, [session]() mutable { session.reset(); }};
}

// The origin keeps the connections that it has, so changes flow, but it gets none for the load.
Chaos::Blow Chaos::stall_reload(const std::string& sink) {
  const Database& source = victims_.logins.at(victims_.origin).database;
  source.sql(fmt::format("ALTER ROLE {} NOLOGIN", victims_.origin));
  tree_.run({"reload", sink, "--table", "echo"});
  return {"reload a table that the origin cannot read", {sink, "public.echo"}, [this, &source] {
            source.sql(fmt::format("ALTER ROLE {} LOGIN", victims_.origin));
          }};
}

bool Chaos::cut_link() {
  const auto& [name, link] = any_of(victims_.links);
  if (faults_.contains(name)) return false;
  link.proxy->cut();
  begin(name, "cut", [] {});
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
  note(victim, fmt::format("{}, through {} more faults", what, overlap));
  faults_[victim] = {diary_.size() + overlap, std::chrono::steady_clock::now(), std::move(end)};
}

void Chaos::note(const std::string& victim, const std::string& what) {
  diary_.push_back(fmt::format("{:%T} {}: {}", fmt::gmtime(std::time(nullptr)), victim, what));
}

void Chaos::end_faults_up_to(size_t strike) {
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(faults_, [&](const auto& fault) {
    if (fault.second.last_strike > strike && now < fault.second.began + kLongestBriefFault) return false;
    fault.second.end();
    return true;
  });
}

}  // namespace fanlog::test
