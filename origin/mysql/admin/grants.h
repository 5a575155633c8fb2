#pragma once

#include <string>

#include "origin/mysql/admin/admin_connection.h"
#include "origin/source_options.h"

namespace fanlog::mysql_source {

// What the origin's user may do. Each is found by trying it, as roles and wildcards make SHOW GRANTS hard to read.
struct Privileges {
  bool reads_log = false;
  bool sees_log_position = false;
  // These two hold for every table of the source, also for those that are yet to be created.
  bool selects = false;
  bool locks_tables = false;
};

Privileges try_privileges(AdminConnection& admin);

// The statements that give the origin's user these privileges, each with its semicolon.
std::string grant_on_server(mysql::Connection& source, std::string_view privileges);
std::string grant_on_tables(mysql::Connection& source, std::string_view privileges);

// All that an administrator grants to the origin's user, who must exist.
std::string setup_script(const SourceOptions& options);

}  // namespace fanlog::mysql_source
