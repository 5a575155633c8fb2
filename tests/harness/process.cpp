#include "tests/harness/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "support/error.h"

namespace fanlog::test {
namespace {

constexpr int kCannotRun = 127;

// A file in memory rather than a pipe, so that neither side ever waits for the other.
int memory_file(std::string_view contents = {}) {
  const int file = memfd_create("fanlog-test", MFD_CLOEXEC);
  if (file < 0 || pwrite(file, contents.data(), contents.size(), 0) != std::ssize(contents)) {
    throw_errno("cannot create a file in memory");
  }
  return file;
}

std::string read_all(int file) {
  std::string contents(static_cast<size_t>(lseek(file, 0, SEEK_END)), '\0');
  if (pread(file, contents.data(), contents.size(), 0) < 0) throw_errno("cannot read a child's output");
  return contents;
}

std::vector<std::string> environment_with(const std::vector<std::string>& settings) {
  std::vector<std::string> all = settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited(*entry);
    const std::string_view name = inherited.substr(0, inherited.find('=') + 1);
    if (std::none_of(settings.begin(), settings.end(), [&](const std::string& own) { return own.starts_with(name); })) {
      all.emplace_back(inherited);
    }
  }
  return all;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::transform(strings.begin(), strings.end(), pointers.begin(), [](std::string& each) { return each.data(); });
  return pointers;
}

bool become(const Account& account) {
  return setgroups(0, nullptr) == 0 && setgid(account.group) == 0 && setuid(account.user) == 0;
}

pid_t spawn(const Command& command, int in, int out, int err) {
  std::vector<std::string> words = command.words;
  std::vector<std::string> environment = environment_with(command.environment);
  const std::vector<char*> argv = pointers_to(words);
  const std::vector<char*> envp = pointers_to(environment);
  const pid_t parent = getpid();
  // Before the fork, so that a test can read the log at once.
  if (!command.log.empty()) out = err = open(command.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  const pid_t child = fork();
  if (child != 0 && !command.log.empty()) close(out);
  if (child != 0) return child;

  // A change of user clears the death signal, so that comes last.
  if (dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0 &&
      chdir(command.folder.c_str()) == 0 && (!command.account || become(*command.account)) &&
      prctl(PR_SET_PDEATHSIG, command.last_signal) == 0 && getppid() == parent) {
    closefrom(STDERR_FILENO + 1);
    execvpe(argv[0], argv.data(), envp.data());
  }
  _exit(kCannotRun);
}

// Leaves the child unreaped, so that its id cannot pass to another process while we may still signal it.
int await_exit(pid_t child) {
  siginfo_t info{};
  while (waitid(P_PID, static_cast<id_t>(child), &info, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return kCannotRun;
  }
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(" \n");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \n") + 1 - first);
}

}  // namespace

Process::Process(const Command& command)
    : name_(command.words.at(0)), last_signal_(command.last_signal), out_(memory_file()), err_(memory_file()) {
  const int in = memory_file(command.input);
  std::promise<pid_t> started;
  std::future<pid_t> pid = started.get_future();
  // The death signal comes when the forking thread ends, so each child has a thread that lasts as long as it does.
  status_ = std::async(std::launch::async, [this, &command, in, started = std::move(started)]() mutable {
    const pid_t child = spawn(command, in, out_, err_);
    started.set_value(child);
    return child < 0 ? kCannotRun : await_exit(child);
  });
  pid_ = pid.get();
  close(in);
  if (pid_ < 0) throw Error("cannot start {}", name_);
}

Process::~Process() {
  send(last_signal_);
  status_.wait();
  waitpid(pid_, nullptr, 0);
  close(out_);
  close(err_);
}

bool Process::running() const { return status_.wait_for(std::chrono::seconds(0)) != std::future_status::ready; }

uint64_t Process::peak_memory() const {
  std::ifstream status("/proc/" + std::to_string(pid_) + "/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  uint64_t kibibytes = 0;
  if (!(status >> kibibytes)) throw Error("{} is not running", name_);
  return kibibytes << 10U;
}

void Process::send(int signal) const { kill(pid_, signal); }

Outcome Process::wait(std::chrono::milliseconds timeout) const {
  if (status_.wait_for(timeout) != std::future_status::ready) {
    throw Error("{} is still running after {} ms", name_, timeout.count());
  }
  return {status_.get(), read_all(out_), read_all(err_)};
}

std::string output_of(const Command& command) {
  const Outcome outcome = Process(command).wait();
  if (outcome.status != 0) {
    throw Error("{} exited with {}: {}", command.words[0], outcome.status,
                trimmed(outcome.err.empty() ? outcome.out : outcome.err));
  }
  return trimmed(outcome.out);
}

}  // namespace fanlog::test
