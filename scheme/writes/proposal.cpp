#include "scheme/writes/proposal.h"

#include <algorithm>

#include "support/crypto.h"
#include "support/error.h"

namespace fanlog {
namespace {

constexpr uint8_t kProposalFormat = 1;
constexpr uint64_t kJoinedFlag = 1;
constexpr uint64_t kContinuedFlag = 2;

// Room is made for at most so many items before they are read, as their count comes from another node.
constexpr uint64_t kMostReservedItems = 64;

void put_layout(std::string& out, const ProposedLayout& layout) {
  put_varint(out, layout.table);
  put_sized(out, layout.table_name);
  put_varint(out, layout.columns.size());
  for (size_t i = 0; i < layout.columns.size(); ++i) {
    put_varint(out, layout.columns[i]);
    put_sized(out, i < layout.column_names.size() ? std::string_view(layout.column_names[i]) : "");
  }
}

ProposedLayout take_layout(ByteReader& in) {
  ProposedLayout layout{.table = TableId(in.varint())};
  layout.table_name = in.sized();
  const uint64_t count = in.varint();
  layout.columns.reserve(std::min(count, kMostReservedItems));
  layout.column_names.reserve(std::min(count, kMostReservedItems));
  for (uint64_t left = count; left > 0; --left) {
    layout.columns.emplace_back(in.varint());
    layout.column_names.emplace_back(in.sized());
  }
  return layout;
}

std::string take_proposed_row(ByteReader& in, size_t expected_cells) {
  const Row row = in.sized();
  size_t cells = 0;
  for (ByteReader reader(row); !reader.done(); ++cells) {
    if (take_cell(reader).is_unchanged()) throw Error("a proposal is malformed: a cell has no value");
  }
  if (cells != expected_cells) throw Error("a proposal is malformed: a row has {} of {} cells", cells, expected_cells);
  return std::string(row);
}

ProposedChange take_proposed_change(ByteReader& in, const std::vector<ProposedLayout>& layouts) {
  const uint64_t layout = in.varint();
  const auto operation = static_cast<Operation>(in.byte());
  if (layout >= layouts.size() || operation < Operation::Insert || operation > Operation::Delete) {
    throw Error("a proposal is malformed: a change has no known table or operation");
  }
  const size_t cells = layouts[layout].columns.size();
  ProposedChange change{static_cast<uint32_t>(layout), operation};
  change.before = take_proposed_row(in, operation == Operation::Insert ? 0 : cells);
  change.after = take_proposed_row(in, operation == Operation::Delete ? 0 : cells);
  return change;
}

}  // namespace

uint32_t Proposal::index_of(const ProposedLayout& layout) {
  const auto index = static_cast<uint32_t>(std::find(layouts.begin(), layouts.end(), layout) - layouts.begin());
  if (index == layouts.size()) layouts.push_back(layout);
  return index;
}

size_t Proposal::row_bytes() const {
  size_t bytes = 0;
  for (const ProposedChange& change : changes) bytes += change.before.size() + change.after.size();
  return bytes;
}

ProposalId next_id(const ProposalId& previous, uint64_t stamp, uint64_t last_stamp) {
  std::string bytes;
  for (const uint64_t part : {previous.chain, stamp, last_stamp}) put_big_endian(bytes, part);
  const Hash hash = hash_of(bytes);
  return {previous.number + 1, ByteReader(view(hash)).big_endian<uint64_t>()};
}

std::string encode_proposal(const Proposal& proposal) {
  constexpr size_t kUsualBytesBesideRows = 512;
  std::string out;
  out.reserve(proposal.row_bytes() + kUsualBytesBesideRows);
  out.push_back(static_cast<char>(kProposalFormat));
  put_varint(out, proposal.id.number);
  for (const uint64_t part : {proposal.id.chain, proposal.previous_chain, proposal.stamp, proposal.last_stamp}) {
    put_big_endian(out, part);
  }
  put_signed_varint(out, proposal.time);
  put_varint(out, (proposal.is_joined ? kJoinedFlag : 0) | (proposal.is_continued ? kContinuedFlag : 0));
  put_sized(out, proposal.problem);
  put_varint(out, proposal.layouts.size());
  for (const ProposedLayout& layout : proposal.layouts) put_layout(out, layout);
  for (const ProposedChange& change : proposal.changes) {
    put_varint(out, change.layout);
    out.push_back(static_cast<char>(change.operation));
    put_sized(out, change.before);
    put_sized(out, change.after);
  }
  return out;
}

Proposal decode_proposal(std::string_view bytes) {
  ByteReader in(bytes);
  if (const uint8_t format = in.byte(); format != kProposalFormat) {
    throw Error(Remedy("Upgrade it"), "a proposal has format {}, which this program does not read", format);
  }
  Proposal proposal;
  proposal.id.number = in.varint();
  if (proposal.id.number == 0) throw Error("a proposal is malformed: it has no number");
  proposal.id.chain = in.big_endian<uint64_t>();
  proposal.previous_chain = in.big_endian<uint64_t>();
  proposal.stamp = in.big_endian<uint64_t>();
  proposal.last_stamp = in.big_endian<uint64_t>();
  proposal.time = in.signed_varint();
  const uint64_t flags = in.varint();
  proposal.is_joined = (flags & kJoinedFlag) != 0;
  proposal.is_continued = (flags & kContinuedFlag) != 0;
  proposal.problem = in.sized();
  const uint64_t layouts = in.varint();
  proposal.layouts.reserve(std::min(layouts, kMostReservedItems));
  // Each layout has a change.
  proposal.changes.reserve(std::min(layouts, kMostReservedItems));
  for (uint64_t left = layouts; left > 0; --left) proposal.layouts.push_back(take_layout(in));
  while (!in.done()) proposal.changes.push_back(take_proposed_change(in, proposal.layouts));
  return proposal;
}

}  // namespace fanlog
