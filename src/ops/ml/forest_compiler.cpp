// Compiles a forest to its tables, in time and memory that follow the size of its description.
// Nodes may be shared, within a tree and between trees.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ops/ml/forest.h"
#include "ops/ml/forest_tables.h"

namespace frit::ops {
namespace {

using Branch = Forest::Branch;
using Test = Forest::Test;

// A step of a crown takes a row about a tenth of the time that a node of a walk does. So a tree of
// up to this many splits is quicker as a crown than by its depth.
constexpr int kMaxWholeCrown = 80;
// The first five levels of any other tree cost less as a crown, and the sixth would cost more.
constexpr int kCrownOfLargeTree = 31;

// What lies below a branch.
struct Subtree {
  static constexpr int64_t kMixed = -1;

  int splits = 0;  // counts no further than `kMaxWholeCrown` needs
  int64_t target = kMixed;
};

template <typename Real>
class ForestCompiler {
  using Tables = ForestTables<Real>;
  using Key = typename Tables::Key;

  // A test of a range of keys.
  struct Fork {
    Key low = 0;
    Key span = 0;
    uint32_t keys = 0;
    std::array<Branch, 2> branches{};  // inside the range, and outside
  };

 public:
  ForestCompiler(const Expansion& x, const Forest& forest)
      : x_(x), forest_(forest), forks_(forest.splits.size()), leaves_(forest.leaf_count) {
    for (size_t i = 0; i < forest.splits.size(); ++i) {
      const Fork fork = fork_for(forest.splits[i]);
      forks_[i] = fork;
    }
    survey_leaves();
    survey_forks();
    const auto has_one_target = [&](Branch root) { return below(root).target != Subtree::kMixed; };
    const bool adds = adds_votes(forest.aggregate);
    if (adds && std::ranges::all_of(forest.roots, has_one_target)) {
      put_weights_in_leaves();
    } else {
      list_votes(adds);
    }
    for (const Fork& fork : forks_)
      std::ranges::for_each(fork.branches, [&](Branch branch) { add_node(branch); });
    is_in_crown_.resize(forks_.size());
    for (const Branch root : forest.roots) add_tree(root);
  }

  const Integers& features() const { return features_; }
  Handles operands(Handle rows) const {
    const auto table = [&](const auto& entries) {
      return x_.builder().constant(Constant::of(DType::kUInt8, entries));
    };
    return {rows,          x_.builder().constant(Constant::of(DType::kInt64, features_)),
            table(nodes_), table(steps_),
            table(trees_), table(votes_)};
  }

 private:
  uint32_t keys_of(int64_t feature) {
    if (feature < 0 || feature >= sym::kMaxSize)
      x_.invalid(fmt::format("tests feature {}, which is out of range", feature));
    const auto [entry, is_new] = columns_.try_emplace(feature, features_.size() * kTileRows);
    if (is_new) features_.push_back(feature);
    if (entry->second > UINT32_MAX) x_.unsupported("tests over 2^26 features");
    return static_cast<uint32_t>(entry->second);
  }

  // The key of the greatest number that is not above the threshold, and of the least that is not
  // below it. Keys of neighbouring numbers are neighbours.
  static std::pair<Key, Key> keys_around(double threshold) {
    const auto nearest = static_cast<Real>(threshold);
    const Key key = Tables::key_of(nearest);
    return {key - (nearest > threshold ? 1 : 0), key + (nearest < threshold ? 1 : 0)};
  }

  Fork fork_for(const Forest::Split& split) {
    Fork fork{.keys = keys_of(split.feature), .branches = {split.if_true, split.if_false}};
    bool has_missing = split.is_missing_true;
    if (split.test == Test::kNotEqual) {
      std::swap(fork.branches[0], fork.branches[1]);
      has_missing = !has_missing;
    }
    if (split.test == Test::kMember)
      return fork_for_set(fork, forest_.sets[split.set], has_missing);
    if (split.test == Test::kEqual || split.test == Test::kNotEqual || std::isnan(split.threshold))
      return fork_for_set(fork, {split.threshold}, has_missing);
    const auto [floor, ceiling] = keys_around(split.threshold);
    const Key nan = 0;
    if (split.test == Test::kAtMost || split.test == Test::kLess) {
      fork.low = has_missing ? nan : nan + 1;
      fork.span = (split.test == Test::kAtMost ? floor : ceiling - 1) - fork.low;
    } else {
      fork.low = split.test == Test::kAtLeast ? ceiling : floor + 1;
      fork.span = (has_missing ? nan : nan - 1) - fork.low;
    }
    return fork;
  }

