#include "scheme/frames/section.h"

#include <algorithm>
#include <utility>

#include "support/error.h"

namespace fanlog {
namespace {

// A record starts with this or with an Operation.
constexpr uint8_t kCommitRecord = 0;
constexpr uint64_t kLargestRow = uint64_t{1} << 30U;

void read_commit(ByteReader& reader, Commit& commit) {
  commit.index += static_cast<uint32_t>(reader.varint());
  commit.transaction += static_cast<uint64_t>(reader.signed_varint());
  commit.time =
      static_cast<int64_t>(static_cast<uint64_t>(commit.time) + static_cast<uint64_t>(reader.signed_varint()));
  const uint64_t shared = reader.varint();
  if (shared > commit.source_position.bytes.size()) throw Error("a section has a malformed commit");
  commit.source_position.bytes.resize(shared);
  commit.source_position.bytes.append(reader.sized());
}

void read_records(ByteReader reader, RowSection& section) {
  for (uint64_t left = reader.varint(); left > 0; --left) {
    section.columns.push_back(static_cast<ColumnId>(reader.varint()));
  }
  Commit commit;
  uint32_t order = 0;
  while (!reader.done()) {
    const uint8_t tag = reader.byte();
    if (tag == kCommitRecord) {
      read_commit(reader, commit);
      section.transactions.push_back({commit, section.changes.size(), 0});
      continue;
    }
    if (tag > static_cast<uint8_t>(Operation::Truncate) || section.transactions.empty()) {
      throw Error(Remedy("Upgrade it"), "a section has a record that this program does not know");
    }
    order += static_cast<uint32_t>(reader.varint());
    const Row before = reader.sized();
    section.changes.push_back({static_cast<Operation>(tag), before, reader.sized()});
    section.order.push_back(order);
    ++section.transactions.back().count;
  }
}

// A rows section that is cut holds one change, and its first cut tells the size of at least its first row. Room for
// that is made at once, as a string that grows is held twice while it moves. Returns 0 if the cut is too short to tell.
size_t foretold_size(std::string_view first_cut) {
  try {
    ByteReader reader(first_cut.substr(1));
    for (uint64_t columns = reader.varint(); columns > 0; --columns) reader.varint();
    Commit commit;
    reader.byte();
    read_commit(reader, commit);
    reader.byte();
    reader.varint();
    uint64_t row_size = reader.varint();
    if (row_size < reader.rest().size()) {
      reader.take(row_size);
      row_size = reader.varint();
    }
    return first_cut.size() + std::min(row_size, kLargestRow);
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace

RowSectionWriter::RowSectionWriter(const std::vector<ColumnId>& columns) : bytes_(1, static_cast<char>(Cut::Whole)) {
  put_varint(bytes_, columns.size());
  for (const ColumnId column : columns) put_varint(bytes_, column);
}

// Each section repeats the commits that it takes part in, as differences, so that a sink which wants one table in
// ten does not pay for the commits of the other nine.
void RowSectionWriter::add_commit(const Commit& commit) {
  const std::string& position = commit.source_position.bytes;
  const auto differs = std::mismatch(position.begin(), position.end(), commit_.source_position.bytes.cbegin(),
                                     commit_.source_position.bytes.cend());
  const auto shared = static_cast<size_t>(differs.first - position.begin());
  bytes_.push_back(static_cast<char>(kCommitRecord));
  put_varint(bytes_, commit.index - commit_.index);
  put_signed_varint(bytes_, static_cast<int64_t>(commit.transaction - commit_.transaction));
  put_signed_varint(bytes_, commit.time - commit_.time);
  put_varint(bytes_, shared);
  put_sized(bytes_, std::string_view(position).substr(shared));
  commit_ = commit;
  has_commit_ = true;
}

void RowSectionWriter::add_head(const Commit& commit, uint32_t order, Operation operation) {
  if (!has_commit_ || commit.index != commit_.index) add_commit(commit);
  bytes_.push_back(static_cast<char>(operation));
  put_varint(bytes_, order - std::exchange(order_, order));
}

void RowSectionWriter::add(const Commit& commit, uint32_t order, const Change& change) {
  add_head(commit, order, change.operation);
  put_sized(bytes_, change.before);
  put_sized(bytes_, change.after);
}

std::string binary_section_head(const BinaryRows& rows) {
  std::string head;
  put_varint(head, rows.bytes.size());
  put_varint(head, rows.count);
  put_varint(head, rows.columns.size());
  for (const BinaryColumn& column : rows.columns) {
    put_varint(head, column.id);
    put_varint(head, column.form);
  }
  return head;
}

BinaryRows read_binary_rows(std::string_view contents) {
  ByteReader reader(contents);
  const uint64_t size = reader.varint();
  BinaryRows rows{.count = reader.varint()};
  for (uint64_t left = reader.varint(); left > 0; --left) {
    rows.columns.push_back({static_cast<ColumnId>(reader.varint()), reader.varint()});
  }
  rows.bytes = reader.rest();
  if (rows.bytes.size() != size) throw Error("a section of binary rows is not of the size that it states");
  return rows;
}

void stamp(RowSection& section, const FrameHeader& early_commit) {
  for (RowSection::Transaction& transaction : section.transactions) {
    transaction.commit.time = early_commit.early_commit_time;
    transaction.commit.source_position = early_commit.early_commit_position;
  }
}

std::optional<std::string> SectionDecoder::join(std::string section) {
  const auto cut = static_cast<Cut>(ByteReader(section).byte());
  if (cut > Cut::Last) throw Error(Remedy("Upgrade it"), "a section is cut in a way that this program does not know");
  if (cut == Cut::Whole) return section;
  if (cut == Cut::First) {
    begun_ = std::move(section);
    return std::nullopt;
  }
  if (begun_.empty()) return std::nullopt;
  begun_.append(section, 1);
  if (cut == Cut::Middle) return std::nullopt;
  return std::exchange(begun_, {});
}

std::optional<RowSection> SectionDecoder::rows(const Frame& frame, size_t index) {
  std::string opened = frame.open_section(index, recipient_);
  if (opened.starts_with(static_cast<char>(Cut::First))) opened.reserve(foretold_size(opened));
  std::optional<std::string> bytes = join(std::move(opened));
  if (!bytes) return std::nullopt;
  RowSection section{.table = frame.header().sections[index].table,
                     .bytes = std::make_unique<const std::string>(std::move(*bytes))};
  read_records(ByteReader(std::string_view(*section.bytes).substr(1)), section);
  return section;
}

std::optional<BinarySection> SectionDecoder::binary_rows(const Frame& frame, size_t index) {
  std::string opened = frame.open_section(index, recipient_);
  if (opened.starts_with(static_cast<char>(Cut::First))) {
    opened.reserve(opened.size() + std::min(ByteReader(std::string_view(opened).substr(1)).varint(), kLargestRow));
  }
  std::optional<std::string> bytes = join(std::move(opened));
  if (!bytes) return std::nullopt;
  BinarySection section{.table = frame.header().sections[index].table,
                        .bytes = std::make_unique<const std::string>(std::move(*bytes))};
  section.rows = read_binary_rows(std::string_view(*section.bytes).substr(1));
  return section;
}

std::optional<Event> SectionDecoder::event(const Frame& frame, size_t index) {
  const std::optional<std::string> bytes = join(frame.open_section(index, recipient_));
  if (!bytes) return std::nullopt;
  return decode_event(std::string_view(*bytes).substr(1));
}

}  // namespace fanlog
