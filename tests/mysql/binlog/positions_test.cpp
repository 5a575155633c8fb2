#include <catch2/catch.hpp>

#include "origin/mysql/capture/log_cursor.h"
#include "origin/mysql/capture/stream_position.h"
#include "tests/mysql/binlog/logged_table.h"

namespace fanlog::test {

using namespace mysql_source;

TEST_CASE("a set of GTIDs joins its ranges, and is stored whole", "[binlog]") {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  GtidState state = GtidState::parse(fmt::format("{0}:1-3:5:9:blue:2,\n{0}:7", uuid), false);
  Gtid gtid{.number = 4};
  from_hex("3e11fa4771ca11e19e33c80aa9429562").copy(gtid.series.uuid.data(), gtid.series.uuid.size());
  CHECK_FALSE(state.contains(gtid));
  state.add(gtid);
  CHECK(state.contains(gtid));
  CHECK(gtid.text() == uuid + ":4");
  CHECK(state.text() == fmt::format("{0}:1-5:7:9,{0}:blue:2", uuid));

  const StreamPosition at{
      .place = {7, 1234}, .passed = state, .before_prepared = GtidState::parse("0-1-5,2-9-1", true)};
  const StreamPosition read = StreamPosition::read(at.written());
  CHECK(read.place == at.place);
  CHECK(read.passed == state);
  CHECK(read.dump_after().text() == "0-1-5,2-9-1");
}

TEST_CASE("positions sort as the log does, also across a move to another server", "[binlog]") {
  const Numbering first = Numbering::beyond({}, 1, "binlog.000900");
  const BinlogPlace place = first.place_of("binlog.000901", 400);
  SourcePosition commit;
  write_position({place, "binlog.000901", 3, "0-3-8"}, commit);
  const BinlogPlace moved = Numbering::beyond(place, 2, "other.000001").place_of("other.000001", 4);
  const std::vector<SourcePosition> positions{
      position_at(place),
      StreamPosition{.place = place, .passed = GtidState::parse("0-3-7", true)}.written(),
      StreamPosition{.place = place, .step = 1}.written(),
      commit,
      position_at({place.file, 442}),
      position_at(first.place_of("binlog.001000", 4)),
      position_at(moved)};
  for (size_t i = 1; i < positions.size(); ++i) CHECK(positions[i - 1] < positions[i]);
  CHECK(transaction_at(place) < transaction_at({place.file, 442}));
  CHECK(transaction_at({place.file, uint64_t{40} << 30U}) < transaction_at({place.file + 1, 4}));
  CHECK(binlog_commit_of(commit).value().gtid == "0-3-8");
  CHECK_FALSE(binlog_commit_of(positions[2]));
}

TEST_CASE("places go on past 4 GiB, where the events' own offsets begin again", "[binlog]") {
  LogCursor cursor({});
  const std::string rotation = std::string("\4\0\0\0\0\0\0\0", 8) + "binlog.000002";
  cursor.pass({.type = EventType::Rotate, .body = rotation}, false);
  for (const uint32_t end : {0x70000000U, 0xe0000000U, 0x100U})
    cursor.pass({.type = EventType::Xid, .size = 31, .end = end}, true);
  CHECK(cursor.end() == BinlogPlace{2, 0x100000100});
  CHECK(cursor.start() == BinlogPlace{2, 0x100000100 - 31});
}

TEST_CASE("the GTIDs that are read add up to the server's own", "[binlog][sample]") {
  LoggedTable table("v INT");
  const bool has_tags = !is_mariadb() && table.connection().server_version() >= 80300;
  const std::string other_series =
      is_mariadb() ? "SET gtid_domain_id = 7, server_id = 9;" : (has_tags ? "SET gtid_next = 'AUTOMATIC:blue';" : "");
  table.run("INSERT INTO t VALUES (1, 1);" + other_series + "INSERT INTO t VALUES (2, 2)");
  CHECK(table.from_log().size() == 2);
  CHECK(table.gtids().text() == logged_gtids(table.connection()).text());
  CHECK(missing_gtids(table.connection(), table.gtids()).empty());

  // A dump that begins after those must be given no transaction twice.
  LoggedTable later("v INT");
  later.run("INSERT INTO t VALUES (3, 3)");
  CHECK(later.from_log() == LoggedTable::Rows{"3"});
  CHECK_FALSE(later.has_seen(EventType::TaggedGtid));
}

}  // namespace fanlog::test
