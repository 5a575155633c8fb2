#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace fanlog::mysql {

// The servers' numbers for the errors that callers tell apart.
namespace code {
constexpr unsigned kDatabaseDenied = 1044;
constexpr unsigned kLoginDenied = 1045;
constexpr unsigned kNullInNotNull = 1048;
constexpr unsigned kNoSuchDatabase = 1049;
constexpr unsigned kTableExists = 1050;
constexpr unsigned kUnknownTable = 1051;
constexpr unsigned kNoSuchColumn = 1054;
constexpr unsigned kColumnExists = 1060;
constexpr unsigned kIndexExists = 1061;
constexpr unsigned kDuplicateKey = 1062;
constexpr unsigned kSyntax = 1064;
constexpr unsigned kNothingToDrop = 1091;
constexpr unsigned kTableDenied = 1142;
constexpr unsigned kColumnDenied = 1143;
constexpr unsigned kNoSuchTable = 1146;
constexpr unsigned kUnknownVariable = 1193;
constexpr unsigned kLockWaitTimeout = 1205;
constexpr unsigned kDeadlock = 1213;
constexpr unsigned kPrivilegeNeeded = 1227;
constexpr unsigned kBinlogUnreadable = 1236;
constexpr unsigned kTableDefinitionChanged = 1412;
}  // namespace code

// A statement that the server refused. Its text leaves out the values that the server quotes, as it travels to logs
// and to other nodes, and a value may be one that a rule keeps from them.
class SqlError : public Error {
 public:
  SqlError(unsigned number, std::string sqlstate, const std::string& message)
      : Error("{}", message), number_(number), sqlstate_(std::move(sqlstate)) {}

  // Mismatch, Denied or Failure.
  ErrorKind kind() const override;
  unsigned number() const { return number_; }
  const std::string& sqlstate() const { return sqlstate_; }
  // Whether a lock stood in the way, so that the same transaction may succeed later.
  bool is_about_lock() const { return number_ == code::kLockWaitTimeout || number_ == code::kDeadlock; }

 private:
  unsigned number_;
  std::string sqlstate_;
};

// `message` without the values that errors and warnings of this number quote.
std::string without_values(unsigned number, std::string message);

// Throws Unavailable if the server is down, busy or out of reach, and SqlError otherwise.
[[noreturn]] void throw_error(unsigned number, std::string_view sqlstate, std::string_view message);

}  // namespace fanlog::mysql
