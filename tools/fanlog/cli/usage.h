#pragma once

#include <string>
#include <vector>

// The commands as main.cpp defines them, for the man page and for completion.
namespace fanlog {

struct OptionUsage {
  // "-c" and "--config". None for an argument that goes by its position.
  std::vector<std::string> flags;
  // What stands for its value: "FILE", "NODE", or the choices, as in "text|json". Empty if it takes none.
  std::string value;
  std::string summary;
  bool required = false;
  bool repeats = false;
};

struct CommandUsage {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<OptionUsage> options;
};

using Usage = std::vector<CommandUsage>;

// The release, and on a second line its formats.
std::string version_text();

int man_command(const Usage& usage);

int completion_command(const std::string& shell);

// What the scripts of `completion` call. `words` follow the program's name, and the last is being typed. It prints the
// candidates, or exits with kCompleteFileName.
constexpr const char* kCompleteWord = "--complete";
constexpr int kCompleteFileName = 3;
int complete_words(const Usage& usage, const std::vector<std::string>& words);

}  // namespace fanlog
