// Reads and narrows frames of format 2, which tree.h explains.
//
// A relay rewrites everything after the signature, so each byte there must either go into the frame's hash or be
// refused: a group counts only if an open leaf commits to it. Reading keeps the hash of every node, so that narrowing
// a frame for one of many children takes a single path through the tree.
#include <algorithm>
#include <numeric>
#include <span>

#include "scheme/frames/layout.h"
#include "scheme/frames/tree.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

// A tree this small is not pruned. That would save few bytes, cost a copy of the frame, and keep a sink's queue from
// serving its siblings after the loss of an origin.
constexpr size_t kMostLeavesKeptWhole = 4;
// This bounds the memory of the header's audiences, which a few bytes of leaves could otherwise inflate.
constexpr size_t kMostMemberships = kMaxFrameBytes / sizeof(SinkId);

// Each kind of hashed text begins with a letter of its own, so that none can pass for another.
constexpr char kGroupTag = 'g';
constexpr char kContentsTag = 'c';
constexpr char kLeafTag = 'l';
constexpr char kBranchTag = 'b';

class TreeLayout final : public FrameLayout {
 public:
  explicit TreeLayout(std::string frame);

  bool sections_are_intact() const override;
  bool covers(const Audience& sinks) const override;
  std::optional<std::string> only_for(const Audience& sinks, Proof proof) const override;

 private:
  // Indexes into one of the vectors below, in ascending order unless they say otherwise.
  using Indexes = std::vector<uint32_t>;

  // A stretch of one of those vectors.
  struct Slice {
    uint32_t begin = 0;
    uint32_t end = 0;

    template <typename Item>
    std::span<const Item> of(const std::vector<Item>& items) const {
      return std::span(items).subspan(begin, end - begin);
    }
  };

  struct Section {
    // Its place among all sections that the origin wrote.
    uint32_t place = 0;
    SectionInfo info;
    std::string_view stored;
  };

  struct Group {
    std::string_view entries;
    Slice sections;
    Hash hash{};
    // Its index among the header's audiences. It has none if all its sections are hidden.
    std::optional<uint32_t> audience;
    bool is_vouched_for = false;
  };

  // A leaf's reference to a group, with that group's key wrapped for each of the leaf's sinks.
  struct Share {
    uint32_t group = 0;
    std::string_view keys;
  };

  struct Leaf {
    // The bytes that give its sinks and its range.
    std::string_view names;
    uint32_t first_id = 0;
    uint32_t last_id = 0;
    Slice sinks;
    bool is_open = false;
    Slice shares;
    // The hash of its groups and keys.
    Hash contents{};
  };

  // The first child of a branch is the next node.
  struct Node {
    tree::Mark mark = tree::Mark::Pruned;
    uint32_t second_child = 0;
    Slice leaves;
    Hash hash{};
  };

  // What a narrowed frame keeps.
  struct Selection {
    Indexes leaves;
    Indexes groups;
  };

  template <typename Items>
  static uint32_t size_of(const Items& items) {
    return static_cast<uint32_t>(items.size());
  }

  void require(bool is_well_formed) const {
    if (!is_well_formed) throw Error("frame {} has a malformed list of sections", header.number);
  }
  uint32_t read_number(ByteReader& reader, uint64_t most) const;
  Group read_group(std::string_view entries, bool is_common);
  Hash read_subtree(ByteReader& reader, size_t first, size_t leaves);
  Hash read_leaf(ByteReader& reader, bool is_first, bool is_open);
  void read_names(ByteReader& reader, bool is_first, Leaf& leaf);
  void read_shares(ByteReader& reader, Leaf& leaf);
  void read_sections(ByteReader& reader);
  void sort_by_place(Indexes& sections) const;

  const Leaf* leaf_of(SinkId sink) const;
  bool names(const Leaf& leaf, SinkId sink) const { return std::ranges::binary_search(leaf.sinks.of(sinks_), sink); }
  Selection select(const Audience& sinks, Proof proof) const;
  void write_subtree(std::string& out, uint32_t index, const Selection& kept) const;
  void write_leaf(std::string& out, const Leaf& leaf, const Indexes& groups) const;

