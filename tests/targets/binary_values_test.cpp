#include "sink/postgres/load/binary_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "tests/targets/rig.h"

namespace fanlog::test {
namespace {

struct Sample {
  std::string type;
  // Of `g`, which counts from 1, and random().
  std::string value;
};

const std::vector<Sample> kSamples{
    {"bool", "random() < 0.5"},
    {"int2", "case g when 1 then -32768 else (random() - 0.5) * 65534 end"},
    {"int4", "(random() - 0.5) * 4294967290"},
    {"int8", "case g when 1 then -9223372036854775808 else ((random() - 0.5) * 1.8e19)::int8 end"},
    {"float4", "case g when 1 then '-Infinity' when 2 then '-0' else (random() - 0.5) * 10 ^ (g % 60 - 30) end"},
    {"float8", "case g when 1 then 'NaN' else (random() - 0.5) * 10 ^ (g % 600 - 300) end"},
    {"numeric", "round((random() - 0.5)::numeric * 10::numeric ^ (g % 23 - 8), g % 13)"},
    {"date", "date '0001-01-01' + (random() * 3652058)::int"},
    {"timestamp", "timestamp '0001-01-01' + random() * interval '3652058 days'"},
    {"timestamptz",
     "date_trunc((array['second', 'milliseconds', 'microseconds'])[g % 3 + 1], "
     "timestamptz '1890-01-01' + random() * interval '90000 days')"},
    {"uuid", "md5(g::text)"},
    {"bytea", "decode(repeat(md5(g::text), g % 3), 'hex')"},
    {"text", "repeat(E'\\t\\\\N\\né', g % 3)"},
    {"varchar(9)", "g"},
    {"char(9)", "g"},
    {"json", "format('[ %s ]', g)"},
    {"jsonb", "jsonb_build_object('k', g)"},
};

bool has_binary_form(int64_t type_oid, const std::string& text) {
  std::string room(text.size() + pg::kMostBinaryGrowth, '\0');
  const char* end = pg::binary_form_of(type_oid)(text, room.data());
  if (end != nullptr && end > room.data() + room.size()) FAIL(text << " took more room than a value may");
  return end != nullptr;
}

void require_rows(Rig& rig, const std::vector<Cells>& rows) {
  const std::vector<Cells> stored = rig.rows();
  REQUIRE(stored.size() == rows.size());
  const auto [ours, theirs] = std::mismatch(stored.begin(), stored.end(), rows.begin());
  if (ours != stored.end()) REQUIRE(*ours == *theirs);
}

TEST_CASE("rows that go in binary arrive as the source has them", "[binary]") {
  Rig rig(Kind::Postgres);
  std::string columns = "id int primary key";
  std::string values = "g";
  for (size_t i = 0; i < kSamples.size(); ++i) {
    columns += fmt::format(", c{} {}", i, kSamples[i].type);
    values += fmt::format(", case when (g + {}) % 40 > 0 then ({})::{} end", i, kSamples[i].value, kSamples[i].type);
  }
  rig.create("create table t (" + columns + ")");
  // The rare forms come late, so that the rest goes as text.
  const std::vector<Cells> rows = rig.source_query(fmt::format(
      "select setseed(0.3); insert into t select {} from generate_series(1, 5000) g; "
      "update t set c6 = 'NaN', c7 = '0044-03-15 BC', c8 = 'infinity', c9 = '12345-01-01' where id = 990; table t",
      values));

  size_t without_binary_form = 0;
  for (size_t i = 0; i < kSamples.size(); ++i) {
    const std::string oid = rig.source_query(fmt::format("select '{}'::regtype::oid", kSamples[i].type))[0][0];
    for (const Cells& row : rows) {
      if (row[i + 1] != kNull && !has_binary_form(std::stoll(oid), row[i + 1])) ++without_binary_form;
    }
  }
  REQUIRE(without_binary_form == 4);

  rig.transaction([&](DatabaseTarget& target) { target.begin_load(rig.view()); });
  rig.load_rows(rows);
  rig.transaction([&](DatabaseTarget& target) {
    target.end_rows(rig.view());
    target.finish_load(rig.view());
  });
  require_rows(rig, rows);

  // In arrays, each row takes the values of the next.
  std::vector<Cells> updated = rows;
  Script updates;
  for (size_t i = 0; i < rows.size(); ++i) {
    updated[i] = rows[(i + 1) % rows.size()];
    updated[i][0] = rows[i][0];
    updates.update(updated[i]);
  }
  REQUIRE(rig.apply(updates).total() == 0);
  require_rows(rig, updated);
}

TEST_CASE("text that a type would not print is left to the server", "[binary]") {
  const auto [oid, text] = GENERATE(table<int64_t, std::string>({{16, "true"},
                                                                 {17, "abcd"},
                                                                 {17, "\\x-1"},
                                                                 {21, "32768"},
                                                                 {23, "1.5"},
                                                                 {23, ""},
                                                                 {700, "1e39"},
                                                                 {1082, "2023-02-29"},
                                                                 {1082, "0000-01-01"},
                                                                 {1082, "2023-2-011"},
                                                                 {1114, "2024-01-01T10:00:00"},
                                                                 {1114, "2024-01-01 10:-1:00"},
                                                                 {1114, "2024-01-01 10:00:00 BC"},
                                                                 {1114, "2024-01-01 24:00:00"},
                                                                 {1114, "2024-01-01 10:00:00+00"},
                                                                 {1114, "2024-01-01 10:00:00.1234567"},
                                                                 {1184, "2024-01-01 10:00:00"},
                                                                 {1184, "2024-01-01 10:00:00+01"},
                                                                 {1700, "1e5"},
                                                                 {1700, "1.2.3"},
                                                                 {2950, "a0eebc999c0b4ef8bb6d6bb9bd380a11"}}));
  CAPTURE(text);
  REQUIRE_FALSE(has_binary_form(oid, text));
}

}  // namespace
}  // namespace fanlog::test
