#include "scheme/frames/frame.h"

#include <algorithm>
#include <map>

#include "scheme/frames/layout.h"
#include "scheme/frames/seal.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

// Keeps a frame's signature from standing for anything else that the same key signs.
std::string signed_text(FrameFormat format, const Hash& hash) {
  return ("fanlog frame " + std::to_string(format) + ':').append(view(hash));
}

// Lists the drafts in the header, and returns their stored bytes in a row.
std::string pack_sections(const std::vector<SectionDraft>& sections, FrameHeader& header) {
  std::string body;
  std::map<Audience, uint32_t> audiences;
  header.audiences.clear();
  header.sections.clear();
  header.wrapped_keys.clear();
  for (const SectionDraft& draft : sections) {
    FANLOG_ASSERT(draft.bytes.size() <= kMaxFrameBytes);
    const auto [audience, is_new] = audiences.try_emplace(draft.audience, header.audiences.size());
    if (is_new) header.audiences.push_back(draft.audience);
    const size_t start = body.size();
    const Compression compression = append_compressed(draft.bytes, draft.compression, body);
    if (draft.key) {
      body.replace(start, std::string::npos, encrypt_section(std::string_view(body).substr(start), draft.key->secret));
      header.wrapped_keys.resize(header.audiences.size());
      if (is_new) header.wrapped_keys.back() = draft.key->wrapped;
    }
    header.sections.push_back({.kind = draft.kind,
                               .table = draft.table,
                               .audience = audience->second,
                               .compression = compression,
                               .raw_size = static_cast<uint32_t>(draft.bytes.size()),
                               .stored_size = static_cast<uint32_t>(body.size() - start),
                               .hash = hash_of(std::string_view(body).substr(start))});
  }
  return body;
}

std::unique_ptr<FrameLayout> read_layout(std::string bytes) {
  if (bytes.size() > kMaxFrameBytes) throw Error("a frame of {} bytes is over the limit", bytes.size());
  const FrameFormat format = ByteReader(bytes).byte();
  require_readable(format);
  return format == 1 ? read_list_layout(std::move(bytes)) : read_tree_layout(std::move(bytes));
}

}  // namespace

bool intersects(const Audience& some, const Audience& others) {
  const Audience& few = some.size() < others.size() ? some : others;
  const Audience& many = &few == &some ? others : some;
  return std::any_of(few.begin(), few.end(),
                     [&](SinkId id) { return std::binary_search(many.begin(), many.end(), id); });
}

bool FrameHeader::is_for(const SectionInfo& section, const Audience& sinks) const {
  const Audience& audience = audiences[section.audience];
  return audience.empty() || intersects(audience, sinks);
}

Frame Frame::sign(FrameHeader header, const std::vector<SectionDraft>& sections, const SecretKey& key,
                  FrameFormat format) {
  const std::string body = pack_sections(sections, header);
  header.total_bytes += body.size();
  // Only the reader computes a frame's hash, so the two sides cannot disagree about it.
  std::unique_ptr<FrameLayout> layout =
      read_layout(format == 1 ? write_list_layout(header, body) : write_tree_layout(header, body));
  const Signature signature = key.sign(signed_text(format, layout->hash));
  std::copy(signature.begin(), signature.end(), &layout->bytes[layout->signature_at]);
  return Frame(std::move(layout));
}

Frame Frame::parse(std::string bytes) { return Frame(read_layout(std::move(bytes))); }

bool Frame::verify(const PublicKey& key) const {
  return key.verifies(signed_text(format(), hash()), bytes().substr(layout_->signature_at, sizeof(Signature))) &&
         layout_->sections_are_intact();
}

const FrameHeader& Frame::header() const { return layout_->header; }
FrameFormat Frame::format() const { return static_cast<FrameFormat>(layout_->bytes[0]); }
FrameNumber Frame::format_1_from() const {
  return format() > kOldestFrameFormat ? header().number + 1 : header().format_1_from;
}
const Hash& Frame::hash() const { return layout_->hash; }
std::string_view Frame::bytes() const { return layout_->bytes; }
bool Frame::is_blank() const { return layout_->is_blank; }
bool Frame::has_section(size_t index) const { return layout_->stored[index].has_value(); }
bool Frame::covers(const Audience& sinks) const { return layout_->covers(sinks); }

Frame Frame::only_for(const Audience& sinks, Proof proof) const {
  std::optional<std::string> narrowed = layout_->only_for(sinks, proof);
  return narrowed ? parse(std::move(*narrowed)) : *this;
}

std::string Frame::open_section(size_t index, Recipient* recipient) const {
  FANLOG_ASSERT(has_section(index));
  const SectionInfo& section = header().sections[index];
  if (section.kind > SectionKind::BinaryRows) {
    throw Error(Remedy("Upgrade it"), "frame {} has a section of kind {}, which this program does not know",
                header().number, static_cast<unsigned>(section.kind));
  }
  std::string_view stored = *layout_->stored[index];
  std::string decrypted;
  if (section.audience < header().wrapped_keys.size() && !header().wrapped_keys[section.audience].empty()) {
    if (recipient == nullptr) throw Error("frame {} is sealed, and only its sinks can read it", header().number);
    stored = decrypted = recipient->decrypt(header(), section, stored);
  }
  if (section.compression > Compression::Zstd) {
    throw Error(Remedy("Upgrade it"), "frame {} is compressed in a way that this program does not know",
                header().number);
  }
  std::optional<std::string> raw = decompress(stored, section.compression, section.raw_size);
  if (!raw) throw Error("frame {} has a section that does not unpack", header().number);
  return std::move(*raw);
}

}  // namespace fanlog