  Fork fork_for_set(Fork fork, const Reals& members, bool has_missing) {
    std::vector<Key> keys(has_missing ? 1 : 0, 0);
    for (const double member : members) {
      const auto [floor, ceiling] = keys_around(member);
      if (floor == ceiling && !std::isnan(member)) keys.push_back(floor);
    }
    std::ranges::sort(keys);
    if (keys.empty()) fork.branches[0] = fork.branches[1];
    return keys.empty() ? fork : search(fork, keys);
  }

  // The first fork of a binary search for one of the keys, which ends at the branches of `ends`.
  Fork search(const Fork& ends, std::span<const Key> keys) {
    if (keys.size() == 1) return {keys[0], 0, ends.keys, ends.branches};
    const std::array halves{keys.first(keys.size() / 2), keys.subspan(keys.size() / 2)};
    Fork fork{0, halves[0].back(), ends.keys};
    for (int side = 0; side < 2; ++side) {
      const Fork half = search(ends, halves[side]);
      fork.branches[side] = count_of(forks_);
      forks_.push_back(half);
    }
    return fork;
  }

  const Subtree& below(Branch branch) const {
    return branch < 0 ? leaves_[~branch] : subtrees_[branch];
  }

  void survey_leaves() {
    std::vector<bool> has_vote(leaves_.size());
    for (const auto& [leaf, target, weight] : forest_.votes) {
      if (target < 0 || target >= forest_.targets)
        x_.invalid(fmt::format("has a weight for target {}, which is out of range", target));
      leaves_[leaf].target = has_vote[leaf] ? Subtree::kMixed : target;
      has_vote[leaf] = true;
    }
  }

  // A search in depth with a stack of its own, since a tree may be one long chain.
  void survey_forks() {
    enum class State : uint8_t { kNew, kOnPath, kDone };
    std::vector<State> states(forks_.size());
    subtrees_.resize(forks_.size());
    const auto is_unfinished = [&](Branch branch) {
      return branch >= 0 && states[branch] != State::kDone;
    };
    std::vector<Branch> path;
    for (Branch start = 0; start < count_of(forks_); ++start) {
      if (is_unfinished(start)) path.push_back(start);
      while (!path.empty()) {
        const Branch fork = path.back();
        const std::array<Branch, 2>& branches = forks_[fork].branches;
        states[fork] = State::kOnPath;
        if (const auto next = std::ranges::find_if(branches, is_unfinished);
            next != branches.end()) {
          if (states[*next] == State::kOnPath) x_.invalid("has a tree with a cycle");
          path.push_back(*next);
          continue;
        }
        const Subtree& first = below(branches[0]);
        const Subtree& second = below(branches[1]);
        subtrees_[fork] = {std::min(1 + first.splits + second.splits, kMaxWholeCrown + 1),
                           first.target == second.target ? first.target : Subtree::kMixed};
        states[fork] = State::kDone;
        path.pop_back();
      }
    }
  }

  void put_weights_in_leaves() {
    contents_.resize(leaves_.size());
    for (const Forest::Vote& vote : forest_.votes)
      contents_[vote.leaf] = std::bit_cast<Key>(static_cast<Real>(vote.weight));
  }

  // A forest that votes for classes has mostly zeros at its leaves, which add nothing.
  void list_votes(bool adds) {
    std::vector<Forest::Vote> votes = forest_.votes;
    std::erase_if(votes, [&](const Forest::Vote& vote) { return adds && vote.weight == 0; });
    std::ranges::stable_sort(votes, {}, &Forest::Vote::leaf);
    contents_.resize(leaves_.size());
    votes_.push_back({0, Tables::kNoTarget, 1});
    for (size_t i = 0; i < votes.size(); ++i) {
      if (votes_.back().is_last) contents_[votes[i].leaf] = static_cast<Key>(votes_.size());
      const bool is_last = i + 1 == votes.size() || votes[i + 1].leaf != votes[i].leaf;
      votes_.push_back({static_cast<Real>(votes[i].weight), static_cast<uint32_t>(votes[i].target),
                        is_last ? 1U : 0U});
    }
  }

