#include "scheme/frames/frame.h"

#include <algorithm>
#include <map>

#include "scheme/capnp_bytes.h"
#include "scheme/frames/frame.capnp.h"
#include "scheme/frames/seal.h"
#include "support/bytes.h"

namespace fanlog {
namespace {

constexpr size_t kAbsent = 0;
constexpr size_t kSignatureBytes = sizeof(Signature);

// Keeps a frame's signature from standing for anything else that the same key signs.
std::string signed_text(const Hash& hash) { return "fanlog frame 1:" + std::string(view(hash)); }

void write_section(wire::FrameHeader::Section::Builder out, const SectionInfo& section) {
  out.setKind(static_cast<uint16_t>(section.kind));
  out.setTable(section.table);
  out.setAudience(section.audience);
  out.setCompression(static_cast<uint16_t>(section.compression));
  out.setRawSize(section.raw_size);
  out.setStoredSize(section.stored_size);
  out.setHash(as_data(view(section.hash)));
}

SectionInfo read_section(wire::FrameHeader::Section::Reader in) {
  return {.kind = static_cast<SectionKind>(in.getKind()),
          .table = TableId(in.getTable()),
          .audience = in.getAudience(),
          .compression = static_cast<Compression>(in.getCompression()),
          .raw_size = in.getRawSize(),
          .stored_size = in.getStoredSize(),
          .hash = to_bytes32(view(in.getHash()))};
}

std::string encode(const FrameHeader& header) {
  return write_message<wire::FrameHeader>([&](wire::FrameHeader::Builder out) {
    out.setEpoch(header.epoch);
    out.setLane(header.lane);
    out.setNumber(header.number);
    out.setEpochFirst(header.epoch_first);
    out.setSchemeFrame(header.scheme_frame);
    out.setPrevious(as_data(view(header.previous)));
    out.setPart(static_cast<uint16_t>(header.part));
    out.setOldestOpen(header.oldest_open);
    out.setTransaction(header.transaction);
    out.setFirstPiece(header.first_piece);
    out.setOpenEarly(as_list(header.open_early));
    out.setEarlyCommitTime(header.early_commit_time);
    out.setEarlyCommitPosition(as_data(header.early_commit_position));
    out.setSourcePosition(as_data(header.source_position));
    out.setCommitTime(header.commit_time);
    out.setTotalChanges(header.total_changes);
    out.setTotalBytes(header.total_bytes);
    out.setAddressees(as_list(header.addressees));
    out.setEndsLane(header.ends_lane);
    auto audiences = out.initAudiences(header.audiences.size());
    for (unsigned i = 0; i < audiences.size(); ++i) {
      auto sinks = audiences.init(i, header.audiences[i].size());
      for (unsigned k = 0; k < sinks.size(); ++k) sinks.set(k, header.audiences[i][k]);
    }
    write_list(out.initSections(header.sections.size()), header.sections, write_section);
    if (header.wrapped_keys.empty()) return;
    auto keys = out.initWrappedKeys(header.wrapped_keys.size());
    for (unsigned i = 0; i < keys.size(); ++i) keys.set(i, as_data(header.wrapped_keys[i]));
  });
}

FrameHeader decode(std::string_view bytes) {
  return read_message<wire::FrameHeader>(bytes, kMaxFrameBytes, [](wire::FrameHeader::Reader in) {
    return FrameHeader{
        .epoch = Epoch(in.getEpoch()),
        .lane = LaneId(in.getLane()),
        .number = FrameNumber(in.getNumber()),
        .epoch_first = FrameNumber(in.getEpochFirst()),
        .scheme_frame = FrameNumber(in.getSchemeFrame()),
        .previous = to_bytes32(view(in.getPrevious())),
        .part = static_cast<Part>(in.getPart()),
        .oldest_open = FrameNumber(in.getOldestOpen()),
        .transaction = TransactionId(in.getTransaction()),
        .first_piece = FrameNumber(in.getFirstPiece()),
        .open_early = read_numbers<FrameNumber>(in.getOpenEarly()),
        .early_commit_time = in.getEarlyCommitTime(),
        .early_commit_position = {to_string(in.getEarlyCommitPosition())},
        .source_position = {to_string(in.getSourcePosition())},
        .commit_time = in.getCommitTime(),
        .total_changes = in.getTotalChanges(),
        .total_bytes = in.getTotalBytes(),
        .addressees = read_numbers<SinkId>(in.getAddressees()),
        .ends_lane = in.getEndsLane(),
        .audiences = read_list(in.getAudiences(), [](auto sinks) { return read_numbers<SinkId>(sinks); }),
        .sections = read_list(in.getSections(), read_section),
        .wrapped_keys = read_list(in.getWrappedKeys(), [](capnp::Data::Reader key) { return to_string(key); })};
  });
}

}  // namespace

struct Frame::Data {
  std::string bytes;
  FrameHeader header;
  Hash hash{};
  // Where the signature ends and the marks of the present sections begin.
  size_t marks = 0;
  // Where each section starts in `bytes`.
  std::vector<size_t> offsets;

