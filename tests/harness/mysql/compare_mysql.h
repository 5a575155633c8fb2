#pragma once

#include <string>

#include "tests/harness/mysql/mysql_server.h"
#include "tests/harness/postgres_server.h"
#include "tests/harness/sqlite_file.h"

// Each returns how a target differs from its MySQL or MariaDB source, or nothing if they are equal. A source without
// tables throws.
namespace fanlog::test {

// Tables, the bytes of every value, and each column's type, collation, nullability and part in the primary key.
std::string difference(const MysqlDatabase& source, const MysqlDatabase& target, bool rows_only = false);

// Tables, and the value of every column that is not generated. Numbers, times and JSON are compared by what they mean.
std::string difference(const MysqlDatabase& source, const Database& target);
std::string difference(const MysqlDatabase& source, const SqliteFile& target);

}  // namespace fanlog::test
