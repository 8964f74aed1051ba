#include "schema/avro/compatibility.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>

#include "schema/avro/logical_types.h"

// Builds the graph of the reachable (reader, writer) pairs, and propagates each failure to the pairs that depend on it.
// Recursive types therefore need no assumption, and long chains of types need no stack.
namespace mq::schema::avro {
namespace {

constexpr std::size_t max_step_count = 2'000'000;
constexpr std::size_t max_reason_count = 100;

bool is_promotable(Type reader, Type writer) {
  const auto is_text = [](Type type) { return type == Type::bytes || type == Type::string; };
  return (writer >= Type::int32 && writer < reader && reader <= Type::float64) || (is_text(reader) && is_text(writer));
}

struct Reason {
  std::string_view type;
  std::string path;  // Relative to the pair.
  std::string description;
};

struct TypePair;

struct Dependency {
  TypePair* pair;
  std::size_t index;  // Of the reader's field or the writer's branch.
};

struct TypePair {
  const Node* reader = nullptr;
  const Node* writer = nullptr;
  std::vector<Dependency> dependencies;
  std::vector<TypePair*> dependents;
  std::size_t tolerated_failure_count = 0;  // Of dependencies. A reader's union needs only one compatible branch.
  bool has_failed = false;
  bool is_reported = false;
  const TypePair* reported_parent = nullptr;
  std::size_t index_in_parent = 0;
};

std::string get_path(const TypePair& pair) {
  std::vector<std::string> components;
  for (const TypePair* child = &pair; const TypePair* parent = child->reported_parent; child = parent) {
    if (parent->writer->type == Type::union_type) continue;
    if (parent->reader->type == Type::record)
      components.push_back(fmt::format("/fields/{}/type", child->index_in_parent));
    else if (parent->reader->type == Type::union_type)
      components.push_back(fmt::format(
          "/{}", std::ranges::find(parent->reader->branches, child->reader) - parent->reader->branches.begin()));
    else
      components.emplace_back(parent->reader->type == Type::array ? "/items" : "/values");
  }
  std::string path;
  for (const std::string& component : components | std::views::reverse) path += component;
  return path;
}

class Resolver {
 public:
  std::vector<std::string> find_errors(const Node& reader, const Node& writer) {
    TypePair& root = get_pair(reader, writer);
    std::vector<TypePair*> failed_pairs;
    for (std::size_t index = 0; index < pairs_.size(); ++index) {
      TypePair& pair = pairs_[index];
      visit_rules(
          *pair.reader, *pair.writer, [&](const auto&) { pair.has_failed = true; },
          [&](const Node& reader_part, const Node& writer_part, std::size_t part_index) {
            pair.dependencies.push_back({&get_pair(reader_part, writer_part), part_index});
            pair.dependencies.back().pair->dependents.push_back(&pair);
          });
      if (step_count_ > max_step_count)
        return {fmt::format("LIMIT_EXCEEDED at /: comparing the schemas takes more than {} steps", max_step_count)};
      if (selects_branch(pair)) {
        pair.has_failed = pair.dependencies.empty();
        pair.tolerated_failure_count = pair.dependencies.size() - 1;
      }
      if (pair.has_failed) failed_pairs.push_back(&pair);
    }
    for (std::size_t index = 0; index < failed_pairs.size(); ++index) {
      for (TypePair* dependent : failed_pairs[index]->dependents) {
        if (dependent->has_failed || dependent->tolerated_failure_count-- > 0) continue;
        dependent->has_failed = true;
        failed_pairs.push_back(dependent);
      }
    }
    return root.has_failed ? collect_reasons(root) : std::vector<std::string>();
  }

 private:
  // Finds the branches of a reader's union that a writer's type may match, without comparing every pair of branches.
  struct UnionIndex {
    std::vector<const Node*> unnamed_branches;
    std::multimap<std::string_view, const Node*> by_simple_name;
    std::multimap<Name, const Node*> by_alias;
  };

  static bool selects_branch(const TypePair& pair) {
    return pair.reader->type == Type::union_type && pair.writer->type != Type::union_type;
  }

  TypePair& get_pair(const Node& reader, const Node& writer) {
    constexpr std::size_t steps_per_dependency = 4;
    step_count_ += steps_per_dependency;
    TypePair*& pair = pairs_by_types_[{&reader, &writer}];
    if (!pair) {
      pair = &pairs_.emplace_back();
      pair->reader = &reader;
      pair->writer = &writer;
    }
    return *pair;
  }

  std::vector<const Node*> find_matching_branches(const Node& reader, const Node& writer) {
    const auto [entry, is_new] = union_indexes_.try_emplace(&reader);
    UnionIndex& index = entry->second;
    for (const Node* branch : reader.branches | std::views::take(is_new ? reader.branches.size() : 0)) {
      if (is_named(branch->type))
        index.by_simple_name.emplace(branch->name.simple_name, branch);
      else
        index.unnamed_branches.push_back(branch);
      for (const Name& alias : branch->aliases) index.by_alias.emplace(alias, branch);
      step_count_ += branch->aliases.size();
    }
    std::vector<const Node*> branches;
    for (const Node* branch : index.unnamed_branches)
      if (branch->type == writer.type || is_promotable(branch->type, writer.type)) branches.push_back(branch);
    if (!is_named(writer.type)) return branches;
    for (auto [match, end] = index.by_simple_name.equal_range(writer.name.simple_name); match != end; ++match)
      branches.push_back(match->second);
    for (auto [match, end] = index.by_alias.equal_range(writer.name); match != end; ++match)
      branches.push_back(match->second);
    return branches;
  }

