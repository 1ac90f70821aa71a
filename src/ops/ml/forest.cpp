// Reads a forest from attributes. Every branch that comes out is in range.
#include "ops/ml/forest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "tensor/strings.h"

namespace frit::ops {
namespace {

// Leaves room for the splits that a test of a set becomes, and for two nodes for each split.
constexpr int64_t kMaxForestEntries = int64_t{1} << 28;

// In the order of `Forest::Test`.
constexpr auto kTestNames = std::to_array<std::string_view>(
    {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"});

Reals numbers_of(const graph::Call& call, std::string_view name) {
  const ConstantPtr constant = elements_attribute(call, name);
  if (!constant) return {};
  if (is_coded(constant->dtype()))
    call.invalid(fmt::format("has {} in {}", dtype_name(constant->dtype()), name));
  if (constant->size() > kMaxForestEntries)
    call.unsupported(fmt::format("has over {} entries in {}", kMaxForestEntries, name));
  if (constant->dtype() == DType::kFloat32) {
    const std::vector<float> singles = to_vector<float>(constant);
    return {singles.begin(), singles.end()};
  }
  const Memory memory = constant->data();
  Reals numbers(constant->size());
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = Scalar::load(constant->dtype(), memory.get(), static_cast<int64_t>(i)).real();
  return numbers;
}

// Reads lists that have an entry for each node, or for each vote.
struct Lists {
  Integers integers(std::string_view name) const {
    return checked(name, to_vector<int64_t>(elements_attribute(call, name)));
  }
  Integers flags(std::string_view name) const {
    return elements_attribute(call, name) ? integers(name) : Integers(length);
  }

  template <typename List>
  List checked(std::string_view name, List list) const {
    if (list.size() == length) return list;
    call.invalid(fmt::format("has {} entries in {}, but needs {}", list.size(), name, length));
  }

  const graph::Call& call;
  size_t length;
};

// The sets follow one another, with a NaN after each. The last NaN may be missing.
std::vector<Reals> read_sets(const graph::Call& call) {
  std::vector<Reals> sets(1);
  for (const double member : numbers_of(call, "membership_values")) {
    if (std::isnan(member)) {
      sets.emplace_back();
    } else {
      sets.back().push_back(member);
    }
  }
  if (sets.back().empty()) sets.pop_back();
  return sets;
}

Forest::Branch checked_branch(const graph::Call& call, const Forest& forest, int64_t position,
                              bool is_leaf) {
  const int64_t count = is_leaf ? forest.leaf_count : std::ssize(forest.splits);
  if (position < 0 || position >= count) {
    call.invalid(fmt::format("has a tree that leads to {} {}, which is out of range",
                             is_leaf ? "leaf" : "node", position));
  }
  return static_cast<Forest::Branch>(is_leaf ? ~position : position);
}

// Finds the nodes of the old forms, which go by a tree's id and an id within that tree.
class NodeFinder {
 public:
  NodeFinder(const graph::Call& call, const Integers& trees, const Integers& ids) : call_(call) {
    for (int i = 0; i < count_of(trees); ++i) entries_.push_back({{trees[i], ids[i]}, i});
    if (!std::ranges::is_sorted(entries_)) std::ranges::sort(entries_);
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twice == entries_.end()) return;
    call.invalid(
        fmt::format("has node {} twice in tree {}", twice->first.second, twice->first.first));
  }

  // Ids usually count up from 0, which tells where a node lies from the last one that was found.
  int find(int64_t tree, int64_t id) {
    const Key key(tree, id);
    last_ += entries_.empty()
                 ? 0
                 : static_cast<size_t>(id) - static_cast<size_t>(entries_[last_].first.second);
    if (last_ >= entries_.size() || entries_[last_].first != key) {
      last_ = std::ranges::lower_bound(entries_, key, {}, &Entry::first) - entries_.begin();
    }
    if (last_ < entries_.size() && entries_[last_].first == key) return entries_[last_].second;
    call_.invalid(fmt::format("refers to node {} of tree {}, which is out of range", id, tree));
  }

 private:
  using Key = std::pair<int64_t, int64_t>;
  using Entry = std::pair<Key, int>;

  const graph::Call& call_;
  std::vector<Entry> entries_;
  size_t last_ = 0;
};

// Adds a split or a leaf for each node, with no branches yet. Gives the branch that leads to each.
std::vector<Forest::Branch> add_old_nodes(const Lists& nodes, Forest& forest) {
  const Integers modes = nodes.integers("nodes_modes");
  const Integers features = nodes.integers("nodes_featureids");
  const Integers missing = nodes.flags("nodes_missing_value_tracks_true");
  const Reals thresholds =
      nodes.checked("nodes_values", reals_or_tensor(nodes.call, "nodes_values"));
  const std::vector<StringId> tests = map_to_vector(kTestNames, string_id);
  const StringId leaf = string_id("LEAF");
  std::vector<Forest::Branch> branches;
  for (size_t i = 0; i < nodes.length; ++i) {
    const auto mode = static_cast<StringId>(modes[i]);
    branches.push_back(mode == leaf ? ~forest.leaf_count++ : count_of(forest.splits));
    if (mode == leaf) continue;
    const auto test = std::ranges::find(tests, mode);
    if (test == tests.end()) nodes.call.invalid("has an unknown mode in nodes_modes");
    forest.splits.push_back({.feature = features[i],
                             .test = static_cast<Forest::Test>(test - tests.begin()),
                             .is_missing_true = missing[i] != 0,
                             .threshold = thresholds[i]});
  }
  return branches;
}

// A tree's root is its first node that is no child. A tree that has none has a cycle, which is
// refused later.
std::vector<int> find_roots(const Integers& trees, const std::vector<bool>& is_child) {
  std::vector<int> roots;
  std::set<int64_t> rooted;
  for (int i = 0; i < count_of(trees); ++i) {
    if (!is_child[i] && rooted.insert(trees[i]).second) roots.push_back(i);
  }
  return roots;
}

}  // namespace

Reals reals_or_tensor(const graph::Call& call, const std::string& name) {
  const std::string other = name + "_as_tensor";
  if (!elements_attribute(call, other)) return numbers_of(call, name);
  one_of_attributes(call, {name, other});
  return numbers_of(call, other);
}

Forest read_forest(const graph::Call& call) {
  const Reals thresholds = numbers_of(call, "nodes_splits");
  const Reals weights = numbers_of(call, "leaf_weights");
  Forest forest{.splits = std::vector<Forest::Split>(thresholds.size()),
                .sets = read_sets(call),
                .leaf_count = count_of(weights)};
  const Lists nodes{call, thresholds.size()};
  const Reals modes = nodes.checked("nodes_modes", numbers_of(call, "nodes_modes"));
  const Integers features = nodes.integers("nodes_featureids");
  const Integers missing = nodes.flags("nodes_missing_value_tracks_true");
  const Integers trues = nodes.integers("nodes_truenodeids");
  const Integers falses = nodes.integers("nodes_falsenodeids");
  const Integers true_leaves = nodes.integers("nodes_trueleafs");
  const Integers false_leaves = nodes.integers("nodes_falseleafs");
  int32_t sets = 0;
  for (size_t i = 0; i < nodes.length; ++i) {
    const bool is_known = modes[i] >= 0 && modes[i] <= static_cast<int>(Forest::Test::kMember);
    if (!is_known) call.invalid("has an unknown mode in nodes_modes");
    const auto test = static_cast<Forest::Test>(modes[i]);
    forest.splits[i] = {features[i],
                        test,
                        missing[i] != 0,
                        test == Forest::Test::kMember ? sets++ : 0,
                        thresholds[i],
                        checked_branch(call, forest, trues[i], true_leaves[i] != 0),
                        checked_branch(call, forest, falses[i], false_leaves[i] != 0)};
  }
  if (sets != count_of(forest.sets))
    call.invalid("needs a set in membership_values for each node that tests one");
  const Integers targets = Lists{call, weights.size()}.integers("leaf_targetids");
  for (int leaf = 0; leaf < forest.leaf_count; ++leaf)
    forest.votes.push_back({leaf, targets[leaf], weights[leaf]});
  for (const int64_t root : to_vector<int64_t>(elements_attribute(call, "tree_roots"))) {
    forest.roots.push_back(checked_branch(call, forest, root, false));
  }
  return forest;
}

Forest read_old_forest(const graph::Call& call, const std::string& prefix) {
  Forest forest;
  const Integers trees = to_vector<int64_t>(elements_attribute(call, "nodes_treeids"));
  const Lists nodes{call, trees.size()};
  const std::vector<Forest::Branch> branches = add_old_nodes(nodes, forest);
  NodeFinder finder(call, trees, nodes.integers("nodes_nodeids"));
  std::vector<bool> is_child(trees.size());
  for (const auto& [name, side] : {std::pair("nodes_truenodeids", &Forest::Split::if_true),
                                   {"nodes_falsenodeids", &Forest::Split::if_false}}) {
    const Integers children = nodes.integers(name);
    for (size_t i = 0; i < trees.size(); ++i) {
      if (branches[i] < 0) continue;
      const int child = finder.find(trees[i], children[i]);
      forest.splits[branches[i]].*side = branches[child];
      is_child[child] = true;
    }
  }
  for (const int root : find_roots(trees, is_child)) forest.roots.push_back(branches[root]);

  const Reals weights = reals_or_tensor(call, prefix + "weights");
  const Lists votes{call, weights.size()};
  const Integers vote_trees = votes.integers(prefix + "treeids");
  const Integers vote_nodes = votes.integers(prefix + "nodeids");
  const Integers targets = votes.integers(prefix + "ids");
  for (size_t i = 0; i < weights.size(); ++i) {
    // Old converters give weights to inner nodes too, where no row ends.
    const Forest::Branch branch = branches[finder.find(vote_trees[i], vote_nodes[i])];
    if (branch < 0) forest.votes.push_back({~branch, targets[i], weights[i]});
  }
  return forest;
}

}  // namespace frit::ops
