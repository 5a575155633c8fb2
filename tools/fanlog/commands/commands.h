#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// One function a command. Each returns the exit status, or throws: a UsageError exits with 2, any other with 1.
namespace fanlog {

struct InitOptions {
  std::filesystem::path config;
  std::string source;
  std::vector<std::string> targets;
};
int init_command(const InitOptions& options);

struct KeysOptions {
  std::filesystem::path config;
  // These are names or patterns. An empty list means every node and the operator.
  std::vector<std::string> nodes;
};
int keys_command(const KeysOptions& options);

int check_command(const std::filesystem::path& config);
int check_sql_command(const std::filesystem::path& config, const std::string& node);

struct PlanOptions {
  std::filesystem::path config;
  std::string sink;
  bool json = false;
};
int plan_command(const PlanOptions& options);

int run_command(const std::filesystem::path& config, const std::string& node, bool standby);

struct UpOptions {
  std::filesystem::path config;
};
int up_command(const UpOptions& options);

struct StatusOptions {
  std::filesystem::path config;
  bool json = false;
  bool watch = false;
  // If this is not empty, it names a node to ask in addition to the origins.
  std::string node;
  // Shows every sink on its own row, even if the terminal is too short for that.
  bool all = false;
};
int status_command(const StatusOptions& options);

struct MonitorOptions {
  std::filesystem::path config;
  std::string listen = "127.0.0.1:7480";
  // Further host names that requests to the monitor may use.
  std::vector<std::string> hosts;
  // This is empty if no file holds the token.
  std::string token_file;
};
int monitor_command(const MonitorOptions& options);

struct WaitOptions {
  std::filesystem::path config;
  // These are names or patterns. An empty list means every sink.
  std::vector<std::string> nodes;
  std::chrono::milliseconds timeout{};
};
int wait_command(const WaitOptions& options);

struct TailOptions {
  std::filesystem::path config;
  std::string node;
  // These three may be empty.
  std::string stream;
  std::vector<std::string> tables;
  std::string from;
  bool follow = false;
};
int tail_command(const TailOptions& options);

struct ReloadOptions {
  std::filesystem::path config;
  std::vector<std::string> sinks;
  std::vector<std::string> tables;
  std::chrono::milliseconds timeout{};
};
int reload_command(const ReloadOptions& options);

struct CompareOptions {
  std::filesystem::path config;
  // These are names or patterns. An empty list means every sink.
  std::vector<std::string> sinks;
  std::vector<std::string> tables;
  bool repair = false;
  std::chrono::milliseconds timeout{};
};
int compare_command(const CompareOptions& options);

struct ConflictsOptions {
  std::filesystem::path config;
  // These are names or patterns. An empty list means every sink.
  std::vector<std::string> sinks;
  bool json = false;
  // The ids of refused writes, or "all". At most one of the two has any.
  std::vector<std::string> retry;
  std::vector<std::string> dismiss;
};
int conflicts_command(const ConflictsOptions& options);

struct AdoptOptions {
  std::filesystem::path config;
  std::vector<std::string> sinks;
  std::chrono::milliseconds timeout{};
};
int adopt_command(const AdoptOptions& options);

struct SkipOptions {
  std::filesystem::path config;
  std::string sink;
  std::string position;
  std::chrono::milliseconds timeout{};
};
int skip_command(const SkipOptions& options);

struct PauseOptions {
  std::filesystem::path config;
  std::vector<std::string> sinks;
  // The time or position at which to pause. `resume` does not use it.
  std::optional<std::string> at;
  std::chrono::milliseconds timeout{};
};
int pause_command(const PauseOptions& options);
int resume_command(const PauseOptions& options);

struct ActivateOptions {
  std::filesystem::path config;
  bool dry_run = false;
  std::chrono::milliseconds timeout{};
  // Accept masks of columns that the source has yet to get.
  bool masks_ahead = false;
};
int activate_command(const ActivateOptions& options);

struct PromoteOptions {
  std::filesystem::path config;
  std::string sink;
  bool dry_run = false;
  bool force = false;
  bool ignore_roles = false;
  // Print the script that mends the sink's database, and do nothing more.
  bool sql = false;
  std::chrono::milliseconds timeout{};
};
int promote_command(const PromoteOptions& options);

struct TeardownOptions {
  std::filesystem::path config;
  std::string node;
  // These two describe a sink that the file no longer has. They are empty unless given.
  std::string target;
  std::string stream;
};
int teardown_command(const TeardownOptions& options);

}  // namespace fanlog