  // How many leaves the origin wrote.
  size_t leaf_count_ = 0;
  Group common_;
  // The rest hold only what is here.
  std::vector<Group> groups_;
  std::vector<Section> sections_;
  std::vector<Node> nodes_;
  std::vector<Leaf> leaves_;
  std::vector<Share> shares_;
  Audience sinks_;

  // These serve only while the frame is read.
  size_t memberships_ = 0;
  std::string hashed_;
};

TreeLayout::TreeLayout(std::string frame) : FrameLayout(std::move(frame)) {
  ByteReader reader(bytes);
  const FrameFormat format = reader.byte();
  header = decode_header(reader.sized(), format);
  leaf_count_ = read_number(reader, tree::kMostLeaves);
  common_ = read_group(reader.sized(), true);
  signature_at = bytes.size() - reader.rest().size();
  reader.take(sizeof(Signature));
  hashed_.reserve(signature_at + sizeof(Hash));

  for (uint64_t left = reader.varint(); left > 0; --left) groups_.push_back(read_group(reader.sized(), false));
  const Hash root = leaf_count_ == 0 ? Hash() : read_subtree(reader, 0, leaf_count_);
  require(std::ranges::all_of(groups_, &Group::is_vouched_for));
  hash = hash_of(hashed_.assign(bytes, 0, signature_at).append(view(root)));
  is_blank = common_.entries.empty() && leaf_count_ == 0;

  read_sections(reader);
  if (!reader.done()) throw Error("frame {} has bytes after its last section", header.number);
}

uint32_t TreeLayout::read_number(ByteReader& reader, uint64_t most) const {
  const uint64_t number = reader.varint();
  require(number <= most);
  return static_cast<uint32_t>(number);
}

TreeLayout::Group TreeLayout::read_group(std::string_view entries, bool is_common) {
  require(is_common || !entries.empty());
  Group group{.entries = entries, .sections = {.begin = size_of(sections_)}};
  for (ByteReader reader(entries); !reader.done();) {
    Section& section = sections_.emplace_back();
    section.place = read_number(reader, UINT32_MAX);
    section.info = {.kind = static_cast<SectionKind>(read_number(reader, UINT16_MAX)),
                    .table = TableId(reader.varint()),
                    .compression = static_cast<Compression>(read_number(reader, UINT16_MAX)),
                    .raw_size = read_number(reader, kMaxFrameBytes),
                    .stored_size = read_number(reader, kMaxFrameBytes),
                    .hash = to_bytes32(reader.take(sizeof(Hash)))};
    if (section.info.kind >= SectionKind::FirstOptional) continue;
    if (!group.audience) {
      group.audience = size_of(header.audiences);
      header.audiences.emplace_back();
    }
    section.info.audience = *group.audience;
  }
  group.sections.end = size_of(sections_);
  if (!is_common) group.hash = hash_of(hashed_.assign(1, kGroupTag).append(entries));
  return group;
}

// The subtree has the `leaves` leaves from number `first` on.
Hash TreeLayout::read_subtree(ByteReader& reader, size_t first, size_t leaves) {
  const size_t index = nodes_.size();
  Node node{.mark = static_cast<tree::Mark>(reader.byte()), .leaves = {.begin = size_of(leaves_)}};
  nodes_.emplace_back();
  if (node.mark == tree::Mark::Pruned) {
    node.hash = to_bytes32(reader.take(sizeof(Hash)));
  } else if (leaves == 1) {
    require(node.mark == tree::Mark::OpenLeaf || node.mark == tree::Mark::ClosedLeaf);
    node.hash = read_leaf(reader, first == 0, node.mark == tree::Mark::OpenLeaf);
  } else {
    require(node.mark == tree::Mark::Branch);
    const size_t half = tree::left_leaves(leaves);
    const Hash left = read_subtree(reader, first, half);
    node.second_child = size_of(nodes_);
    const Hash right = read_subtree(reader, first + half, leaves - half);
    node.hash = hash_of(hashed_.assign(1, kBranchTag).append(view(left)).append(view(right)));
  }
  node.leaves.end = size_of(leaves_);
  nodes_[index] = node;
  return node.hash;
}

