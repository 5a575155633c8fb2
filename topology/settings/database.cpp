#include "topology/settings/database.h"

#include "support/error.h"
#include "support/text/text.h"
#include "topology/settings/variables.h"

namespace fanlog {
namespace {

// Returns "a, b or c".
std::string one_of(std::vector<std::string> choices) {
  if (choices.size() < 2) return join(choices, "");
  const std::string last = std::move(choices.back());
  choices.pop_back();
  return join(choices, ", ") + " or " + last;
}

const DatabaseKind& checked_kind(const DatabaseKinds& kinds, Role role, std::string_view url) {
  if (const DatabaseKind* kind = find_kind(kinds, role, url)) {
    kind->check_url(url);
    return *kind;
  }
  std::vector<std::string> names;
  std::vector<std::string> examples;
  for (const DatabaseKind* kind : kinds.of(role)) {
    names.push_back(kind->description.name);
    examples.push_back('"' + kind->description.example + '"');
  }
  if (role == Role::Origin) throw UsageError("a source is a {} database. Write {}.", one_of(names), one_of(examples));
  throw UsageError("this is no known kind of target. Write {}.", one_of(examples));
}

[[noreturn]] void refuse_hidden_feed(const DatabaseKinds& kinds) {
  std::vector<std::string> examples;
  for (const DatabaseKind* kind : kinds.targets) {
    if (kind->description.is_feed) examples.push_back('"' + kind->description.example_with_variable + '"');
  }
  throw UsageError("other hosts must know this kind of target. Write {}.", one_of(examples));
}

}  // namespace

const DatabaseKind* find_kind(const DatabaseKinds& kinds, Role role, std::string_view url) {
  for (const DatabaseKind* kind : kinds.of(role)) {
    if (kind->recognises(url)) return kind;
  }
  return nullptr;
}

void check_database(const DatabaseKinds& kinds, Role role, std::string_view text) {
  check_variables(text);
  if (!text.starts_with("${")) checked_kind(kinds, role, text);
}

std::string resolve_database(const DatabaseKinds& kinds, Role role, std::string_view text,
                             const std::filesystem::path& folder) {
  std::string url = expand_variables(text);
  const DatabaseKind& kind = checked_kind(kinds, role, url);
  if (kind.description.is_feed && !kind.recognises(text)) refuse_hidden_feed(kinds);
  return kind.resolve_url(std::move(url), folder);
}

void check_path_url(std::string_view url, std::string_view scheme, std::string_view advice, std::string_view example) {
  const std::string_view path = url.substr(scheme.size());
  if (path.starts_with(' ') || path.ends_with(' ')) {
    throw UsageError("the target's path begins or ends with a space. Remove it.");
  }
  if (path.empty() || (path.starts_with("//") && !path.starts_with("///"))) throw UsageError("{}", advice);
  if (path.starts_with("~/")) throw UsageError("~ is not expanded. Write \"{}${{HOME}}/{}\".", scheme, example);
}

std::string resolve_path_url(std::string_view url, std::string_view scheme, const std::filesystem::path& folder) {
  std::string_view path = url.substr(scheme.size());
  if (path.starts_with("///")) path.remove_prefix(2);
  return std::string(scheme) + (folder / path).lexically_normal().string();
}

}  // namespace fanlog
