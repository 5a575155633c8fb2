#include <malloc.h>

#include <csignal>
#include <utility>

#include "relay/node/folder_lock.h"
#include "relay/node/node_host.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text/text.h"
#include "tools/fanlog/check/mask_check.h"
#include "tools/fanlog/commands/commands.h"
#include "tools/fanlog/node/connectors.h"
#include "tools/fanlog/node/play_role.h"
#include "tools/fanlog/node/readiness.h"
#include "tools/fanlog/node/remembered_target.h"
#include "topology/keys.h"

namespace fanlog {
namespace {

// Frames come and go by the megabyte, and memory that is given back each time must be faulted in again.
void keep_freed_frames() {
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

// For a wait before the node runs. While it lives, SIGTERM and SIGINT only end a `rest`.
class EndingSignals {
 public:
  EndingSignals() {
    sigemptyset(&endings_);
    for (const int ending : {SIGTERM, SIGINT}) sigaddset(&endings_, ending);
    pthread_sigmask(SIG_BLOCK, &endings_, nullptr);
  }
  EndingSignals(const EndingSignals&) = delete;
  EndingSignals& operator=(const EndingSignals&) = delete;
  ~EndingSignals() { pthread_sigmask(SIG_UNBLOCK, &endings_, nullptr); }

  // Returns false after one of those signals.
  bool rest(const timespec& time) const { return sigtimedwait(&endings_, nullptr, &time) < 0; }

 private:
  sigset_t endings_{};
};

// Waits for the lock on the node's folder. Returns null after SIGTERM or SIGINT.
std::unique_ptr<File> stand_by(const TopologyFile& file, const std::string& node) {
  // The key and the database's settings are checked now, so that a mistake does not first show during a takeover.
  read_secret_key(file.keys_dir, node);
  if (file.topology.node(node).role != Role::Relay) file.database_of(node);
  const EndingSignals endings;
  bool waited = false;
  std::unique_ptr<File> lock = await_folder(file.node_dir(node), [&] {
    if (!std::exchange(waited, true)) {
      log::info("standing by while another process holds {}", file.node_dir(node).string());
      announce_readiness();
    }
    return endings.rest({.tv_nsec = 100'000'000});
  });
  if (lock && waited) log::info("taking over");
  return lock;
}

// An origin's first start takes the file as it is, with no activation that would refuse a misspelt mask. It waits for
// the source, and returns false after SIGTERM or SIGINT.
bool check_first_masks(const TopologyFile& file, const std::string& node) {
  if (file.topology.node(node).role != Role::Origin || !has_any_mask(file.topology) ||
      std::filesystem::exists(file.node_dir(node) / "topology")) {
    return true;
  }
  const SourceOptions options = source_options(file, node);
  const EndingSignals endings;
  bool waited = false;
  do {
    try {
      const std::unique_ptr<SourceSurvey> survey = source_connector(options.url).survey(options);
      if (survey->knows_origin()) return true;
      const Catalog catalog = survey->read_catalog();
      const std::vector<std::string> unmatched = find_unmatched_masks(file.topology, node, catalog, nullptr);
      if (unmatched.empty()) return true;
      throw UsageError("{}. {}", join(unmatched, "; "), kRemedyForUnmatchedMask);
    } catch (const Unavailable& trouble) {
      if (std::exchange(waited, true)) continue;
      log::warning("waiting for the source, to check the masks before the first start: {}", trouble.what());
      announce_readiness();
    }
  } while (endings.rest({.tv_sec = 1}));
  return false;
}

// The file may have changed since a standby began to wait, and may be in the middle of an edit.
TopologyFile read_again(const TopologyFile& earlier) {
  try {
    TopologyFile file = read_topology_file(earlier.path);
    if (file.data_dir == earlier.data_dir) return file;
  } catch (const UsageError& flaw) {
    log::warning("going by the file as it was at the start: {}", flaw.what());
  }
  return earlier;
}

}  // namespace

int run_command(const std::filesystem::path& config, const std::string& node, bool standby) {
  TopologyFile file = read_topology_file(config);
  log::set_name(node);
  std::unique_ptr<File> lock;
  if (standby) {
    lock = stand_by(file, node);
    if (!lock) return 0;
    file = read_again(file);
  }
  const SinkOptions options = options_for_roles(file, node);
  for (const std::string& warning : file.warnings) log::warning("{}", warning);
  std::signal(SIGPIPE, SIG_IGN);
  keep_freed_frames();
  if (!check_first_masks(file, node)) return 0;

  while (true) {
    NodeHost host(file, node, std::move(lock));
    remember_target(file, node);
    // Parsing a file of a thousand nodes leaves megabytes behind.
    malloc_trim(0);
    play_role(host, file, options);
    if (!host.has_new_role()) return 0;
    log::info("this node's role is {} from now on", to_string(host.node().active_topology()->topology.node(node).role));
    // What was read at the start is from before the swap, and the file may not be rewritten yet.
    file.topology = host.node().active_topology()->topology;
    file.topology.version = 0;
    lock = host.pass_lock_on();
  }
}

}  // namespace fanlog
