#pragma once

#include <string>
#include <vector>

namespace fanlog::mysql {
class Connection;
}

namespace fanlog::mysql_source {

// What in the server's version and settings keeps its binary log from being captured, each with its remedy. `database`
// is the URL's, and may be empty.
std::vector<std::string> log_obstacles(mysql::Connection& connection, const std::string& database);

// Settings under which capture works, but a crash or a pause may cost a reload.
std::vector<std::string> log_advice(mysql::Connection& connection);

}  // namespace fanlog::mysql_source
