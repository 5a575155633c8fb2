#include <catch2/catch.hpp>
#include <chrono>
#include <random>
#include <set>

#include "scheme/frames/seal.h"
#include "scheme/frames/section.h"
#include "support/error.h"

namespace fanlog {
namespace {

const SecretKey& origin_key() {
  static const SecretKey key = SecretKey::generate();
  return key;
}

Frame sign_frame(const std::vector<SectionDraft>& sections, FrameFormat format = kNewestFrameFormat,
                 const Audience& addressees = {}) {
  return Frame::sign({.epoch = 7, .number = 3, .source_position = "here", .addressees = addressees}, sections,
                     origin_key(), format);
}

Frame three_sections(FrameFormat format) {
  return sign_frame({{SectionKind::Rows, 10, {1, 2}, std::string(1000, 'a')},
                     {SectionKind::Rows, 11, {3}, "only for three"},
                     {SectionKind::Control, 0, {}, "for all"}},
                    format);
}

std::string shop_name(size_t number) { return "shop" + std::to_string(number); }

Audience shops(size_t count) {
  std::set<SinkId> ids;
  for (size_t i = 0; i < count; ++i) ids.insert(sink_id(shop_name(i)));
  return {ids.begin(), ids.end()};
}

// Each shop has a row of its own, and all share another.
std::vector<SectionDraft> fleet_sections(size_t count) {
  std::vector<SectionDraft> sections{{.table = 1, .audience = shops(count), .bytes = std::string(40, 's')}};
  for (const SinkId shop : shops(count)) {
    sections.push_back({.table = 2, .audience = {shop}, .bytes = fmt::format("{:40}", shop.value())});
  }
  return sections;
}

std::vector<std::string> contents_for(const Frame& frame, SinkId sink) {
  std::vector<std::string> contents;
  for (size_t i = 0; i < frame.header().sections.size(); ++i) {
    if (frame.has_section(i) && frame.header().is_for(frame.header().sections[i], {sink})) {
      contents.push_back(frame.open_section(i));
    }
  }
  return contents;
}

bool is_accepted(const std::string& bytes) {
  try {
    return Frame::parse(bytes).verify(origin_key().public_key());
  } catch (const Error&) {
    return false;
  }
}

TEST_CASE("a frame without some sections still verifies") {
  const FrameFormat format = GENERATE(1, 2);
  const Frame whole = three_sections(format);
  const Frame part = Frame::parse(std::string(whole.only_for({2}).bytes()));
  CHECK(part.format() == format);
  CHECK(part.verify(origin_key().public_key()));
  CHECK(part.hash() == whole.hash());
  CHECK(contents_for(part, 2) == std::vector<std::string>{std::string(1000, 'a'), "for all"});
  CHECK(part.bytes().find("only for three") == std::string_view::npos);
  CHECK(part.covers({1, 2}));
  CHECK_FALSE(part.covers({2, 3}));
  CHECK_FALSE(whole.verify(SecretKey::generate().public_key()));
}

TEST_CASE("no changed or missing byte of a frame goes unnoticed") {
  const Frame fleet = sign_frame(fleet_sections(7), 2, shops(5));
  const Audience shop{sink_id("shop3")};
  for (const Frame& frame :
       {three_sections(1), three_sections(2), fleet.only_for(shop), fleet.only_for(shop, Proof::Full)}) {
    const std::string bytes(frame.bytes());
    REQUIRE(is_accepted(bytes));
    for (size_t i = 0; i < bytes.size(); ++i) {
      CAPTURE(i, bytes.size());
      std::string damaged = bytes;
      damaged[i] = static_cast<char>(damaged[i] ^ 1);
      CHECK_FALSE(is_accepted(damaged));
      CHECK_FALSE(is_accepted(bytes.substr(0, i)));
    }
  }
}

TEST_CASE("a section that the origin did not write cannot be added to a frame") {
  const Frame blank = sign_frame({});
  const Frame other = sign_frame({{.audience = {1}, .bytes = "foreign"}});
  // Both have one byte for the number of groups after the signature, and the other then has its group.
  std::string forged(blank.bytes());
  const std::string_view entry = other.bytes().substr(other.bytes().find(view(hash_of("foreign"))) - 7, 39);
  REQUIRE(entry.front() == 38);
  forged.back() = 1;
  CHECK_THROWS_WITH(Frame::parse(forged.append(entry).append("foreign")), Catch::Contains("malformed list"));
}

// Format 1 lists everything in its header, which makes it a simple model of format 2.
TEST_CASE("a narrowed frame gives a sink all its sections in order, or says that it does not cover it") {
  std::mt19937 random(GENERATE(range(1U, 61U)));
  Audience sinks = shops(1 + random() % 60);
  sinks.insert(sinks.begin(), SinkId(0));
  sinks.emplace_back(UINT32_MAX);
  const auto some_of = [&](const Audience& all) {
    const unsigned percent = std::array{3U, 30U, 100U}[random() % 3];
    Audience some;
    std::copy_if(all.begin(), all.end(), std::back_inserter(some), [&](SinkId) { return random() % 100 < percent; });
    return some;
  };
  std::vector<SectionDraft> sections(random() % 8);
  for (size_t i = 0; i < sections.size(); ++i) {
    sections[i] = {.audience = random() % 3 == 0 && i > 0 ? sections[0].audience : some_of(sinks),
                   .bytes = "section " + std::to_string(i)};
  }
  const Audience addressees = some_of(sinks);
  const Audience beneath_relay = some_of(sinks);
  const Frame model = sign_frame(sections, 1, addressees);
  const Frame whole = sign_frame(sections, 2, addressees);
  const Frame at_relay = whole.only_for(beneath_relay, Proof::Full);
  REQUIRE(is_accepted(std::string(at_relay.bytes())));
  CHECK(at_relay.header().addressees == addressees);

  for (const SinkId sink : sinks) {
    const Frame at_sink = at_relay.only_for({sink});
    REQUIRE(at_sink.hash() == whole.hash());
    REQUIRE(at_relay.covers({sink}) == model.only_for(beneath_relay).covers({sink}));
    REQUIRE(at_sink.covers({sink}) == at_relay.covers({sink}));
    if (!at_sink.covers({sink})) continue;
    REQUIRE(at_sink.bytes() == whole.only_for({sink}).bytes());
    REQUIRE(at_sink.header().sections.size() == contents_for(model, sink).size());
    REQUIRE(intersects(at_sink.header().addressees, {sink}) == intersects(addressees, {sink}));
    for (const SinkId reader : sinks) {
      if (at_sink.covers({reader})) REQUIRE(contents_for(at_sink, reader) == contents_for(model, reader));
    }
  }
}

TEST_CASE("a sink's bytes hardly depend on its siblings") {
  const Audience shop{sink_id("shop0")};
  const auto bytes_among = [&](size_t count, FrameFormat format) {
    return sign_frame(fleet_sections(count), format, shops(count)).only_for(shop).bytes().size();
  };
  CHECK(bytes_among(300, 1) > 20 * bytes_among(3, 1));
  CHECK(bytes_among(1000, 2) < 2 * bytes_among(3, 2));

  // A sink with no section gets only the proof of that, which does not pass for a marker.
  const Frame nothing = sign_frame(fleet_sections(1000)).only_for({sink_id("elsewhere")});
  CHECK(nothing.covers({sink_id("elsewhere")}));
  CHECK(nothing.header().sections.empty());
  CHECK(nothing.bytes().size() < bytes_among(1000, 2));
  CHECK_FALSE(nothing.is_blank());
  CHECK(sign_frame({}).is_blank());
}

TEST_CASE("a frame for a few sinks with the same rules is passed on without a copy") {
  const Frame frame = sign_frame({{.audience = shops(50), .bytes = "rows"}});
  CHECK(frame.only_for({sink_id("shop7")}).bytes().data() == frame.bytes().data());
}

TEST_CASE("a sink opens its sealed sections, and carries no sibling's key") {
  const FrameFormat format = GENERATE(1, 2);
  const SecretKey own = SecretKey::generate();
  const Audience all = shops(100);
  std::vector<std::optional<PublicKey>> keys;
  for (const SinkId sink : all) keys.emplace_back((sink == sink_id("shop5") ? own : origin_key()).public_key());
  const auto key = std::make_shared<const RouteKey>(RouteKey::generate(keys));
  const Frame frame =
      sign_frame({{.audience = all, .bytes = "secret", .key = key}}, format).only_for({sink_id("shop5")});

  REQUIRE(is_accepted(std::string(frame.bytes())));
  Recipient recipient("shop5", [&] { return own; });
  CHECK(frame.open_section(0, &recipient) == "secret");
  CHECK_THROWS_WITH(frame.open_section(0), Catch::Contains("is sealed"));
  Recipient impostor("shop6", [&] { return own; });
  CHECK_THROWS_WITH(frame.open_section(0, &impostor), Catch::Contains("another key"));
  if (format == 2) CHECK(frame.header().wrapped_keys.at(0).size() == key->wrapped.size() / all.size());
}

TEST_CASE("sections of later kinds are passed on, and either hidden or refused by name") {
  const Frame frame = sign_frame({{.kind = SectionKind::FirstOptional, .audience = {1}, .bytes = "may be ignored"},
                                  {.kind = static_cast<SectionKind>(127), .audience = {1}, .bytes = "must be read"},
                                  {.audience = {2}, .bytes = "rows"}})
                          .only_for({1});
  std::string bytes(frame.bytes());
  REQUIRE(is_accepted(bytes));
  REQUIRE(frame.header().sections.size() == 1);
  CHECK_THROWS_WITH(SectionDecoder().event(frame, 0), Catch::Contains("kind 127") && Catch::Contains("Upgrade"));
  CHECK_THROWS_WITH(SectionDecoder().rows(frame, 0), Catch::Contains("kind 127"));
  CHECK_FALSE(is_accepted(bytes.replace(bytes.find("ignored"), 7, "changed")));
}

TEST_CASE("a frame of a later format is refused by name") {
  std::string bytes(sign_frame({}).bytes());
  bytes[0] = kNewestFrameFormat + 1;
  CHECK_THROWS_WITH(Frame::parse(bytes), Catch::Contains("has format 3") && Catch::Contains("Upgrade"));
}

// It only prints, and is of use only in an optimised build.
TEST_CASE("what a frame costs in each format", "[.cost]") {
  const auto least_microseconds = [](int repeats, const auto& work) {
    auto least = std::chrono::steady_clock::duration::max();
    for (int round = 0; round < 30; ++round) {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < repeats; ++i) work();
      least = std::min(least, std::chrono::steady_clock::now() - start);
    }
    return std::chrono::duration<double, std::micro>(least).count() / repeats;
  };
  const auto alike = [](size_t sinks, size_t tables) {
    return std::vector<SectionDraft>(tables, {.audience = shops(sinks), .bytes = std::string(100, 'r')});
  };
  const std::vector<std::pair<std::string, std::vector<SectionDraft>>> shapes{
      {"1 sink, 1 table", alike(1, 1)},
      {"3 like sinks, 4 tables", alike(3, 4)},
      {"300 like sinks", alike(300, 4)},
      {"3 filtered sinks", fleet_sections(3)},
      {"300 filtered sinks", fleet_sections(300)},
      {"1,000 filtered sinks", fleet_sections(1000)}};
  const PublicKey key = origin_key().public_key();
  const Audience shop{sink_id("shop0")};
  fmt::print("{:24} format  sign us  check us  narrow us  a sink's bytes\n", "");
  for (const auto& [name, sections] : shapes) {
    for (FrameFormat format = kOldestFrameFormat; format <= kNewestFrameFormat; ++format) {
      const Frame frame = sign_frame(sections, format);
      const int repeats = sections.size() > 100 ? 2 : 50;
      const auto sign = [&, &drafts = sections] { sign_frame(drafts, format); };
      const auto check = [&] { FANLOG_ASSERT(Frame::parse(std::string(frame.bytes())).verify(key)); };
      fmt::print("{:24} {:6} {:8.1f} {:9.1f} {:10.1f} {:15}\n", name, format, least_microseconds(repeats, sign),
                 least_microseconds(repeats, check), least_microseconds(repeats, [&] { frame.only_for(shop); }),
                 frame.only_for(shop).bytes().size());
    }
  }
}

}  // namespace
}  // namespace fanlog
