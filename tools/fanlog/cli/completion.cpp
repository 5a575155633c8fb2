// The scripts only call the program back, so they know every command, and the nodes of the topology file.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "support/error.h"
#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/cli/usage.h"
#include "tools/fanlog/node/connectors.h"
#include "topology/file.h"
#include "topology/names.h"

namespace fanlog {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kBash = R"sh(_fanlog() {{
  local found
  found=$("$1" {0} "${{COMP_WORDS[@]:1:COMP_CWORD-1}}" "$2" 2>/dev/null)
  if (($? == {1})); then
    compopt -o default
  elif [[ -n $found ]]; then
    mapfile -t COMPREPLY <<<"$found"
  fi
}}
complete -F _fanlog fanlog
)sh";

constexpr std::string_view kZsh = R"sh(#compdef fanlog
_fanlog() {{
  local found
  found=$("${{words[1]}}" {0} "${{(@Q)words[2,CURRENT-1]}}" "$PREFIX" 2>/dev/null)
  if (($? == {1})); then _files; else compadd -- ${{(f)found}}; fi
}}
if [[ ${{funcstack[1]}} == _fanlog ]]; then _fanlog "$@"; else compdef _fanlog fanlog; fi
)sh";

constexpr std::string_view kFish = R"sh(function __fanlog_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] {0} $words[2..-1] "$typed" 2>/dev/null
    if test $status = {1}
        __fish_complete_path "$typed"
    end
end
complete -c fanlog -f -a '(__fanlog_complete)'
)sh";

// What the finished words say of the next one.
struct Context {
  const CommandUsage* command = nullptr;
  // The option whose value comes next.
  const OptionUsage* awaited = nullptr;
  size_t arguments = 0;
  std::string config = "fanlog.toml";
};

const OptionUsage* find_option(const CommandUsage& command, const std::string& flag) {
  for (const OptionUsage& option : command.options) {
    if (std::count(option.flags.begin(), option.flags.end(), flag) > 0) return &option;
  }
  return nullptr;
}

const OptionUsage* find_argument(const CommandUsage& command, size_t index) {
  for (const OptionUsage& option : command.options) {
    if (option.flags.empty() && (option.repeats || index-- == 0)) return &option;
  }
  return nullptr;
}

Context read_context(const Usage& usage, const Words& words) {
  Context context;
  for (const std::string& word : words) {
    // Bash makes three words of --config=FILE.
    if (word == "=") continue;
    if (context.awaited != nullptr) {
      if (context.awaited->flags.back() == "--config") context.config = word;
      context.awaited = nullptr;
    } else if (word.starts_with('-')) {
      // What may stand before a command is among every command's options.
      const OptionUsage* option = find_option(context.command != nullptr ? *context.command : usage.front(), word);
      if (option != nullptr && !option->value.empty()) context.awaited = option;
    } else if (context.command != nullptr) {
      ++context.arguments;
    } else {
      const auto named = std::find_if(usage.begin(), usage.end(), [&](const auto& one) { return one.name == word; });
      if (named != usage.end()) context.command = &*named;
    }
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && context.config.starts_with("~/")) {
    context.config.replace(0, 1, home);
  }
  return context;
}

Words values_of(const OptionUsage& option, const std::string& config) {
  Words values;
  if (option.value.find('|') != std::string::npos) {
    std::istringstream choices(option.value);
    for (std::string choice; std::getline(choices, choice, '|');) values.push_back(choice);
  } else if (option.value == "NODE" || option.value == "SINK" || option.value == "ORIGIN") {
    const TopologyFile file = read_topology_file(config);
    const Role role = option.value == "SINK" ? Role::Sink : Role::Origin;
    for (const auto& [name, node] : file.topology.nodes) {
      if (option.value == "NODE" || node.role == role) values.push_back(name);
    }
  }
  return values;
}

Words candidates(const Usage& usage, const Context& context, bool wants_flag) {
  if (context.awaited != nullptr) return values_of(*context.awaited, context.config);
  Words found;
  if (context.command == nullptr) {
    if (wants_flag) return {"--help", "--version"};
    for (const CommandUsage& command : usage) found.push_back(command.name);
    return found;
  }
  const OptionUsage* argument = find_argument(*context.command, context.arguments);
  if (argument != nullptr && !wants_flag) return values_of(*argument, context.config);
  for (const OptionUsage& option : context.command->options) {
    if (!option.flags.empty()) found.push_back(option.flags.back());
  }
  return found;
}

}  // namespace

int completion_command(const std::string& shell) {
  const std::map<std::string, std::string_view> scripts{{"bash", kBash}, {"zsh", kZsh}, {"fish", kFish}};
  if (!scripts.contains(shell)) throw UsageError("no completion for {}. Choose bash, zsh or fish.", shown(shell));
  fmt::print(fmt::runtime(scripts.at(shell)), kCompleteWord, kCompleteFileName);
  return 0;
}

int complete_words(const Usage& usage, const Words& words) {
  if (words.empty()) return 0;
  const std::string& typed = words.back();
  const Context context = read_context(usage, {words.begin(), words.end() - 1});
  if (context.awaited != nullptr && context.awaited->value == "FILE") return kCompleteFileName;
  for (const std::string& candidate : candidates(usage, context, typed.starts_with('-'))) {
    if (candidate.starts_with(typed)) say("{}", candidate);
  }
  return 0;
}

}  // namespace fanlog
