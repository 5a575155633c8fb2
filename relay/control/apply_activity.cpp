#include "relay/control/apply_activity.h"

#include <fmt/core.h>

#include "support/text/text.h"
#include "support/text/units.h"

namespace fanlog {

std::string describe(const LockHolder& holder) {
  const bool is_prepared = holder.pid == 0;
  std::vector<std::string> facts;
  if (!holder.role.empty()) facts.push_back("role " + holder.role);
  if (!holder.application.empty() && !is_prepared) facts.push_back("application " + holder.application);
  if (holder.transaction_seconds) {
    facts.push_back((is_prepared ? "prepared for " : "in a transaction for ") +
                    format_duration(std::chrono::duration<double>(*holder.transaction_seconds)));
  }
  const std::string name =
      is_prepared ? "the prepared transaction " + quote_text(holder.application) : fmt::format("pid {}", holder.pid);
  return facts.empty() ? name : fmt::format("{} ({})", name, join(facts, ", "));
}

std::string describe(const LockWait& wait) {
  std::vector<std::string> holders;
  holders.reserve(wait.holders.size());
  for (const LockHolder& holder : wait.holders) holders.push_back(describe(holder));
  return holders.empty() ? wait.lock : fmt::format("{}, held by {}", wait.lock, join(holders, " and "));
}

}  // namespace fanlog
