#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "topology/settings/setting.h"

// The forms of value that several keys take. Each function refuses a setting of another form.
namespace fanlog {

std::chrono::seconds read_duration(const Setting& setting);
// Returns a number of bytes, which is above zero.
uint64_t read_size(const Setting& setting);
// Returns bytes a second.
uint64_t read_rate(const Setting& setting);
// Whether the setting is `other` and not `usual`.
bool read_choice(const Setting& setting, const std::string& usual, const std::string& other);

}  // namespace fanlog
