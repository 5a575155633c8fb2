#include "sink/feed/envelope/rehearsal.h"

#include <map>

namespace fanlog::envelope {

Rehearsal rehearse(const ExpectedLoad& load,
                   const std::function<std::vector<std::string>(const TableName&)>& topics_of) {
  Rehearsal rehearsal;
  std::map<std::string, std::string> holders;
  for (const auto& [id, view] : load.shape.tables) {
    if (!view->table().holds_rows) continue;
    for (const std::string& topic : topics_of(view->name)) {
      const auto [holder, is_new] = holders.emplace(topic, view->name.text());
      if (is_new) continue;
      rehearsal.obstacles.push_back(fmt::format("tables {} and {} would share the topic {}. Give one a `rename`",
                                                holder->second, view->name.text(), topic));
      break;
    }
  }
  return rehearsal;
}

}  // namespace fanlog::envelope
