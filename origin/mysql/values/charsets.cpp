#include "origin/mysql/values/charsets.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "origin/mysql/values/format.h"
#include "origin/mysql/values/packed_reader.h"

namespace fanlog::mysql_source {
namespace {

[[noreturn]] void throw_no_character(std::string_view charset) {
  throw UnreadableValue("a value has bytes that are no character of {} with a place in Unicode", charset);
}

class VerbatimCharset final : public Charset {
 public:
  bool is_verbatim(std::string_view /*text*/) const override { return true; }
  void append_utf8(std::string& out, std::string_view text) override { out += text; }
};

// ucs2, utf16, utf16le and utf32. Like the servers, it gives a lone surrogate the three bytes of its number.
class WideCharset final : public Charset {
 public:
  explicit WideCharset(std::string name)
      : name_(std::move(name)),
        width_(name_ == "utf32" ? 4 : 2),
        is_little_endian_(name_ == "utf16le"),
        has_pairs_(name_.starts_with("utf16")) {}

  bool is_verbatim(std::string_view text) const override { return text.empty(); }

  void append_utf8(std::string& out, std::string_view text) override {
    if (text.size() % width_ != 0) throw_no_character(name_);
    for (ByteReader reader(text); !reader.done();) {
      uint32_t code = take_unit(reader);
      if (has_pairs_ && (code & 0xfc00U) == 0xd800) {
        const uint32_t low = reader.done() ? 0 : take_unit(reader);
        if ((low & 0xfc00U) != 0xdc00) throw_no_character(name_);
        code = 0x10000 + ((code & 0x3ffU) << 10U) + (low & 0x3ffU);
      }
      if (code > 0x10ffff) throw_no_character(name_);
      append_character(out, code);
    }
  }

 private:
  uint32_t take_unit(ByteReader& reader) const {
    const std::string_view unit = reader.take(width_);
    return static_cast<uint32_t>(is_little_endian_ ? little_endian(unit) : big_endian(unit));
  }

  static void append_character(std::string& out, uint32_t code) {
    constexpr std::array<uint32_t, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
    unsigned more = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
    out += static_cast<char>(kLeads[more] | (code >> (6 * more)));
    while (more-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3fU));
  }

  const std::string name_;
  const size_t width_;
  const bool is_little_endian_;
  const bool has_pairs_;
};

// A page has the characters that differ only in their last byte.
class PagedCharset final : public Charset {
 public:
  PagedCharset(std::string name, Charsets::Ask ask)
      : name_(std::move(name)), family_(family_of(name_)), ask_(std::move(ask)), single_bytes_(fetch_page({})) {
    for (uint32_t code = 0; code < 0x80; ++code) keeps_ascii_ = keeps_ascii_ && single_bytes_[code] == code;
  }

  bool is_verbatim(std::string_view text) const override {
    uint8_t bits = 0;
    for (const char byte : text) bits |= static_cast<uint8_t>(byte);
    return keeps_ascii_ && bits < 0x80;
  }

  void append_utf8(std::string& out, std::string_view text) override {
    while (!text.empty()) {
      const size_t size = size_of_first(text);
      if (size > text.size()) throw_no_character(name_);
      const Page& page = size == 1 ? single_bytes_ : page_of(text.substr(0, size - 1));
      uint32_t utf8 = page[static_cast<uint8_t>(text[size - 1])];
      if (utf8 == kNoCharacter) throw_no_character(name_);
      do {
        out += static_cast<char>(utf8);
        utf8 >>= 8U;
      } while (utf8 != 0);
      text.remove_prefix(size);
    }
  }

 private:
  // How a character's first bytes tell its length.
  enum class Family : uint8_t { SingleByte, DoubleByte, ShiftJis, EucJp, Gb18030 };
  // Each entry has a character's bytes in UTF-8, with the first of them lowest.
  using Page = std::array<uint32_t, 256>;
  static constexpr uint32_t kNoCharacter = UINT32_MAX;
  // Only gb18030 has more.
  static constexpr size_t kMostPages = 4096;

  static Family family_of(std::string_view name) {
    if (name == "big5" || name == "gbk" || name == "gb2312" || name == "euckr") return Family::DoubleByte;
    if (name == "sjis" || name == "cp932") return Family::ShiftJis;
    if (name == "ujis" || name == "eucjpms") return Family::EucJp;
    return name == "gb18030" ? Family::Gb18030 : Family::SingleByte;
  }

  size_t size_of_first(std::string_view text) const {
    const auto lead = static_cast<uint8_t>(text[0]);
    if (lead < 0x80 || family_ == Family::SingleByte) return 1;
    if (family_ == Family::ShiftJis && lead >= 0xa0 && lead < 0xe0) return 1;
    if (family_ == Family::EucJp && lead == 0x8f) return 3;
    return family_ == Family::Gb18030 && text.size() > 1 && text[1] >= '0' && text[1] <= '9' ? 4 : 2;
  }

  const Page& page_of(std::string_view prefix) {
    const uint64_t key = big_endian(prefix);
    if (const auto found = pages_.find(key); found != pages_.end()) return found->second;
    if (pages_.size() == kMostPages) pages_.clear();
    return pages_.emplace(key, fetch_page(prefix)).first->second;
  }

  // For bytes that are no character, the servers give NULL or put a question mark first.
  Page fetch_page(std::string_view prefix) const {
    std::string query = "select concat_ws(','";
    for (unsigned last = 0; last < Page().size(); ++last) {
      query += fmt::format(", ifnull(hex(convert(convert(x'{}{:02x}' using {}) using utf8mb4)), '')", to_hex(prefix),
                           last, name_);
    }
    const std::string answer = ask_(query + ")");
    std::string_view rest = answer;
    Page page;
    for (size_t last = 0; last < page.size(); ++last) {
      const std::string utf8 = from_hex(rest.substr(0, rest.find(',')));
      rest.remove_prefix(std::min(rest.size(), 2 * utf8.size() + 1));
      const bool is_missing = utf8.empty() || utf8.size() > 4 || (utf8[0] == '?' && (!prefix.empty() || last != '?'));
      page[last] = is_missing ? kNoCharacter : static_cast<uint32_t>(little_endian(utf8));
    }
    return page;
  }

  const std::string name_;
  const Family family_;
  const Charsets::Ask ask_;
  const Page single_bytes_;
  bool keeps_ascii_ = true;
  std::unordered_map<uint64_t, Page> pages_;
};

std::unique_ptr<Charset> make_charset(const std::string& name, const Charsets::Ask& ask) {
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos) {
    throw Error("the source has no character set named \"{}\"", name);
  }
  if (name.starts_with("utf8") || name == "binary") return std::make_unique<VerbatimCharset>();
  if (name.starts_with("utf") || name == "ucs2") return std::make_unique<WideCharset>(name);
  return std::make_unique<PagedCharset>(name, ask);
}

}  // namespace

Charset& Charsets::named(const std::string& name) {
  std::unique_ptr<Charset>& charset = by_name_[name];
  if (!charset) charset = make_charset(name, ask_);
  return *charset;
}

// Since 10.10, MariaDB has collations that serve several character sets, with an id for each.
Charset& Charsets::of_collation(uint32_t collation) {
  Charset*& charset = by_collation_[collation];
  if (charset == nullptr) {
    charset = &named(ask_(
        fmt::format("select max(character_set_name) from (select character_set_name from information_schema.collations "
                    "where id = {0} /*M!101000 union all select character_set_name from "
                    "information_schema.collation_character_set_applicability where id = {0} */) found",
                    collation)));
  }
  return *charset;
}

}  // namespace fanlog::mysql_source
