#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/postgres/session.h"

namespace fanlog::pg {

// A sink's records, in fanlog.sink_record. Its row in fanlog.sink says which format they and its staging tables have.
class Records {
 public:
  // Creates what is missing, and refuses a later format. The caller keeps other sinks from doing so meanwhile.
  static void install(Connection& connection, const std::string& sink);
  // Removes the sink's rows, and with the last sink's the tables, also those of conflicts.
  static void remove(Connection& connection, const std::string& sink);

  // `session` must outlive this object.
  Records(Session& session, std::string sink) : session_(session), sink_(std::move(sink)) {}

  std::map<std::string, std::string> read();
  void put(const std::string& key, const std::optional<std::string>& value) { unwritten_[key] = value; }
  // The write goes with the session's next statement, which fails unless the record is `former`.
  void replace(const std::string& key, const std::optional<std::string>& former, const std::string& value);
  // Whether `error` is that failure.
  static bool is_failed_replace(const SqlError& error);
  // Runs `statements` and `replace` as a transaction of their own, in one round trip. Throws SqlError if one of them
  // fails, or if the record is not `former`.
  void commit_after(std::vector<Statement> statements, const std::string& key, const std::string& former,
                    const std::string& value);
  // Hands what was put to the session, to go with its next statement.
  void write();

  // Returns a statement that writes to the WAL and changes nothing.
  std::string touch() const;

 private:
  Session& session_;
  std::string sink_;
  std::map<std::string, std::optional<std::string>> unwritten_;
  // What `commit_after` wrote last, and the ctid of that row.
  std::string last_value_;
  std::string last_place_;
};

}  // namespace fanlog::pg
