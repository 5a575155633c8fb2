#pragma once

#include <string>
#include <vector>

namespace fanlog::pg {

// A keyword string for each host that a URL or keyword string lists, which is good only while that host is a primary,
// unless `url` sets target_session_attrs. Just `url` if it lists fewer than two, or is malformed.
std::vector<std::string> split_hosts(const std::string& url);

}  // namespace fanlog::pg
