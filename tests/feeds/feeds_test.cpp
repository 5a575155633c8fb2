#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <ctime>
#include <nlohmann/json.hpp>

#include "sink/feed/envelope/json_encoder.h"
#include "sink/feed/jsonl/jsonl_target.h"
#include "tests/simulation/fakes/memory_disk.h"

namespace fanlog::test {
namespace {

std::string as_json(const std::string& type, const std::string& text) {
  // The details of an array of the type tell its kind.
  const ValueKind kind = type.ends_with("[]") ? ValueKind::Other : details_of_postgres_type(type + "[]", {}).element;
  const Column column{.kind = kind, .details = details_of_postgres_type(type, kind)};
  std::string out;
  envelope::JsonValues().put(out, envelope::type_of(column), Cell::value(text));
  return out;
}

TEST_CASE("values keep their meaning in JSON") {
  const std::string stamp = "timestamp without time zone";
  const std::string instant = "timestamp with time zone";
  const std::vector<std::array<std::string, 3>> cases = {
      {"bigint", "-9223372036854775808", "-9223372036854775808"},
      {"bigint", "007", R"("007")"},
      {"double precision", "-0", "-0.0"},
      {"double precision", "1e+300", "1e+300"},
      {"real", "-Infinity", R"("-Infinity")"},
      {"numeric(8,3)", "1.100", R"("1.100")"},
      {"bytea", R"(\x00ff10)", R"("AP8Q")"},
      {"bytea", R"(\x)", R"("")"},
      {"date", "4714-11-24 BC", "-2440588"},
      {"date", "5874897-12-31", "2145042905"},
      {"date", "0000-00-00", R"("0000-00-00")"},
      {"time without time zone", "-838:59:59", R"("-838:59:59")"},
      {"date", "-infinity", "-2147483648"},
      {"time without time zone", "24:00:00", "86400000000"},
      {"time(3) without time zone", "00:00:01.5", "1500"},
      {"time(3) without time zone", "00:00:01.5005", R"("00:00:01.5005")"},
      {stamp, "1969-12-31 23:59:59.999999", "-1"},
      {stamp, "infinity", "9223372036825200000"},
      {stamp, "294247-01-10 00:00:00", "9223372022400000000"},
      {stamp, "294276-12-31 23:59:59", R"("294276-12-31 23:59:59")"},
      {instant, "0001-02-03 04:05:06.7+00 BC", R"("0000-02-03T04:05:06.700000Z")"},
      {instant, "0753-04-21 00:00:00+00 BC", R"("-0752-04-21T00:00:00.000000Z")"},
      {"timestamp(0) with time zone", "31000-06-01 00:00:00+00", R"("+31000-06-01T00:00:00Z")"},
      {"text[]", R"({NULL,"NULL","","a,\"}\\"})", R"([null,"NULL","","a,\"}\\"])"},
      {"date[]", "{1970-01-03,infinity}", "[2,2147483647]"},
      {"integer[]", "{{1},{2}}", R"("{{1},{2}}")"},
      {"integer[]", "[0:0]={1}", R"("[0:0]={1}")"},
      {"text", "\x1b[2J\x7f\u009b\u00a3", "\"\\u001b[2J\\u007f\\u009b\u00a3\""},
  };
  for (const auto& [type, text, json] : cases) CHECK(as_json(type, text) == json);
}

TEST_CASE("random timestamps and texts read back") {
  std::mt19937_64 random(1);
  const std::vector<std::string> letters = {"\"", "\\",   "\n",     {'\0'},   "\x1f", " ",
                                            "~",  "\x7f", "\u0080", "\u00a0", "€"};
  for (int i = 0; i < 3000; ++i) {
    const auto seconds = static_cast<time_t>(random() % 900'000'000'000) - 62'000'000'000;
    tm parts{};
    gmtime_r(&seconds, &parts);
    const std::string stamp = fmt::format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1,
                                          parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    REQUIRE(as_json("timestamp(0) without time zone", stamp) == std::to_string(seconds * 1000));
    std::string text;
    for (uint64_t left = random() % 5; left > 0; --left)
      text += std::string(random() % 20, 'a') + letters[random() % letters.size()];
    const bool reads_back = nlohmann::json::parse(envelope::json_string(text)).get<std::string>() == text;
    REQUIRE(reads_back);
  }
}

// Keeps the last message that it was given.
struct LastMessage : envelope::Channel {
  explicit LastMessage(const envelope::Layout& layout) : encoder("hq", layout) {}

  void put(const envelope::Message& message) override { encoder.put_value(text = "", message); }

  envelope::JsonEncoder encoder;
  std::string text;
};

// The `source` of a message that is made from a stored layout, as after a restart.
nlohmann::json source_of_change(SourceKind kind, const std::string& source_position) {
  const envelope::Layout layout =
      envelope::decode_layout(envelope::encode_layout({.id = 1, .name = {"shop", "item"}, .source = kind}));
  LastMessage channel(layout);
  envelope::Composer().put_change(channel, layout, {1, 2, 0}, {.transaction = 7, .source_position = {source_position}},
                                  {Operation::Truncate, {}, {}});
  return nlohmann::json::parse(channel.text).at("source");
}

TEST_CASE("only a PostgreSQL source's position is read as an LSN") {
  const nlohmann::json postgres = source_of_change(SourceKind::Postgres, std::string("\0\0\0\0\0\0\1\2", 8));
  CHECK(postgres.at("connector").get<std::string>() == "postgresql");
  CHECK(postgres.at("lsn").get<int64_t>() == 258);

  const nlohmann::json other = source_of_change(SourceKind{99}, "abc");
  CHECK(other.at("connector").get<std::string>() == "fanlog");
  CHECK(other.at("lsn").is_null());
  CHECK(other.at("txId").get<int64_t>() == 7);
}

// Commit N writes N % 4 long lines, and notes N.
class LinesRig {
 public:
  MemoryDisk disk;
  int confirmed = 0;

  // Returns the last commit that the folder knows.
  int open_and_write(int commits) {
    const auto outlet = open_jsonl_outlet({"jsonl:/out", "sink"}, {"hq", 20'000, &disk});
    const envelope::Records records = outlet->take_records();
    int last = records.contains("last") ? std::stoi(records.at("last")) : 0;
    REQUIRE(last >= confirmed);
    const bool has_exactly_those_lines = visible() == lines_until(last);
    REQUIRE(has_exactly_those_lines);
    for (; commits > 0; --commits) {
      outlet->begin();
      ++last;
      for (int i = 0; i < last % 4; ++i) outlet->put_scheme_change(0, line_of(last));
      outlet->commit({{"last", std::to_string(last)}});
      confirmed = last;
    }
    return last;
  }

  std::string visible() {
    std::set<std::string> names;
    for (const FileSystem::Path& file : disk.files()) {
      if (file.extension() == ".jsonl") names.insert(file);
    }
    std::string all;
    for (const std::string& name : names) all += disk.contents(name).now;
    return all;
  }

 private:
  static std::string line_of(int commit) { return std::to_string(commit) + std::string(3000, '.'); }

  static std::string lines_until(int last) {
    std::string all;
    for (int commit = 1; commit <= last; ++commit) {
      for (int i = 0; i < commit % 4; ++i) all += line_of(commit) + '\n';
    }
    return all;
  }
};

TEST_CASE("lines are written exactly once across crashes and power cuts, and never taken back") {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    INFO("seed " << seed);
    std::mt19937 random(seed);
    LinesRig rig;
    std::string seen;
    for (int crashes = 0; crashes < 6; ++crashes) {
      rig.disk.changes_until_crash = 1 + random() % 50;
      REQUIRE_THROWS_AS(rig.open_and_write(1000), Crash);
      if (std::string now = rig.visible(); now.size() > seen.size() && now.find('\0') == std::string::npos) seen = now;
      if (random() % 2 == 0) rig.disk.lose_power(random);
    }
    rig.disk.changes_until_crash = UINT64_MAX;
    rig.open_and_write(0);
    REQUIRE(rig.visible().starts_with(seen));
  }
}

TEST_CASE("a folder of lines that does not fit the sink's records is refused") {
  LinesRig rig;
  rig.open_and_write(2);
  rig.open_and_write(0);
  CHECK_THROWS_WITH(open_jsonl_outlet({"jsonl:/out", "other"}, {"hq", 20'000, &rig.disk}),
                    Catch::Contains("belongs to the sink sink"));
  rig.disk.open("/out/0000000001.jsonl")->truncate(5);
  CHECK_THROWS_WITH(rig.open_and_write(0), Catch::Contains("has 5 bytes"));
  rig.disk.remove("/out/.fanlog");
  CHECK_THROWS_WITH(rig.open_and_write(0), Catch::Contains("no record of"));
}

}  // namespace
}  // namespace fanlog::test
