#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace fanlog::mysql_source {

// What numbers transactions on MySQL: a server's UUID, and since 8.3 perhaps a tag.
struct GtidSeries {
  std::array<char, 16> uuid{};
  std::string tag;

  auto operator<=>(const GtidSeries&) const = default;  // NOLINT(modernize-use-nullptr): clang 14 misreads it.
};

// The name that a transaction has on every server.
struct Gtid {
  bool is_mariadb = false;
  // MySQL's.
  GtidSeries series;
  // MariaDB's.
  uint32_t domain = 0;
  uint32_t server = 0;

  uint64_t number = 0;

  // Appends it as the server spells it.
  void append_to(std::string& out) const;
  std::string text() const;
};

// The transactions that lie before some place in a log. MySQL lists them all, in ranges. MariaDB names the last of each
// domain, as a domain has the same order on every server.
class GtidState {
 public:
  // Reads @@gtid_executed or @@gtid_binlog_pos. Throws an Error if the text is malformed.
  static GtidState parse(std::string_view text, bool is_mariadb);
  // Reads what `put` wrote.
  static GtidState take(ByteReader& reader);

  void add(const Gtid& gtid);
  bool contains(const Gtid& gtid) const;
  // Whether it has all of MySQL's transactions that `other` has.
  bool contains(const GtidState& other) const;
  bool empty() const { return ranges_.empty() && domains_.empty(); }

  // As the server spells it.
  std::string text() const;
  void put(std::string& out) const;
  // MySQL's, as COM_BINLOG_DUMP_GTID takes it.
  std::string for_dump() const;
  // MariaDB's: the last transaction of each domain.
  std::vector<Gtid> last_of_domains() const;

  bool operator==(const GtidState&) const = default;

 private:
  struct Range {
    uint64_t first = 0;
    uint64_t last = 0;

    bool operator==(const Range&) const = default;
  };
  struct Last {
    uint32_t server = 0;
    uint64_t number = 0;

    bool operator==(const Last&) const = default;
  };

  void add(const GtidSeries& series, Range range);
  void parse_series(std::string_view text);
  void parse_domain(std::string_view text);

  // Each list is in ascending order, and no two of its ranges touch.
  std::map<GtidSeries, std::vector<Range>> ranges_;
  std::map<uint32_t, Last> domains_;
};

}  // namespace fanlog::mysql_source
