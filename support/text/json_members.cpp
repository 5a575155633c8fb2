#include "support/text/json_members.h"

#include <nlohmann/json.hpp>

namespace fanlog::json_members {

const nlohmann::json& list(const nlohmann::json& object, const char* name) {
  static const nlohmann::json empty = nlohmann::json::array();
  const auto found = object.find(name);
  return found == object.end() ? empty : *found;
}

std::string text(const nlohmann::json& object, const char* name) { return object.value(name, ""); }

std::vector<std::string> texts(const nlohmann::json& object, const char* name) {
  return list(object, name).get<std::vector<std::string>>();
}

bool flag(const nlohmann::json& object, const char* name) { return object.value(name, false); }

}  // namespace fanlog::json_members