Hash TreeLayout::read_leaf(ByteReader& reader, bool is_first, bool is_open) {
  Leaf leaf{.is_open = is_open};
  read_names(reader, is_first, leaf);
  if (is_open) {
    read_shares(reader, leaf);
  } else {
    leaf.contents = to_bytes32(reader.take(sizeof(Hash)));
  }
  leaves_.push_back(leaf);
  return hash_of(hashed_.assign(1, kLeafTag).append(leaf.names).append(view(leaf.contents)));
}

void TreeLayout::read_names(ByteReader& reader, bool is_first, Leaf& leaf) {
  const std::string_view start = reader.rest();
  const uint32_t count_and_flag = read_number(reader, 2 * tree::kMostSinksInLeaf + 1);
  require(count_and_flag >= 2);
  leaf.sinks.begin = size_of(sinks_);
  for (uint32_t left = count_and_flag / 2; left > 0; --left) {
    const SinkId sink(reader.big_endian<uint32_t>());
    require(sinks_.empty() || sinks_.back() < sink);
    sinks_.push_back(sink);
    if (count_and_flag % 2 != 0) header.addressees.push_back(sink);
  }
  leaf.sinks.end = size_of(sinks_);
  leaf.first_id = is_first ? 0 : sinks_[leaf.sinks.begin].value();
  leaf.last_id = reader.big_endian<uint32_t>();
  leaf.names = start.substr(0, start.size() - reader.rest().size());
  require(sinks_.back().value() <= leaf.last_id && (leaves_.empty() || leaves_.back().last_id < leaf.first_id));
}

void TreeLayout::read_shares(ByteReader& reader, Leaf& leaf) {
  const std::span<const SinkId> sinks = leaf.sinks.of(sinks_);
  hashed_.assign(1, kContentsTag);
  leaf.shares.begin = size_of(shares_);
  for (uint64_t left = reader.varint(); left > 0; --left) {
    const Share share{read_number(reader, UINT32_MAX), reader.sized()};
    const bool ascends = shares_.size() == leaf.shares.begin || shares_.back().group < share.group;
    memberships_ += sinks.size();
    require(share.group < groups_.size() && ascends && memberships_ <= kMostMemberships);
    shares_.push_back(share);

    Group& group = groups_[share.group];
    group.is_vouched_for = true;
    put_sized(hashed_.append(view(group.hash)), share.keys);
    if (!group.audience) continue;
    Audience& audience = header.audiences[*group.audience];
    audience.insert(audience.end(), sinks.begin(), sinks.end());
    if (share.keys.empty()) continue;
    header.wrapped_keys.resize(header.audiences.size());
    header.wrapped_keys[*group.audience].append(share.keys);
  }
  leaf.shares.end = size_of(shares_);
  leaf.contents = hash_of(hashed_);
}

void TreeLayout::sort_by_place(Indexes& sections) const {
  std::ranges::sort(sections, {}, [this](uint32_t index) { return sections_[index].place; });
}

