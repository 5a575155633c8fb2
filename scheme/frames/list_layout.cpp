// Format 1. The signed header lists every section with its hash and its audience, and a mark for each says whether it
// is here. A relay can drop a section but not its entry, so every sink pays for the entries of all its siblings.
#include "scheme/frames/layout.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

class ListLayout final : public FrameLayout {
 public:
  explicit ListLayout(std::string frame) : FrameLayout(std::move(frame)) {
    ByteReader reader(bytes);
    const FrameFormat format = reader.byte();
    const std::string_view encoded = reader.sized();
    header = decode_header(encoded, format);
    hash = hash_of(encoded);
    is_blank = header.sections.empty();
    signature_at = bytes.size() - reader.rest().size();
    reader.take(sizeof(Signature));
    const std::string_view marks = reader.take(header.sections.size());
    for (size_t i = 0; i < marks.size(); ++i) {
      const SectionInfo& section = header.sections[i];
      if (section.audience >= header.audiences.size() || section.raw_size > kMaxFrameBytes) {
        throw Error("frame {} has a malformed section", header.number);
      }
      stored.push_back(marks[i] == 0 ? std::nullopt : std::optional(reader.take(section.stored_size)));
    }
    if (!reader.done()) throw Error("frame {} has bytes after its last section", header.number);
  }

  bool sections_are_intact() const override {
    for (size_t i = 0; i < stored.size(); ++i) {
      if (stored[i] && hash_of(*stored[i]) != header.sections[i].hash) return false;
    }
    return true;
  }

  bool covers(const Audience& sinks) const override {
    for (size_t i = 0; i < stored.size(); ++i) {
      if (!stored[i] && header.is_for(header.sections[i], sinks)) return false;
    }
    return true;
  }

  std::optional<std::string> only_for(const Audience& sinks, Proof /*proof*/) const override {
    std::string marks;
    bool drops = false;
    for (size_t i = 0; i < stored.size(); ++i) {
      const bool keep = stored[i] && header.is_for(header.sections[i], sinks);
      marks += keep ? '\1' : '\0';
      drops |= keep != stored[i].has_value();
    }
    if (!drops) return std::nullopt;
    std::string kept = bytes.substr(0, signature_at + sizeof(Signature)) + marks;
    for (size_t i = 0; i < stored.size(); ++i) {
      if (marks[i] != 0) kept.append(*stored[i]);
    }
    return kept;
  }
};

}  // namespace

std::string write_list_layout(const FrameHeader& header, std::string_view sections) {
  constexpr FrameFormat kFormat = 1;
  std::string bytes(1, kFormat);
  put_sized(bytes, encode_header(header, kFormat));
  bytes.append(sizeof(Signature), '\0');
  bytes.append(header.sections.size(), '\1');
  bytes.append(sections);
  return bytes;
}

std::unique_ptr<FrameLayout> read_list_layout(std::string bytes) {
  return std::make_unique<ListLayout>(std::move(bytes));
}

}  // namespace fanlog
