#include "support/mysql/sql_error.h"

#include <algorithm>
#include <initializer_list>

namespace fanlog::mysql {
namespace {

bool is_among(unsigned number, std::initializer_list<unsigned> numbers) {
  return std::ranges::find(numbers, number) != numbers.end();
}

bool is_outage(unsigned number) {
  const bool is_from_client = (number >= 2000 && number < 3000) || (number >= 5000 && number < 6000);
  // These are too many connections, a shutdown, a broken link, a killed statement or connection, and an idle timeout.
  return is_from_client ||
         is_among(number, {1040, 1203, 1226, 1053, 1152, 1158, 1159, 1160, 1161, 1184, 1317, 1927, 3169, 4031});
}

}  // namespace

ErrorKind SqlError::kind() const {
  using namespace code;
  if (is_among(number_, {kTableExists, kUnknownTable, kNoSuchColumn, kColumnExists, kNoSuchTable})) {
    return ErrorKind::Mismatch;
  }
  const bool lacks_right =
      is_among(number_, {kDatabaseDenied, kLoginDenied, kTableDenied, kColumnDenied, kPrivilegeNeeded, 1130, 1698});
  const bool is_read_only = is_among(number_, {1036, 1290, 1792, 1836});
  // These are a full disk or table, a failing storage engine, and exhausted memory.
  const bool lacks_room = is_among(number_, {3, 1021, 1026, 1030, 1037, 1038, 1041, 1114, 1197, 1206});
  return lacks_right || is_read_only || lacks_room ? ErrorKind::Denied : ErrorKind::Failure;
}

std::string without_values(unsigned number, std::string message) {
  if (!is_among(number,
                {code::kDuplicateKey, code::kSyntax, 1292, 1300, 1366, 1367, 1411, 1525, 1586, 1690, 1977, 3854})) {
    return message;
  }
  const size_t first = message.find('\'');
  if (first == std::string::npos) return message;
  // A value may hold quotes itself, so it is taken to end where the name of its column or key begins.
  size_t last = message.rfind(number == code::kDuplicateKey ? "' for key " : "' for column ");
  if (number == code::kSyntax || last == std::string::npos || last <= first) last = message.rfind('\'');
  return message.replace(first, last > first ? last - first + 1 : std::string::npos, "'...'");
}

void throw_error(unsigned number, std::string_view sqlstate, std::string_view message) {
  if (is_outage(number)) throw Unavailable("{}", message);
  throw SqlError(number, std::string(sqlstate), without_values(number, std::string(message)));
}

}  // namespace fanlog::mysql
