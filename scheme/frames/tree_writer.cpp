// Writes a whole frame of format 2, which tree.h explains. Nothing in it is pruned, so it holds no hash of the tree.
#include <algorithm>
#include <span>

#include "scheme/frames/layout.h"
#include "scheme/frames/tree.h"
#include "support/bytes.h"
#include "support/error.h"

namespace fanlog {
namespace {

class TreeWriter {
 public:
  explicit TreeWriter(const FrameHeader& header) : header_(header) {
    list_groups();
    list_memberships();
    cut_leaves();
  }

  std::string write(std::string_view sections) const {
    const std::string encoded = encode_header(header_, tree::kFormat);
    std::string out(1, tree::kFormat);
    // This estimate spares a small frame any reallocation. A large one is reallocated before its sections are added.
    out.reserve(encoded.size() + sections.size() + 512);
    put_sized(out, encoded);
    put_varint(out, leaves_.size());
    put_sized(out, common_);
    out.append(sizeof(Signature), '\0');
    put_varint(out, groups_.size());
    for (const Group& group : groups_) put_sized(out, group.entries);
    if (!leaves_.empty()) write_subtree(out, 0, leaves_.size());
    out.append(sections);
    return out;
  }

 private:
  // In place of a group, this says that the sink is one of the lane's addressees. It sorts last.
  static constexpr uint32_t kAddressed = UINT32_MAX;

  struct Group {
    uint32_t audience = 0;
    std::string entries;
  };

  struct Membership {
    SinkId sink;
    uint32_t group = 0;
    // The group's key, wrapped for this sink. It is empty unless the group is sealed.
    std::string_view key;
  };

  // Its sinks lie in a row in `memberships_`, and each has `width` entries there.
  struct Leaf {
    size_t first = 0;
    size_t width = 0;
    size_t sinks = 0;
  };

  void list_groups() {
    std::vector<std::string> entries(header_.audiences.size());
    for (size_t place = 0; place < header_.sections.size(); ++place) {
      const SectionInfo& section = header_.sections[place];
      std::string& out = entries[section.audience];
      put_varint(out, place);
      put_varint(out, static_cast<uint64_t>(section.kind));
      put_varint(out, section.table);
      put_varint(out, static_cast<uint64_t>(section.compression));
      put_varint(out, section.raw_size);
      put_varint(out, section.stored_size);
      out.append(view(section.hash));
    }
    for (uint32_t audience = 0; audience < entries.size(); ++audience) {
      if (header_.audiences[audience].empty()) {
        FANLOG_ASSERT(keys_of(audience).empty());
        common_ = std::move(entries[audience]);
      } else {
        groups_.push_back({audience, std::move(entries[audience])});
      }
    }
  }

  std::string_view keys_of(uint32_t audience) const {
    return audience < header_.wrapped_keys.size() ? header_.wrapped_keys[audience] : std::string_view();
  }

  void list_memberships() {
    for (uint32_t group = 0; group < groups_.size(); ++group) {
      const Audience& sinks = header_.audiences[groups_[group].audience];
      const std::string_view keys = keys_of(groups_[group].audience);
      const size_t key_size = keys.size() / sinks.size();
      for (size_t i = 0; i < sinks.size(); ++i) {
        memberships_.push_back({sinks[i], group, keys.substr(i * key_size, key_size)});
      }
    }
    for (const SinkId sink : header_.addressees) memberships_.push_back({sink, kAddressed, {}});
    const auto precedes = [](const Membership& a, const Membership& b) {
      return a.sink != b.sink ? a.sink < b.sink : a.group < b.group;
    };
    // It is in order already if all sinks have the same rules.
    if (!std::is_sorted(memberships_.begin(), memberships_.end(), precedes)) {
      std::sort(memberships_.begin(), memberships_.end(), precedes);
    }
  }

  std::span<const Membership> groups_of(const Leaf& leaf) const {
    return std::span(memberships_).subspan(leaf.first, leaf.width);
  }

  // A sink with keys has a leaf to itself, so that it need not carry its neighbours' keys.
  bool can_join(const Leaf& leaf, const Leaf& next) const {
    const auto is_alike = [](const Membership& a, const Membership& b) { return a.group == b.group && a.key.empty(); };
    return leaf.sinks < tree::kMostSinksInLeaf && std::ranges::equal(groups_of(leaf), groups_of(next), is_alike);
  }

  void cut_leaves() {
    for (size_t first = 0, end = 0; first < memberships_.size(); first = end) {
      while (end < memberships_.size() && memberships_[end].sink == memberships_[first].sink) ++end;
      const Leaf next{first, end - first, 1};
      if (!leaves_.empty() && can_join(leaves_.back(), next)) {
        ++leaves_.back().sinks;
      } else {
        leaves_.push_back(next);
      }
    }
  }

  void write_leaf(std::string& out, size_t index) const {
    const Leaf& leaf = leaves_[index];
    std::span<const Membership> groups = groups_of(leaf);
    const bool is_addressed = groups.back().group == kAddressed;
    if (is_addressed) groups = groups.first(groups.size() - 1);

    out.push_back(static_cast<char>(tree::Mark::OpenLeaf));
    put_varint(out, leaf.sinks * 2 + (is_addressed ? 1 : 0));
    for (size_t i = 0; i < leaf.sinks; ++i) put_big_endian(out, memberships_[leaf.first + i * leaf.width].sink.value());
    const bool is_last = index + 1 == leaves_.size();
    put_big_endian<uint32_t>(out, is_last ? UINT32_MAX : memberships_[leaves_[index + 1].first].sink.value() - 1);
    put_varint(out, groups.size());
    for (const Membership& membership : groups) {
      put_varint(out, membership.group);
      put_sized(out, membership.key);
    }
  }

  void write_subtree(std::string& out, size_t first, size_t leaves) const {
    if (leaves == 1) return write_leaf(out, first);
    const size_t left = tree::left_leaves(leaves);
    out.push_back(static_cast<char>(tree::Mark::Branch));
    write_subtree(out, first, left);
    write_subtree(out, first + left, leaves - left);
  }

  const FrameHeader& header_;
  // The entries of the sections that are for every sink.
  std::string common_;
  std::vector<Group> groups_;
  // Ordered by sink and then by group.
  std::vector<Membership> memberships_;
  std::vector<Leaf> leaves_;
};

}  // namespace

std::string write_tree_layout(const FrameHeader& header, std::string_view sections) {
  return TreeWriter(header).write(sections);
}

}  // namespace fanlog