void TreeLayout::read_sections(ByteReader& reader) {
  Indexes order(sections_.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by_place(order);
  header.sections.reserve(order.size());
  stored.reserve(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    Section& section = sections_[order[i]];
    require(i == 0 || sections_[order[i - 1]].place < section.place);
    section.stored = reader.take(section.info.stored_size);
    if (section.info.kind >= SectionKind::FirstOptional) continue;
    header.sections.push_back(section.info);
    stored.emplace_back(section.stored);
  }
}

bool TreeLayout::sections_are_intact() const {
  return std::ranges::all_of(sections_,
                             [](const Section& section) { return hash_of(section.stored) == section.info.hash; });
}

// Returns null if the leaf that answers for the sink was pruned.
const TreeLayout::Leaf* TreeLayout::leaf_of(SinkId sink) const {
  const auto leaf = std::ranges::lower_bound(leaves_, sink.value(), {}, &Leaf::last_id);
  return leaf != leaves_.end() && leaf->first_id <= sink.value() ? &*leaf : nullptr;
}

bool TreeLayout::covers(const Audience& sinks) const {
  return leaf_count_ == 0 || std::ranges::all_of(sinks, [this](SinkId sink) {
           const Leaf* leaf = leaf_of(sink);
           return leaf != nullptr && (leaf->is_open || !names(*leaf, sink));
         });
}

TreeLayout::Selection TreeLayout::select(const Audience& sinks, Proof proof) const {
  Selection kept;
  const Leaf* opened = nullptr;
  for (const SinkId sink : sinks) {
    const Leaf* leaf = leaf_of(sink);
    if (leaf == nullptr) continue;
    const auto index = static_cast<uint32_t>(leaf - leaves_.data());
    if (kept.leaves.empty() || kept.leaves.back() != index) kept.leaves.push_back(index);
    if (leaf == opened || !names(*leaf, sink)) continue;
    opened = leaf;
    for (const Share& share : leaf->shares.of(shares_)) kept.groups.push_back(share.group);
  }
  std::ranges::sort(kept.groups);
  kept.groups.erase(std::unique(kept.groups.begin(), kept.groups.end()), kept.groups.end());
  if (proof == Proof::Full || leaf_count_ <= kMostLeavesKeptWhole) {
    kept.leaves.resize(leaves_.size());
    std::iota(kept.leaves.begin(), kept.leaves.end(), 0);
  }
  return kept;
}

std::optional<std::string> TreeLayout::only_for(const Audience& sinks, Proof proof) const {
  const Selection kept = select(sinks, proof);
  if (kept.groups.size() == groups_.size() && kept.leaves.size() == leaves_.size()) return std::nullopt;

  std::string out = bytes.substr(0, signature_at + sizeof(Signature));
  Indexes sections;
  const auto keep_sections = [&](const Group& group) {
    for (uint32_t i = group.sections.begin; i < group.sections.end; ++i) sections.push_back(i);
  };
  keep_sections(common_);
  put_varint(out, kept.groups.size());
  for (const uint32_t group : kept.groups) {
    put_sized(out, groups_[group].entries);
    keep_sections(groups_[group]);
  }
  write_subtree(out, 0, kept);
  sort_by_place(sections);
  for (const uint32_t section : sections) out.append(sections_[section].stored);
  return out;
}

void TreeLayout::write_subtree(std::string& out, uint32_t index, const Selection& kept) const {
  const Node& node = nodes_[index];
  const auto leaf = std::ranges::lower_bound(kept.leaves, node.leaves.begin);
  if (leaf == kept.leaves.end() || *leaf >= node.leaves.end) {
    out.append(1, static_cast<char>(tree::Mark::Pruned)).append(view(node.hash));
  } else if (node.mark == tree::Mark::Branch) {
    out.push_back(static_cast<char>(tree::Mark::Branch));
    write_subtree(out, index + 1, kept);
    write_subtree(out, node.second_child, kept);
  } else {
    write_leaf(out, leaves_[*leaf], kept.groups);
  }
}

// A leaf stays open whenever all its groups are kept, even for other sinks, so that the frame serves as many as it can.
void TreeLayout::write_leaf(std::string& out, const Leaf& leaf, const Indexes& groups) const {
  const std::span<const Share> shares = leaf.shares.of(shares_);
  const auto is_kept = [&](const Share& share) { return std::ranges::binary_search(groups, share.group); };
  if (!leaf.is_open || !std::ranges::all_of(shares, is_kept)) {
    out.append(1, static_cast<char>(tree::Mark::ClosedLeaf)).append(leaf.names).append(view(leaf.contents));
    return;
  }
  out.append(1, static_cast<char>(tree::Mark::OpenLeaf)).append(leaf.names);
  put_varint(out, shares.size());
  for (const Share& share : shares) {
    put_varint(out, static_cast<uint64_t>(std::ranges::lower_bound(groups, share.group) - groups.begin()));
    put_sized(out, share.keys);
  }
}

}  // namespace

std::unique_ptr<FrameLayout> read_tree_layout(std::string bytes) {
  return std::make_unique<TreeLayout>(std::move(bytes));
}

}  // namespace fanlog
