#include "relay/control/trouble.h"

#include <algorithm>

#include "support/log.h"
#include "support/text/units.h"

namespace fanlog {
namespace {

constexpr std::chrono::seconds kMemoryOfCured{10};
constexpr int kRelapsesThatCount = 2;

// A word with a digit in it is a figure or a name that the subject tells apart already.
std::string without_figures(std::string_view text) {
  std::string words;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(' ', start), text.size() - 1) + 1;
    const std::string_view word = text.substr(start, end - start);
    words += word.find_first_of("0123456789") == std::string_view::npos ? word : "# ";
    start = end;
  }
  return words;
}

// The figures of a halt, such as a position, are what the operator has to type, so they count.
std::string gist_of(const Trouble& trouble) {
  return trouble.severity == Severity::Halt ? trouble.text() : without_figures(trouble.text());
}

}  // namespace

std::string_view to_string(Activity activity) {
  switch (activity) {
    case Activity::Capture:
      return "capture";
    case Activity::Catalog:
      return "catalog";
    case Activity::Load:
      return "load";
    case Activity::Audit:
      return "audit";
    case Activity::Link:
      return "link";
    case Activity::Writes:
      return "writes";
    case Activity::Queue:
      return "queue";
    case Activity::Apply:
      return "apply";
  }
  return "unknown";
}

std::string_view to_string(Severity severity) {
  if (severity == Severity::Warning) return "warning";
  return severity == Severity::Halt ? "halt" : "error";
}

Trouble Trouble::of(Activity activity, std::string subject, const Error& error, Severity severity) {
  return {activity, std::move(subject), severity, std::string(error.cause()), std::string(error.remedy())};
}

std::string Trouble::text() const { return Error(Remedy("{}", remedy), "{}", cause).what(); }

void Troubles::raise(Trouble trouble, std::chrono::milliseconds grace) {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  const auto [found, was_absent] = entries_.try_emplace({trouble.activity, trouble.subject});
  Entry& entry = found->second;
  const std::optional<Instant> cured_at = std::exchange(entry.cured_at, std::nullopt);
  const bool is_relapse =
      cured_at && grace.count() == 0 && now < *cured_at + kMemoryOfCured && gist_of(trouble) == entry.logged;
  const bool is_new = was_absent || (cured_at && !is_relapse);
  if (is_new) entry = {.since = now};
  if (is_relapse) {
    ++entry.relapses;
    entry.respite = now - *cured_at;
  }
  // What shows already is not hidden again by a longer grace.
  if (is_new || now < entry.shown_from) entry.shown_from = entry.since + grace;
  entry.trouble = std::move(trouble);
  if (now >= entry.shown_from) log_if_new(entry);
}

void Troubles::cure(Activity activity, std::string_view subject) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find({activity, std::string(subject)});
  if (found == entries_.end() || found->second.cured_at) return;
  Entry& entry = found->second;
  if (entry.logged.empty()) {
    entries_.erase(found);
    return;
  }
  const Instant now = clock_.now();
  entry.cured_at = entry.shown_until = now;
  if (entry.relapses >= kRelapsesThatCount) {
    entry.shown_until += 2 * entry.respite;
    return;
  }
  log::info("the trouble with {}{} is over after {}", to_string(activity),
            subject.empty() ? "" : fmt::format(" ({})", subject), format_duration(now - entry.since));
}

std::vector<std::string> Troubles::subjects(Activity activity) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> found;
  for (const auto& [key, entry] : entries_) {
    if (key.first == activity && !entry.cured_at) found.push_back(key.second);
  }
  return found;
}

std::vector<Trouble> Troubles::list() {
  const Instant now = clock_.now();
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    return entry.cured_at && now >= std::max(*entry.cured_at + kMemoryOfCured, entry.shown_until);
  });
  std::vector<Trouble> shown;
  for (auto& [key, entry] : entries_) {
    if (now < entry.shown_from || (entry.cured_at && now >= entry.shown_until)) continue;
    if (entry.logged.empty()) log_if_new(entry);
    shown.push_back(entry.trouble);
    shown.back().seconds = std::chrono::duration<double>(now - entry.since).count();
  }
  std::stable_sort(shown.begin(), shown.end(), [](const Trouble& left, const Trouble& right) {
    return std::pair(left.severity, left.seconds) > std::pair(right.severity, right.seconds);
  });
  if (shown.size() > kMostListed) {
    Trouble& last = shown[kMostListed - 1];
    last = {last.activity,
            "others",
            last.severity,
            fmt::format("{} more troubles are in the node's log", shown.size() - kMostListed + 1),
            "",
            last.seconds};
    shown.resize(kMostListed);
  }
  return shown;
}

void Troubles::log_if_new(Entry& entry) {
  const std::string gist = gist_of(entry.trouble);
  if (gist == std::exchange(entry.logged, gist)) return;
  log::write(entry.trouble.severity == Severity::Halt ? log::Level::Error : log::Level::Warning, entry.trouble.text());
}

}  // namespace fanlog
