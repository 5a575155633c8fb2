#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

namespace fanlog::test {

struct Account {
  uid_t user = 0;
  gid_t group = 0;
};

struct Command {
  // The program's path, then its arguments.
  std::vector<std::string> words;
  std::string input;
  // NAME=VALUE, over the test program's own environment.
  std::vector<std::string> environment;
  // If set, all output is appended here instead of being captured.
  std::filesystem::path log;
  std::filesystem::path folder = "/";
  std::optional<Account> account;
  // What ends the child when its Process or the test program goes away.
  int last_signal = SIGKILL;
};

struct Outcome {
  // The exit status, or 128 plus the signal that ended the program.
  int status = 0;
  std::string out;
  std::string err;

  std::string said() const { return out + err; }
};

// A child that never outlives the test program.
class Process {
 public:
  explicit Process(const Command& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  bool running() const;
  void send(int signal) const;
  // The most memory that the running child has had resident, in bytes.
  uint64_t peak_memory() const;
  // Throws if the child is still running after `timeout`.
  Outcome wait(std::chrono::milliseconds timeout = std::chrono::minutes(5)) const;

 private:
  std::string name_;
  int last_signal_;
  int out_;
  int err_;
  pid_t pid_ = -1;
  std::shared_future<int> status_;
};

// The trimmed output of a command. Throws with what it said unless it exits with 0.
std::string output_of(const Command& command);

}  // namespace fanlog::test
