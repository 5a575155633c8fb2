#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string_view>

namespace fanlog::test {

// A loopback port that nothing listens on, and another one at each call.
uint16_t free_port();

// Returns once `holds` does. Throws "timed out waiting for `what`" if it never did.
void eventually(const std::function<bool()>& holds, std::string_view what,
                std::chrono::milliseconds timeout = std::chrono::seconds(30));

}  // namespace fanlog::test
