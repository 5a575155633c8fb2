#include "support/postgres/hosts.h"

#include <libpq-fe.h>

#include <algorithm>
#include <map>
#include <memory>

namespace fanlog::pg {
namespace {

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items(1);
  for (const char letter : list) letter == ',' ? void(items.emplace_back()) : items.back().push_back(letter);
  return items;
}

std::string setting(const std::string& keyword, std::string_view value) {
  std::string text = " " + keyword + "='";
  for (const char letter : value) {
    if (letter == '\'' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + "'";
}

}  // namespace

std::vector<std::string> split_hosts(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree);
  // This goes first, as libpq takes the later of two settings and the URL's own must win.
  std::string common = "target_session_attrs=primary";
  std::map<std::string, std::vector<std::string>> lists;
  size_t count = 0;
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    const std::string keyword = option->keyword;
    if (keyword == "host" || keyword == "hostaddr" || keyword == "port") {
      count = std::max(count, (lists[keyword] = split_list(option->val)).size());
    } else {
      common += setting(keyword, option->val);
    }
  }
  if (count < 2) return {url};
  std::vector<std::string> hosts(count, common);
  for (auto& [keyword, items] : lists) {
    if (keyword == "port" && items.size() == 1) items.resize(count, std::string(items.front()));
    if (items.size() != count) return {url};
    for (size_t i = 0; i < count; ++i) hosts[i] += setting(keyword, items[i]);
  }
  return hosts;
}

}  // namespace fanlog::pg
