#include <catch2/catch.hpp>
#include <random>

#include "support/text/text.h"
#include "tests/mysql/binlog/logged_table.h"

namespace fanlog::test {
namespace {

// A literal, and the text that the stream must have for it.
using Samples = std::vector<std::pair<std::string, std::string>>;

void require_texts(const std::string& type, const Samples& samples) {
  INFO(type);
  // The columns around it show that its size and its place in each list of the table map are right.
  LoggedTable table(
      fmt::format("v {}, n TINYINT UNSIGNED DEFAULT 200, s CHAR(2) CHARACTER SET latin1 DEFAULT 'é'", type));
  std::string statements = "INSERT INTO t (id, v) VALUES (0, NULL)";
  LoggedTable::Rows expected{"NULL|200|é"};
  for (const auto& [literal, text] : samples) {
    statements += fmt::format(", ({}, {})", expected.size(), literal);
    expected.push_back(text + "|200|é");
  }
  table.run(statements);
  CHECK(table.from_log() == expected);
  CHECK(table.from_select() == expected);
}

Samples verbatim(const std::vector<std::string>& texts) {
  Samples samples;
  for (const std::string& text : texts) samples.emplace_back("'" + text + "'", text);
  return samples;
}

void require_alike(LoggedTable& table) {
  const LoggedTable::Rows logged = table.from_log();
  const LoggedTable::Rows selected = table.from_select();
  REQUIRE(!logged.empty());
  REQUIRE(logged.size() == selected.size());
  for (size_t i = 0; i < logged.size(); ++i) REQUIRE(logged[i] == selected[i]);
}

}  // namespace

TEST_CASE("numbers have one text in the log and in a load", "[binlog][sample]") {
  require_texts("TINYINT", verbatim({"-128", "0", "127"}));
  require_texts("SMALLINT(5) ZEROFILL", verbatim({"0", "42", "65535"}));
  require_texts("MEDIUMINT", verbatim({"-8388608", "-1", "8388607"}));
  require_texts("INT UNSIGNED", verbatim({"4294967295"}));
  require_texts("BIGINT", verbatim({"-9223372036854775808", "9223372036854775807"}));
  require_texts("BIGINT UNSIGNED", verbatim({"18446744073709551615"}));
  require_texts("YEAR", {{"0", "0"}, {"1901", "1901"}, {"2155", "2155"}});
  require_texts("DECIMAL(65,30)", verbatim({"-" + std::string(35, '9') + "." + std::string(30, '9'),
                                            "1000000000." + std::string(29, '0') + "1"}));
  require_texts("DECIMAL(4,4)", verbatim({"0.0000", "-0.0100"}));
  require_texts("DECIMAL(18,0) ZEROFILL", verbatim({"0", "1000000000"}));
  require_texts("FLOAT", {{"0.1", "0.1"}, {"16777216", "16777216"}, {"1.2345678", "1.2345678"}, {"1e-45", "1e-45"}});
  require_texts("FLOAT(5,2) ZEROFILL", {{"3.14159", "3.14"}});
  require_texts("DOUBLE", {{"0.1e0 + 0.2e0", "0.30000000000000004"}, {"5e-324", "5e-324"}, {"-1e300", "-1e+300"}});
  require_texts("BIT(1)", {{"1", "\\x01"}});
  require_texts("BIT(17)", {{"0", "\\x000000"}, {"65537", "\\x010001"}});
  require_texts("BIT(64)", {{"~0", "\\xffffffffffffffff"}});
}

TEST_CASE("dates and times have one text in the log and in a load", "[binlog][sample]") {
  require_texts("DATE", verbatim({"0000-00-00", "0001-01-01", "1987-00-05", "1990-02-30", "9999-12-31"}));
  require_texts("TIME", verbatim({"-838:59:59", "-00:00:01", "00:00:00", "24:00:00", "838:59:59"}));
  require_texts("TIME(1)", verbatim({"-00:00:00.1", "-01:02:03.9", "00:00:10"}));
  require_texts("TIME(4)", verbatim({"-00:00:00.0001", "-100:00:00.25", "12:00:00.9999"}));
  require_texts("TIME(6)", verbatim({"-00:00:00.000001", "-838:59:58.999999", "00:00:00.5"}));
  require_texts("DATETIME", verbatim({"0000-00-00 00:00:00", "1990-04-31 23:59:50"}));
  require_texts("DATETIME(3)", verbatim({"0004-03-02 01:00:00.01", "2030-01-01 00:00:00"}));
  require_texts("DATETIME(6)", verbatim({"9999-12-31 23:59:59.999999"}));
  require_texts("TIMESTAMP(2) NULL", {{"0", "0000-00-00 00:00:00+00"},
                                      {"'1970-01-01 00:00:01.50'", "1970-01-01 00:00:01.5+00"},
                                      {"'2038-01-19 03:14:07'", "2038-01-19 03:14:07+00"}});
}

TEST_CASE("strings have one text in the log and in a load", "[binlog][sample]") {
  require_texts("CHAR(255)", {{"'pad  '", "pad"}, {"''", ""}, {"'🦉'", "🦉"}});
  require_texts("CHAR(0)", {{"''", ""}});
  require_texts("CHAR(4) CHARACTER SET utf32", {{"'a† '", "a†"}});
  require_texts("CHAR(4) CHARACTER SET utf16le", {{"'𝄞† '", "𝄞†"}});
  require_texts("VARCHAR(63)", {{"'a\\0b '", std::string("a\0b ", 4)}});
  require_texts("VARCHAR(8) CHARACTER SET latin1", {{"_latin1 x'80818D'", "€\u0081\u008d"}});
  require_texts("LONGTEXT CHARACTER SET ucs2", {{"REPEAT('é', 40000)", [] {
                                                   std::string text;
                                                   while (text.size() < 80000) text += "é";
                                                   return text;
                                                 }()}});
  require_texts("BINARY(4)", {{"x'0100'", "\\x01000000"}, {"''", "\\x00000000"}, {"x'20202020'", "\\x20202020"}});
  require_texts("VARBINARY(300)", {{"x'00ff00'", "\\x00ff00"}, {"''", "\\x"}});
  require_texts("TINYBLOB", {{"x'5c'", "\\x5c"}});
  require_texts("ENUM('été', '', '7') CHARACTER SET latin1", {{"'été'", "été"}, {"'none'", ""}, {"3", "7"}});
  require_texts("ENUM('🦉', 'b') CHARACTER SET utf16", {{"1", "🦉"}, {"2", "b"}});
  require_texts("SET('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'ü')", {{"''", ""}, {"'ü,a'", "a,ü"}});
  require_texts("POINT", {{"POINT(1, 2)", "\\x000000000101000000000000000000f03f0000000000000040"}});
}

TEST_CASE("MariaDB's own types have one text in the log and in a load", "[binlog]") {
  if (!is_mariadb()) return;
  require_texts("UUID", verbatim({"123e4567-e89b-12d3-a456-426655440000", "00000000-0000-0000-0000-000000000000"}));
  require_texts("INET4", verbatim({"10.0.0.0", "255.1.2.3"}));
  require_texts("JSON", verbatim({"{\"a\":  1.50}"}));
  require_texts("TEXT COMPRESSED CHARACTER SET latin1",
                {{"''", ""}, {"'é'", "é"}, {"REPEAT('ab', 200)", join(std::vector<std::string>(200, "ab"), "")}});
  require_texts("VARBINARY(255) COMPRESSED", {{"REPEAT(x'00', 255)", "\\x" + std::string(510, '0')}});

  LoggedTable addresses("v INET6, shown TEXT");
  for (const char* address :
       {"::", "::1", "1::", "1:0:2:3:4:5:6:7", "1:0:0:2:0:0:0:3", "::ffff:1.2.3.4", "::1.2.3.4"}) {
    addresses.run(fmt::format("INSERT INTO t SELECT count(*), '{0}', CAST('{0}' AS INET6) FROM t", address));
  }
  require_alike(addresses);
  for (const std::string& row : addresses.from_log())
    CHECK(row.substr(0, row.find('|')) == row.substr(row.find('|') + 1));

  MysqlServer::shared().admin().sql("SET GLOBAL mysql56_temporal_format = OFF");
  require_texts("TIME", verbatim({"-838:59:59", "01:02:03"}));
  require_texts("DATETIME", verbatim({"0000-00-00 00:00:00", "2031-05-06 07:08:09"}));
  require_texts("TIMESTAMP NULL", {{"'2031-05-06 07:08:09'", "2031-05-06 07:08:09+00"}});
  MysqlServer::shared().admin().sql("SET GLOBAL mysql56_temporal_format = ON");
}

TEST_CASE("every character set is converted as the server converts it", "[binlog][sample]") {
  const std::string listed = MysqlServer::shared().admin().sql(
      "SELECT group_concat(character_set_name) FROM information_schema.character_sets WHERE character_set_name <> "
      "'binary'");
  std::string columns;
  std::string values;
  std::string converted;
  size_t count = 0;
  for (size_t at = 0; at < listed.size(); ++count) {
    const std::string name = listed.substr(at, listed.find(',', at) - at);
    at += name.size() + 1;
    const char* comma = count == 0 ? "" : ", ";
    columns += fmt::format("{}c{} TEXT CHARACTER SET {}", comma, count, name);
    // Each set keeps those of the characters that it has, and a question mark for each other.
    values += fmt::format(", CONVERT('a\\\\~[éßŁőЖΩשعกՀა€‡ｱ表示丂韓한中𝄞' USING {})", name);
    converted += fmt::format(", CONVERT(c{} USING utf8mb4) COLLATE utf8mb4_bin", count);
  }
  REQUIRE(count >= 39);
  LoggedTable table(columns);
  table.run(fmt::format("INSERT INTO t VALUES (1{})", values));
  require_alike(table);
  CHECK(table.from_log().front() ==
        table.connection().execute(fmt::format("SELECT concat_ws('|'{}) FROM t", converted)).text());
}

TEST_CASE("a byte that is no character is never replaced", "[binlog][sample]") {
  LoggedTable table("v VARCHAR(4) CHARACTER SET cp1250");
  table.run("INSERT INTO t VALUES (1, _cp1250 x'4181')");
  CHECK_THROWS_WITH(table.from_log(), Catch::Contains("column v") && Catch::Contains("cp1250"));
  CHECK_THROWS_AS(table.from_select(), mysql_source::UnreadableValue);
}

TEST_CASE("random numbers and times are alike in the log and in a load", "[binlog][sample]") {
  std::mt19937_64 dice(18);
  const auto below = [&](uint64_t end) { return dice() % end; };
  LoggedTable table("f FLOAT, d DOUBLE, n DECIMAL(29,11), t TIME(5), at DATETIME(1), stamp TIMESTAMP(6) NULL");
  std::vector<std::string> rows;
  for (int id = 0; id < 500; ++id) {
    const char* sign = below(2) == 0 ? "" : "-";
    rows.push_back(
        fmt::format("({1}, {0}{2}e{3}, {0}{2}e{4}, {0}{5}.{6}, '{0}{7}:{8}:{8}.{6:05}', "
                    "'{9:04}-{10}-{11} 01:{8}:00.{12}', from_unixtime({13}.{6}))",
                    sign, id, dice(), static_cast<int>(below(70)) - 60, static_cast<int>(below(600)) - 330,
                    dice() >> (5 + below(59)), below(100000), below(838), below(60), below(10000), below(13), below(32),
                    below(10), 1 + below(INT32_MAX - 1)));
  }
  table.run("INSERT INTO t VALUES " + join(rows, ", "));
  require_alike(table);
}

TEST_CASE("binary JSON is printed as MySQL prints it", "[binlog][sample]") {
  if (is_mariadb()) return;
  LoggedTable table("v JSON");
  std::vector<std::string> documents{
      R"('null')",
      R"('{"": [], "b": {}, "aa": [true, false, null, -32768, 65535, -70000, 4294967296, 18446744073709551615]}')",
      R"(JSON_ARRAY(CONVERT(x'0001080a0c0d091f7f225c2f' USING utf8mb4), 'é🦉'))",
      "JSON_ARRAY(0.50, -0.001, 100., 123456789012345678901234567890.0000000001, CAST(5 AS DECIMAL(20,4)))",
      "JSON_ARRAY(DATE '2031-05-06', TIME '-30:00:01.5', TIME '838:00:00', TIMESTAMP '2031-05-06 07:08:09.25')",
      "JSON_ARRAY(x'', x'00FF', b'101', CAST(REPEAT('z', 57) AS BINARY), CAST(REPEAT('z', 200) AS BINARY))",
      "JSON_OBJECT('note', REPEAT('n', 70000), 'n', JSON_ARRAY(-70000, 70000, 1, JSON_OBJECT('k', 2e0)))",
      "JSON_ARRAY(0e0, -0e0, 1.7976931348623157e308, 5e-324, 1234567890123456.7e0)"};
  for (int exponent = -20; exponent <= 20; ++exponent) {
    documents.push_back(
        fmt::format("JSON_ARRAY(1e{0}, -1.5e{0}, 1.2345678901234567e{0}, -9.876543210987654e{0})", exponent));
  }
  for (size_t id = 0; id < documents.size(); ++id) documents[id] = fmt::format("({}, {})", id, documents[id]);
  table.run("INSERT INTO t VALUES " + join(documents, ", "));
  require_alike(table);
}

TEST_CASE("a partial update of JSON is made to the old value", "[binlog][sample]") {
  if (is_mariadb()) return;
  LoggedTable table("other JSON, v JSON");
  const std::vector<std::string> changes{"JSON_SET(v, '$.pad', 'short')",
                                         "JSON_REMOVE(v, '$.list[0]', '$.list[last]')",
                                         "JSON_REPLACE(v, '$.list[last-1].k', 7)",
                                         R"(JSON_SET(v, '$."a b\\"c"', 2, '$.é', 3))",
                                         "JSON_SET(JSON_REMOVE(v, '$.pad'), '$.list[1]', TRUE)",
                                         "JSON_SET(v, '$.new', 1, '$.list[9]', 2)"};
  for (size_t id = 0; id < changes.size(); ++id) {
    table.run(fmt::format(R"(
      INSERT INTO t VALUES ({0}, '[1]', JSON_OBJECT('pad', REPEAT('p', 300), 'big', REPEAT('b', 300), 'a b"c', 1, 'é', 1,
                                                    'list', JSON_ARRAY(1, 2, JSON_OBJECT('k', 1), 4)));
      SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET v = {1} WHERE id = {0})",
                          id, changes[id]));
  }
  require_alike(table);
  CHECK(table.has_seen(mysql_source::EventType::PartialUpdateRows));
}

TEST_CASE("compressed and partial row images are read", "[binlog][sample]") {
  LoggedTable table("v TEXT, n INT");
  const MysqlDatabase admin = MysqlServer::shared().admin();
  if (is_mariadb()) admin.sql("SET GLOBAL log_bin_compress = ON");
  table.run(std::string(is_mariadb() ? "" : "SET binlog_transaction_compression = ON;") + R"(
    BEGIN; INSERT INTO t VALUES (1, REPEAT('a', 60000), 1), (2, REPEAT('b', 60000), 2), (3, REPEAT('c', 999), 3);
    UPDATE t SET n = NULL WHERE id = 1; DELETE FROM t WHERE id = 2; COMMIT;
    SET binlog_row_image = MINIMAL; UPDATE t SET n = 4 WHERE id = 3)");
  if (is_mariadb()) admin.sql("SET GLOBAL log_bin_compress = OFF");
  require_alike(table);
  using enum mysql_source::EventType;
  CHECK(table.has_seen(is_mariadb() ? CompressedUpdateRowsV1 : TransactionPayload));
}

}  // namespace fanlog::test