  // The two branches of fork i are the nodes 2i and 2i + 1, and the roots come after them all.
  uint32_t add_node(Branch branch) {
    const auto position = static_cast<uint32_t>(nodes_.size());
    if (branch < 0) {
      nodes_.push_back({contents_[~branch], ~Key{0}, 0, position});
    } else {
      const Fork& fork = forks_[branch];
      nodes_.push_back({fork.low, fork.span, fork.keys, 2 * static_cast<uint32_t>(branch)});
    }
    return position;
  }

  // Takes forks level by level. A fork that is shared goes into one crown alone, and only once.
  // Gives the nodes that stand for the crown's forks.
  std::vector<uint32_t> choose_crown(uint32_t root, Branch branch, bool& is_whole) {
    const size_t most = below(branch).splits <= kMaxWholeCrown ? kMaxWholeCrown : kCrownOfLargeTree;
    std::vector<uint32_t> crown;
    std::vector<std::pair<uint32_t, Branch>> queue{{root, branch}};
    for (size_t i = 0; i < queue.size(); ++i) {
      const auto [node, fork] = queue[i];
      if (fork < 0) continue;
      if (crown.size() == most || is_in_crown_[fork]) {
        is_whole = false;
        continue;
      }
      is_in_crown_[fork] = true;
      crown.push_back(node);
      for (int side = 0; side < 2; ++side)
        queue.emplace_back((2 * fork) + side, forks_[fork].branches[side]);
    }
    return crown;
  }

  // Adds the steps from a node on, each before those of its branches. Gives the node at which a row
  // leaves the crown if all those tests are true.
  uint32_t add_steps(uint32_t position, const std::vector<uint32_t>& crown) {
    if (!contains(crown, position)) return position;
    const typename Tables::Node node = nodes_[position];
    const size_t step = steps_.size();
    steps_.emplace_back();
    const uint32_t from = add_steps(node.children, crown);
    const uint32_t to = add_steps(node.children + 1, crown);
    steps_[step] = {node.low ^ Tables::kSignBit, node.span ^ Tables::kSignBit, node.keys, from, to};
    return from;
  }

  void add_tree(Branch branch) {
    const uint32_t root = add_node(branch);
    bool is_whole = true;
    const std::vector<uint32_t> crown = choose_crown(root, branch, is_whole);
    const auto first_step = static_cast<uint32_t>(steps_.size());
    const uint32_t start = add_steps(root, crown);
    trees_.push_back({root, first_step, static_cast<uint32_t>(crown.size()), start,
                      is_whole ? 1U : 0U, static_cast<uint32_t>(below(branch).target)});
  }

  const Expansion& x_;
  const Forest& forest_;
  std::vector<Fork> forks_;  // one for each split, and then the rest of the searches
  std::vector<Subtree> leaves_;
  std::vector<Subtree> subtrees_;
  std::vector<Key> contents_;  // the `low` of each leaf
  std::vector<bool> is_in_crown_;
  std::unordered_map<int64_t, size_t> columns_;

  Integers features_;
  std::vector<typename Tables::Node> nodes_;
  std::vector<typename Tables::Step> steps_;
  std::vector<typename Tables::Tree> trees_;
  std::vector<typename Tables::Vote> votes_;
};

template <typename Real>
Handles compiled_operands(const Expansion& x, const Forest& forest, Handle rows) {
  const ForestCompiler<Real> compiler(x, forest);
  if (!compiler.features().empty()) {
    const int64_t highest = std::ranges::max(compiler.features());
    x.env().require(sym::less(highest, rows.shape()[1]),
                    fmt::format("a column for feature {}, which a tree tests", highest));
  }
  return compiler.operands(rows);
}

}  // namespace

Handle evaluate_forest(const Expansion& x, const Forest& forest, Handle rows) {
  if (forest.targets < 1 || forest.targets >= ForestTables<float>::kNoTarget)
    x.invalid(fmt::format("has {} targets", forest.targets));
  const Handles operands = rows.dtype() == DType::kFloat32
                               ? compiled_operands<float>(x, forest, rows)
                               : compiled_operands<double>(x, forest, rows);
  const Handle totals =
      call("frit.WalkTrees", operands,
           {{"targets", forest.targets}, {"aggregate", static_cast<int64_t>(forest.aggregate)}});
  if (forest.aggregate != Forest::Aggregate::kAverage || forest.roots.empty()) return totals;
  return totals / totals.like(static_cast<double>(forest.roots.size()));
}

}  // namespace frit::ops