  std::string_view stored(size_t index) const {
    return std::string_view(bytes).substr(offsets[index], header.sections[index].stored_size);
  }
};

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

Frame Frame::sign(FrameHeader header, const std::vector<SectionDraft>& sections, const SecretKey& key) {
  std::string body;
  std::map<Audience, uint32_t> audiences;
  header.audiences.clear();
  header.sections.clear();
  header.wrapped_keys.clear();
  for (const SectionDraft& draft : sections) {
    FANLOG_ASSERT(draft.bytes.size() <= kMaxFrameBytes);
    const auto [audience, is_new] = audiences.emplace(draft.audience, header.audiences.size());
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
  header.total_bytes += body.size();

  const std::string encoded = encode(header);
  std::string bytes(1, static_cast<char>(kFrameFormat));
  put_sized(bytes, encoded);
  bytes.append(view(key.sign(signed_text(hash_of(encoded)))));
  bytes.append(sections.size(), '\1');
  bytes.append(body);
  return parse(std::move(bytes));
}

Frame Frame::parse(std::string bytes) {
  if (bytes.size() > kMaxFrameBytes) throw Error("a frame of {} bytes is over the limit", bytes.size());
  auto data = std::make_shared<Data>();
  data->bytes = std::move(bytes);
  ByteReader reader(data->bytes);
  const auto offset = [&] { return data->bytes.size() - reader.rest().size(); };
  if (const uint8_t format = reader.byte(); format != kFrameFormat) {
    throw Error("a frame has format {}, and this program reads format {}: upgrade it", format, kFrameFormat);
  }
  const std::string_view encoded = reader.sized();
  data->header = decode(encoded);
  data->hash = hash_of(encoded);
  reader.take(kSignatureBytes);
  data->marks = offset();
  const std::string_view marks = reader.take(data->header.sections.size());
  for (size_t i = 0; i < marks.size(); ++i) {
    const SectionInfo& section = data->header.sections[i];
    if (section.audience >= data->header.audiences.size() || section.raw_size > kMaxFrameBytes) {
      throw Error("frame {} has a malformed section", data->header.number);
    }
    data->offsets.push_back(marks[i] == 0 ? kAbsent : offset());
    if (marks[i] != 0) reader.take(section.stored_size);
  }
  if (!reader.done()) throw Error("frame {} has bytes after its last section", data->header.number);
  return Frame(std::move(data));
}

bool Frame::verify(const PublicKey& key) const {
  if (!key.verifies(signed_text(hash()), bytes().substr(data_->marks - kSignatureBytes, kSignatureBytes))) return false;
  for (size_t i = 0; i < header().sections.size(); ++i) {
    if (has_section(i) && hash_of(data_->stored(i)) != header().sections[i].hash) return false;
  }
  return true;
}

const FrameHeader& Frame::header() const { return data_->header; }
const Hash& Frame::hash() const { return data_->hash; }
std::string_view Frame::bytes() const { return data_->bytes; }
bool Frame::has_section(size_t index) const { return data_->offsets[index] != kAbsent; }

bool Frame::covers(const Audience& sinks) const {
  for (size_t i = 0; i < header().sections.size(); ++i) {
    if (!has_section(i) && header().is_for(header().sections[i], sinks)) return false;
  }
  return true;
}

Frame Frame::only_for(const Audience& sinks) const {
  const std::vector<SectionInfo>& sections = header().sections;
  std::string marks;
  bool drops = false;
  for (size_t i = 0; i < sections.size(); ++i) {
    const bool keep = has_section(i) && header().is_for(sections[i], sinks);
    marks += keep ? '\1' : '\0';
    drops |= keep != has_section(i);
  }
  if (!drops) return *this;
  std::string kept = data_->bytes.substr(0, data_->marks) + marks;
  for (size_t i = 0; i < sections.size(); ++i) {
    if (marks[i] != 0) kept.append(data_->stored(i));
  }
  return parse(std::move(kept));
}

std::string Frame::open_section(size_t index, Recipient* recipient) const {
  FANLOG_ASSERT(has_section(index));
  const SectionInfo& section = header().sections[index];
  std::string_view stored = data_->stored(index);
  std::string decrypted;
  if (section.audience < header().wrapped_keys.size() && !header().wrapped_keys[section.audience].empty()) {
    if (recipient == nullptr) throw Error("frame {} is sealed, and only its sinks can read it", header().number);
    stored = decrypted = recipient->decrypt(header(), section, stored);
  }
  if (section.compression > Compression::Zstd) {
    throw Error("frame {} is compressed in a way that this program does not know: upgrade it", header().number);
  }
  std::optional<std::string> raw = decompress(stored, section.compression, section.raw_size);
  if (!raw) throw Error("frame {} has a section that does not unpack", header().number);
  return std::move(*raw);
}

}  // namespace fanlog
