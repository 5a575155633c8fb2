#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sink/target/target.h"
#include "support/mysql/connection.h"
#include "support/mysql/quote.h"
#include "support/mysql/sql_error.h"

namespace fanlog::mysql_sink {

using mysql::quote_name;
using mysql::quote_text;

// SQL that writes or finds values.
struct Statement {
  std::string sql;
  // How many of its values are the empty label that an ENUM holds in place of a wrong one. Strict mode refuses those.
  unsigned blank_labels = 0;
};

// A connection to the target on which foreign keys are quiet and no value is cut or rounded in silence. A wait for a
// lock ends in Unavailable after a few seconds, because the target's readers queue behind DDL that waits.
class Session {
 public:
  explicit Session(const TargetOptions& options);

  mysql::Result run(std::string_view sql) { return std::move(run_each(sql).back()); }
  std::vector<mysql::Result> run_each(std::string_view sql);
  // Runs one or more statements, and throws an Error if the server warns of any. The rows that they affect are summed.
  mysql::Result write(const Statement& statement);
  // Runs a statement whose names are in double quotes.
  void run_standard_sql(std::string_view sql);

  // Another session, for DDL that must not commit this one's transaction. It is opened at its first use.
  Session& side();

  mysql::Connection& connection() { return connection_; }
  bool is_mariadb() const { return connection_.is_mariadb(); }
  bool ignores_case_of_tables() const { return ignores_case_; }
  bool has_collation(const std::string& name);
  // Names the database in messages.
  const std::string& place() const { return place_; }

 private:
  mysql::Result write_in_present_mode(const Statement& statement);
  void in_mode(std::string_view mode, const std::function<void()>& work);

  TargetOptions options_;
  mysql::Connection connection_;
  std::string place_;
  bool ignores_case_ = false;
  std::map<std::string, bool> collations_;
  std::unique_ptr<Session> side_;
};

// A literal for any bytes.
std::string hex_literal(std::string_view bytes);

}  // namespace fanlog::mysql_sink
