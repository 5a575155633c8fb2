#include "tools/fanlog/client/swap_review.h"

#include <sstream>

#include "tools/fanlog/cli/output.h"
#include "tools/fanlog/node/connectors.h"

namespace fanlog {

SwapReview review_inventories(const TopologyFile& file, const std::string& sink, const std::string& source_inventory,
                              const std::string& successor_inventory) {
  // The URL is not expanded, as this host need not have its variables.
  const SwapConnector* connector = swap_connector(file.local.at(sink).database);
  if (connector == nullptr || source_inventory.empty() || successor_inventory.empty()) {
    return {.warnings = {"roles and rights were not compared, as one of the two nodes runs an older Fanlog"}};
  }
  return connector->review(source_inventory, successor_inventory);
}

void show_review(const SwapReview& review, const std::string& sink) {
  constexpr size_t kMostScriptLines = 200;
  for (const std::string& left : review.left_behind) remark("stays behind: {}", left);
  for (const std::string& warning : review.warnings) remark("warning: {}", warning);
  for (const std::string& lockout : review.lockouts) remark("locked out: {}", lockout);
  if (review.script.empty()) return;
  say("-- `fanlog promote {} --sql` prints this script alone.", sink);
  std::istringstream script(review.script);
  size_t count = 0;
  for (std::string line; std::getline(script, line);) {
    if (++count <= kMostScriptLines) say("{}", line);
  }
  if (count > kMostScriptLines) say("-- It has {} more lines.", count - kMostScriptLines);
  say("");
}

}  // namespace fanlog
