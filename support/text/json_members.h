#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

// These read a member that a JSON object may lack, and give an empty list, an empty text or false if it does.
namespace fanlog::json_members {

const nlohmann::json& list(const nlohmann::json& object, const char* name);
std::string text(const nlohmann::json& object, const char* name);
std::vector<std::string> texts(const nlohmann::json& object, const char* name);
bool flag(const nlohmann::json& object, const char* name);

}  // namespace fanlog::json_members
