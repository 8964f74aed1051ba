#pragma once
#include <array>
#include <concepts>
#include <functional>
#include <map>
#include <memory>

#include "base/bytes.h"

namespace mq::metadata {

// Copy-on-write: returns a mutable reference, after copying the object if `pointer` is shared.
template <class T>
T& copy_if_shared(std::shared_ptr<T>& pointer) {
  if (!pointer) pointer = std::make_shared<T>();
  if (!is_sole_owner(pointer)) pointer = std::make_shared<T>(*pointer);
  return *pointer;
}

// A copy-on-write map: a hash trie whose leaves are small maps. Copies share the unchanged nodes, so a copy, a change
// and a comparison with a copy each visit few entries, even in a large map.
template <class Key, class Value>
class SharedMap {
 public:
  [[nodiscard]] const Value* find(const auto& key) const {
    const Leaf* leaf = find_leaf(root_, compute_hash(key));
    if (!leaf) return nullptr;
    const auto entry = leaf->find(key);
    return entry == leaf->end() ? nullptr : &entry->second;
  }
  Value& operator[](const Key& key) { return get_mutable_leaf(root_, compute_hash(key))[key]; }
  void erase(const Key& key) { get_mutable_leaf(root_, compute_hash(key)).erase(key); }

  // Visits at least the values that are missing or different in `other`.
  void for_each_not_shared_with(const SharedMap& other, auto visit) const {
    visit_unshared_values(root_, &other.root_, visit);
  }
  void for_each(auto visit) const { for_each_not_shared_with({}, visit); }

 private:
  static constexpr std::size_t fanout = 16;
  using Leaf = std::map<Key, Value, std::less<>>;
  template <class Child>
  using Branch = std::array<std::shared_ptr<Child>, fanout>;

  template <class Lookup>
  static std::size_t compute_hash(const Lookup& key) {
    return std::hash<Lookup>{}(key);
  }

  template <class Node>
  static const Leaf* find_leaf(const Node& node, std::size_t hash) {
    if constexpr (std::same_as<Node, Leaf>) {
      return &node;
    } else {
      const auto& child = node[hash % fanout];
      return child ? find_leaf(*child, hash / fanout) : nullptr;
    }
  }

  template <class Node>
  static Leaf& get_mutable_leaf(Node& node, std::size_t hash) {
    if constexpr (std::same_as<Node, Leaf>) {
      return node;
    } else {
      return get_mutable_leaf(copy_if_shared(node[hash % fanout]), hash / fanout);
    }
  }

  // `other_node` is the node at the same position in the other map, or null.
  template <class Node>
  static void visit_unshared_values(const Node& node, const Node* other_node, auto& visit) {
    if constexpr (std::same_as<Node, Leaf>) {
      for (const auto& [key, value] : node) visit(value);
    } else {
      for (std::size_t index = 0; index < fanout; ++index) {
        const auto* other_child = other_node ? (*other_node)[index].get() : nullptr;
        if (node[index] && node[index].get() != other_child) visit_unshared_values(*node[index], other_child, visit);
      }
    }
  }

  Branch<Branch<Branch<Leaf>>> root_;
};

}  // namespace mq::metadata
