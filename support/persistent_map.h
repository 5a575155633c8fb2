#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

namespace fanlog {

// An ordered map whose copies share their structure. A copy takes constant time, a change takes logarithmic time, and
// two maps of common descent are compared in a time that follows their difference and not their size. Copies may be
// used on different threads.
//
// It is a treap whose priorities are hashes of the keys, so that the same keys always make the same tree. Nodes never
// change: a change copies the path from the root. It ends the life of the map's iterators, but a reference to an entry
// holds until that entry is replaced or erased.
template <typename Key, typename Value>
class PersistentMap {
  struct Node;
  using Tree = std::shared_ptr<const Node>;

 public:
  using value_type = std::pair<const Key, Value>;

  class const_iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = PersistentMap::value_type;
    using difference_type = std::ptrdiff_t;
    using pointer = const value_type*;
    using reference = const value_type&;

    const_iterator() = default;
    const_iterator(const Node* root, const Node* node) : root_(root), node_(node) {}

    reference operator*() const { return *node_->entry; }
    pointer operator->() const { return node_->entry.get(); }
    bool operator==(const const_iterator& other) const { return node_ == other.node_; }
    const_iterator& operator++() {
      node_ = node_->right ? leftmost(node_->right.get()) : first_after(root_, node_->key());
      return *this;
    }
    const_iterator operator++(int) { return std::exchange(*this, std::next(*this)); }

   private:
    const Node* root_ = nullptr;
    const Node* node_ = nullptr;
  };

  size_t size() const { return size_of(root_); }
  bool empty() const { return !root_; }
  const_iterator begin() const { return {root_.get(), leftmost(root_.get())}; }
  const_iterator end() const { return {}; }

  const_iterator find(const Key& key) const {
    const Node* node = root_.get();
    while (node != nullptr && node->key() != key) node = (key < node->key() ? node->left : node->right).get();
    return {root_.get(), node};
  }
  bool contains(const Key& key) const { return find(key) != end(); }
  // Throws std::out_of_range if the key is missing.
  const Value& at(const Key& key) const {
    const const_iterator found = find(key);
    if (found == end()) throw std::out_of_range("PersistentMap::at");
    return found->second;
  }
  // A default value if the key is missing.
  Value get(const Key& key) const {
    const const_iterator found = find(key);
    return found == end() ? Value() : found->second;
  }

  void set(const Key& key, Value value) {
    root_ = with(root_, {std::make_shared<const value_type>(key, std::move(value)), priority_of(key)});
  }
  void erase(const Key& key) {
    if (contains(key)) root_ = without(root_, key);
  }

  // The keys, in order, that only one of the two maps has or that have different values.
  std::vector<Key> differing_keys(const PersistentMap& other) const {
    std::vector<Key> keys;
    compare(root_, other.root_, keys);
    return keys;
  }
  bool operator==(const PersistentMap& other) const { return size() == other.size() && differing_keys(other).empty(); }

 private:
  struct Node {
    std::shared_ptr<const value_type> entry;
    uint64_t priority = 0;
    Tree left;
    Tree right;
    size_t size = 0;

    const Key& key() const { return entry->first; }
    bool outranks(const Node& other) const {
      return priority != other.priority ? priority > other.priority : key() < other.key();
    }
  };

  // An integer is its own std::hash, which would turn the tree into a list.
  static uint64_t priority_of(const Key& key) {
    uint64_t bits = std::hash<Key>()(key);
    for (int round = 0; round < 3; ++round) bits = (bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15U;
    return bits;
  }

  static size_t size_of(const Tree& tree) { return tree ? tree->size : 0; }

  static const Node* leftmost(const Node* node) {
    while (node != nullptr && node->left) node = node->left.get();
    return node;
  }

  static const Node* first_after(const Node* node, const Key& key) {
    const Node* found = nullptr;
    while (node != nullptr) {
      if (key < node->key()) found = node;
      node = (found == node ? node->left : node->right).get();
    }
    return found;
  }

  // Makes a node with the entry of `top` and the given children.
  static Tree make(const Node& top, Tree left, Tree right) {
    const size_t size = size_of(left) + 1 + size_of(right);
    return std::make_shared<const Node>(Node{top.entry, top.priority, std::move(left), std::move(right), size});
  }

  // The entries before and after `key`, which the tree lacks.
  static std::pair<Tree, Tree> split(const Tree& tree, const Key& key) {
    if (!tree) return {};
    if (key < tree->key()) {
      std::pair<Tree, Tree> parts = split(tree->left, key);
      return {std::move(parts.first), make(*tree, std::move(parts.second), tree->right)};
    }
    std::pair<Tree, Tree> parts = split(tree->right, key);
    return {make(*tree, tree->left, std::move(parts.first)), std::move(parts.second)};
  }

  // Every key of `low` comes before every key of `high`.
  static Tree join(const Tree& low, const Tree& high) {
    if (!low || !high) return low ? low : high;
    if (low->outranks(*high)) return make(*low, low->left, join(low->right, high));
    return make(*high, join(low, high->left), high->right);
  }

  static Tree with(const Tree& tree, const Node& added) {
    if (tree && tree->key() == added.key()) return make(added, tree->left, tree->right);
    if (!tree || added.outranks(*tree)) {
      std::pair<Tree, Tree> parts = split(tree, added.key());
      return make(added, std::move(parts.first), std::move(parts.second));
    }
    if (added.key() < tree->key()) return make(*tree, with(tree->left, added), tree->right);
    return make(*tree, tree->left, with(tree->right, added));
  }

  // The tree must contain `key`.
  static Tree without(const Tree& tree, const Key& key) {
    if (tree->key() == key) return join(tree->left, tree->right);
    if (key < tree->key()) return make(*tree, without(tree->left, key), tree->right);
    return make(*tree, tree->left, without(tree->right, key));
  }

  static void compare(const Tree& one, const Tree& other, std::vector<Key>& keys) {
    if (one == other) return;
    if (!one || (other && other->outranks(*one))) return compare(other, one, keys);
    // If the other tree's root has another key, that tree cannot contain this one, whose priority would have made it
    // the root.
    const bool in_both = other && other->key() == one->key();
    const std::pair<Tree, Tree> parts = in_both ? std::pair(other->left, other->right) : split(other, one->key());
    compare(one->left, parts.first, keys);
    if (!in_both || (one->entry != other->entry && one->entry->second != other->entry->second)) {
      keys.push_back(one->key());
    }
    compare(one->right, parts.second, keys);
  }

  Tree root_;
};

}  // namespace fanlog
