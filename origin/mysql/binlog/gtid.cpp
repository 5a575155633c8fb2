#include "origin/mysql/binlog/gtid.h"

#include <algorithm>

#include "origin/mysql/values/packed_reader.h"
#include "origin/mysql/values/print.h"
#include "scheme/value.h"
#include "support/text/ascii.h"

namespace fanlog::mysql_source {
namespace {

std::string_view bytes_of(const std::array<char, 16>& uuid) { return {uuid.data(), uuid.size()}; }

// Removes what comes before the next `separator`, and that too.
std::string_view take_part(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return ascii::trim(part);
}

template <typename Number>
Number gtid_number(std::string_view text) {
  const std::optional<Number> number = value::parse_number<Number>(text);
  if (!number) throw Error("a GTID has \"{}\" in place of a number", text);
  return *number;
}

}  // namespace

void Gtid::append_to(std::string& out) const {
  if (is_mariadb) {
    append_number(out, domain);
    out += '-';
    append_number(out, server);
    out += '-';
  } else {
    append_address(out, Form::Uuid, bytes_of(series.uuid));
    out += ':';
    if (!series.tag.empty()) out.append(series.tag).append(1, ':');
  }
  append_number(out, number);
}

std::string Gtid::text() const {
  std::string text;
  append_to(text);
  return text;
}

GtidState GtidState::parse(std::string_view text, bool is_mariadb) {
  GtidState state;
  for (text = ascii::trim(text); !text.empty();) {
    const std::string_view part = take_part(text, ',');
    is_mariadb ? state.parse_domain(part) : state.parse_series(part);
  }
  return state;
}

// UUID:1-5:7:TAG:1-3, in which a tag holds for the ranges after it.
void GtidState::parse_series(std::string_view text) {
  GtidSeries series;
  if (!value::parse_uuid(take_part(text, ':'), series.uuid.data())) throw Error("a GTID does not begin with a UUID");
  while (!text.empty()) {
    std::string_view part = take_part(text, ':');
    if (!part.empty() && !ascii::is_digit(part.front())) {
      series.tag = part;
      continue;
    }
    const auto first = gtid_number<uint64_t>(take_part(part, '-'));
    add(series, {first, part.empty() ? first : std::max(first, gtid_number<uint64_t>(part))});
  }
}

// DOMAIN-SERVER-NUMBER
void GtidState::parse_domain(std::string_view text) {
  const auto domain = gtid_number<uint32_t>(take_part(text, '-'));
  const auto server = gtid_number<uint32_t>(take_part(text, '-'));
  domains_[domain] = {server, gtid_number<uint64_t>(text)};
}

void GtidState::add(const Gtid& gtid) {
  if (gtid.is_mariadb) {
    domains_[gtid.domain] = {gtid.server, gtid.number};
  } else {
    add(gtid.series, {gtid.number, gtid.number});
  }
}

void GtidState::add(const GtidSeries& series, Range range) {
  std::vector<Range>& ranges = ranges_[series];
  const auto from = std::ranges::partition_point(ranges, [&](Range other) { return other.last + 1 < range.first; });
  auto to = from;
  for (; to != ranges.end() && to->first <= range.last + 1; ++to) {
    range = {std::min(range.first, to->first), std::max(range.last, to->last)};
  }
  ranges.insert(ranges.erase(from, to), range);
}

bool GtidState::contains(const Gtid& gtid) const {
  if (gtid.is_mariadb) {
    const auto found = domains_.find(gtid.domain);
    return found != domains_.end() && gtid.number <= found->second.number;
  }
  const auto found = ranges_.find(gtid.series);
  return found != ranges_.end() && std::ranges::any_of(found->second, [&](Range range) {
           return range.first <= gtid.number && gtid.number <= range.last;
         });
}

bool GtidState::contains(const GtidState& other) const {
  for (const auto& [series, theirs] : other.ranges_) {
    const auto own = ranges_.find(series);
    if (own == ranges_.end()) return false;
    for (const Range wanted : theirs) {
      const auto found = std::ranges::lower_bound(own->second, wanted.last, {}, &Range::last);
      if (found == own->second.end() || found->first > wanted.first) return false;
    }
  }
  return true;
}

std::vector<Gtid> GtidState::last_of_domains() const {
  std::vector<Gtid> gtids;
  for (const auto& [domain, last] : domains_) gtids.push_back({true, {}, domain, last.server, last.number});
  return gtids;
}

std::string GtidState::text() const {
  std::string text;
  for (const Gtid& gtid : last_of_domains()) gtid.append_to(text.empty() ? text : text += ',');
  for (const auto& [series, ranges] : ranges_) {
    text.append(text.empty() ? "" : ",").append(value::uuid_text(bytes_of(series.uuid)));
    if (!series.tag.empty()) text += ':' + series.tag;
    for (const Range range : ranges) {
      text +=
          range.first == range.last ? fmt::format(":{}", range.first) : fmt::format(":{}-{}", range.first, range.last);
    }
  }
  return text;
}

void GtidState::put(std::string& out) const {
  put_varint(out, domains_.size());
  for (const auto& [domain, last] : domains_) {
    for (const uint64_t number : {uint64_t{domain}, uint64_t{last.server}, last.number}) put_varint(out, number);
  }
  put_varint(out, ranges_.size());
  for (const auto& [series, ranges] : ranges_) {
    out += bytes_of(series.uuid);
    put_sized(out, series.tag);
    put_varint(out, ranges.size());
    for (const Range range : ranges) {
      put_varint(out, range.first);
      put_varint(out, range.last - range.first);
    }
  }
}

GtidState GtidState::take(ByteReader& reader) {
  GtidState state;
  for (uint64_t left = reader.varint(); left > 0; --left) {
    Last& last = state.domains_[static_cast<uint32_t>(reader.varint())];
    last.server = static_cast<uint32_t>(reader.varint());
    last.number = reader.varint();
  }
  for (uint64_t left = reader.varint(); left > 0; --left) {
    GtidSeries series;
    reader.take(series.uuid.size()).copy(series.uuid.data(), series.uuid.size());
    series.tag = reader.sized();
    for (uint64_t ranges = reader.varint(); ranges > 0; --ranges) {
      const uint64_t first = reader.varint();
      state.add(series, {first, first + reader.varint()});
    }
  }
  return state;
}

// The layout with tags has the byte 1 on both sides of the count. Servers before 8.3 know only the other.
std::string GtidState::for_dump() const {
  const bool has_tags = std::ranges::any_of(ranges_, [](const auto& entry) { return !entry.first.tag.empty(); });
  std::string out;
  put_little(out, has_tags ? (uint64_t{1} << 56U) | (ranges_.size() << 8U) | 1U : ranges_.size(), 8);
  for (const auto& [series, ranges] : ranges_) {
    out += bytes_of(series.uuid);
    if (has_tags) out.append(1, static_cast<char>(2 * series.tag.size())).append(series.tag);
    put_little(out, ranges.size(), 8);
    for (const Range range : ranges) {
      put_little(out, range.first, 8);
      put_little(out, range.last + 1, 8);
    }
  }
  return out;
}

}  // namespace fanlog::mysql_source