  // Calls `fail(make_reason)` for each rule that the pair violates, and `depend(reader, writer, index)` for each pair
  // of their parts that has to be compared.
  template <class Fail, class Depend>
  void visit_rules(const Node& reader, const Node& writer, Fail fail, Depend depend) {
    if (writer.type == Type::union_type) {
      for (std::size_t index = 0; index < writer.branches.size(); ++index)
        depend(reader, *writer.branches[index], index);
      return;
    }
    if (reader.type == Type::union_type) {
      for (const Node* branch : find_matching_branches(reader, writer)) depend(*branch, writer, 0);
      return;
    }
    const auto describe_pair = [&] {
      return fmt::format("the reader has {}, and the writer has {}", describe_type(reader), describe_type(writer));
    };
    if (reader.type != writer.type) {
      if (!is_promotable(reader.type, writer.type)) fail([&] { return Reason{"TYPE_MISMATCH", "", describe_pair()}; });
      return;
    }
    step_count_ += reader.aliases.size() + reader.fields.size() + writer.symbols.size();
    if (reader.name.simple_name != writer.name.simple_name && !std::ranges::contains(reader.aliases, writer.name))
      fail([&] { return Reason{"NAME_MISMATCH", "/name", describe_pair()}; });
    if (reader.size != writer.size) fail([&] { return Reason{"FIXED_SIZE_MISMATCH", "/size", describe_pair()}; });
    if (reader.item_type) depend(*reader.item_type, *writer.item_type, 0);
    auto missing_symbols =
        writer.symbols | std::views::filter([&](auto symbol) { return !reader.find_member(symbol); });
    if (!reader.default_symbol && !missing_symbols.empty()) {
      fail([&] {
        std::string list;
        for (const std::string_view symbol : missing_symbols) list.append(list.empty() ? "" : ", ").append(symbol);
        return Reason{"MISSING_ENUM_SYMBOLS", "/symbols",
                      fmt::format("the reader's {} has no default and lacks {}", describe_type(reader), list)};
      });
    }
    for (std::size_t index = 0; index < reader.fields.size(); ++index) visit_field(reader, index, writer, fail, depend);
  }

  template <class Fail, class Depend>
  void visit_field(const Node& reader, std::size_t index, const Node& writer, Fail& fail, Depend& depend) {
    const Field& field = reader.fields[index];
    const auto fail_field = [&](std::string_view type, std::string_view cause) {
      fail([&] {
        return Reason{type, fmt::format("/fields/{}", index),
                      fmt::format("the reader's field '{}' of {} {}", field.name, reader.full_name, cause)};
      });
    };
    std::optional<std::uint32_t> writer_index = writer.find_member(field.name);
    step_count_ += field.aliases.size();
    for (const std::string_view alias : field.aliases) {
      const auto alias_index = writer.find_member(alias);
      if (alias_index && writer_index && alias_index != writer_index)
        return fail_field("NAME_MISMATCH", "matches several fields of the writer through its aliases");
      if (alias_index) writer_index = alias_index;
    }
    if (writer_index)
      depend(*field.type, *writer.fields[*writer_index].type, index);
    else if (!field.default_value)
      fail_field("READER_FIELD_MISSING_DEFAULT_VALUE", "has no default, and the writer lacks it");
  }

  std::vector<std::string> collect_reasons(TypePair& root) {
    std::vector<std::string> reasons;
    std::vector<TypePair*> queue{&root};
    root.is_reported = true;
    for (std::size_t index = 0; index < queue.size() && reasons.size() < max_reason_count; ++index) {
      const TypePair& pair = *queue[index];
      const auto add_reason = [&](const auto& make_reason) {
        if (reasons.size() == max_reason_count) return;
        const Reason reason = make_reason();
        const std::string path = get_path(pair) + reason.path;
        reasons.push_back(fmt::format("{} at {}: {}", reason.type, path.empty() ? "/" : path, reason.description));
      };
      visit_rules(*pair.reader, *pair.writer, add_reason, [](const Node&, const Node&, std::size_t) {});
      if (selects_branch(pair)) {
        add_reason([&] {
          return Reason{"MISSING_UNION_BRANCH", "",
                        "no branch of the reader's union can read the writer's " + describe_type(*pair.writer)};
        });
      }
      for (const auto [child, child_index] : pair.dependencies) {
        // The primitive types are shared, so their pairs are reported at each path.
        const bool is_shared = is_primitive(child->reader->type) && is_primitive(child->writer->type);
        if (!child->has_failed || (std::exchange(child->is_reported, true) && !is_shared)) continue;
        queue.push_back(is_shared ? &pairs_.emplace_back() : child);
        queue.back()->reader = child->reader;
        queue.back()->writer = child->writer;
        queue.back()->reported_parent = &pair;
        queue.back()->index_in_parent = child_index;
      }
    }
    return reasons;
  }

  std::deque<TypePair> pairs_;
  std::map<std::pair<const Node*, const Node*>, TypePair*> pairs_by_types_;
  std::map<const Node*, UnionIndex> union_indexes_;
  std::size_t step_count_ = 0;
};

}  // namespace

std::vector<std::string> find_resolution_errors(const Node& reader, const Node& writer) {
  return Resolver().find_errors(reader, writer);
}

}  // namespace mq::schema::avro
