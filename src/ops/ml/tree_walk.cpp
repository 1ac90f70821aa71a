// Runs a compiled forest. Threads share the rows, or the trees if the rows are few. Each row adds
// its leaves in the trees' order, so its sums do not depend on the other rows, the threads or the
// width of the vectors.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "ops/ml/forest.h"
#include "ops/ml/forest_tables.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// A single row walks up to this many trees at once.
constexpr int64_t kMostWalks = 256;
// Fewer rows than this would leave too many of a crown's lanes idle. Each row then walks many trees
// at once.
constexpr int64_t kLeastTileRows = 12;
// The tiles of a block pass through each tree together, so that a large tree is fetched once for
// them all. The block's keys have to stay in the second-level cache.
constexpr int64_t kBlockBytes = int64_t{128} << 10;
// A forest that fits the cache beside the keys needs no blocks, and does best with its keys in the
// first-level cache.
constexpr int64_t kCachedForestBytes = int64_t{256} << 10;

int64_t parts_in(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

int64_t keys_in_tile(int64_t features) { return std::max<int64_t>(features, 1) * kTileRows; }

template <typename Entry>
std::span<const Entry> table_of(const View& bytes) {
  return {elements_at<Entry>(bytes.data), bytes.bytes() / sizeof(Entry)};
}

// Takes the rows of a tile through a crown, with up to 8 vectors of them in registers.
template <typename Real, int kVectorBytes>
struct Crown {
  using Key = typename ForestTables<Real>::Key;
  using Signed = std::make_signed_t<Key>;
  using Keys [[gnu::vector_size(kVectorBytes)]] = Key;
  using SignedKeys [[gnu::vector_size(kVectorBytes)]] = Signed;
  static constexpr int kLanes = kVectorBytes / sizeof(Key);
  static constexpr int kVectors = std::min<int>(kTileRows / kLanes, 8);

  [[gnu::always_inline]] static void run(std::span<const typename ForestTables<Real>::Step> steps,
                                         Key start, const Key* keys, Key* places) {
    for (int first = 0; first < kTileRows; first += kVectors * kLanes) {
      // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template would drop the attribute
      Keys held[kVectors] = {};
#pragma GCC unroll 8
      for (Keys& vector : held) vector += start;
      for (const auto& step : steps) {
#pragma GCC unroll 8
        for (int i = 0; i < kVectors; ++i) {
          Keys own;
          std::memcpy(&own, keys + step.keys + first + (i * kLanes), sizeof own);
          const Keys if_here =
              reinterpret_cast<SignedKeys>(own - step.low) > static_cast<Signed>(step.span)
                  ? Keys{} + step.to
                  : Keys{} + step.from;
          held[i] = held[i] == step.from ? if_here : held[i];
        }
      }
#pragma GCC unroll 8
      for (int i = 0; i < kVectors; ++i)
        std::memcpy(places + first + (i * kLanes), &held[i], sizeof held[i]);
    }
  }
};

template <typename Real, int kVectorBytes>
class Walker {
  using Tables = ForestTables<Real>;
  using Key = typename Tables::Key;

 public:
  Walker(const exec::NativeCall& call, int64_t block_tiles, int worker)
      : call_(call),
        features_(elements_of<int64_t>(call.inputs[kTestedFeatures])),
        nodes_(elements_at<typename Tables::Node>(call.inputs[kNodes].data)),
        steps_(table_of<typename Tables::Step>(call.inputs[kSteps])),
        trees_(table_of<typename Tables::Tree>(call.inputs[kTrees])),
        votes_(table_of<typename Tables::Vote>(call.inputs[kVotes])),
        aggregate_(static_cast<Forest::Aggregate>(call.integer("aggregate"))),
        targets_(call.results[0]->view().shape[1]),
        tile_keys_(keys_in_tile(std::ssize(features_))),
        keys_(scratch_of<Key>(call, worker, block_tiles * tile_keys_).data()),
        poller_(call.cancellation) {}

  void run_block(int64_t first, int64_t count) {
    read_keys(first, count);
    const std::span<Real> totals = start_totals(first, count);
    const int64_t tiled = count % kTileRows < kLeastTileRows ? count - (count % kTileRows) : count;
    for (size_t tree = 0; tiled > 0 && tree < trees_.size(); ++tree)
      run_tiles(tree, tiled, totals.data());
    for (int64_t row = tiled; row < count; ++row)
      run_row(keys_of_row(row), &totals[row * targets_]);
    finish_totals(totals);
  }

  // Three steps serve a call of a few rows in place of `run_block`, and threads share the second.
  // `leaves` has an entry for each row and tree.
  void read_keys(int64_t first, int64_t count) {
    const View& rows = call_.inputs[kRows];
    for (int64_t row = 0; row < count; ++row) {
      const Real* numbers = elements_at<Real>(rows.data) + ((first + row) * rows.shape[1]);
      Key* keys = keys_of_row(row);
      for (size_t i = 0; i < features_.size(); ++i)
        keys[i * kTileRows] = Tables::key_of(numbers[features_[i]]);
    }
  }

  void find_leaves(int64_t rows, size_t first_tree, size_t tree_count, Key* leaves) {
    for (int64_t row = 0; row < rows; ++row) {
      find_row_leaves(keys_of_row(row), trees_.subspan(first_tree, tree_count),
                      leaves + (row * trees_.size()) + first_tree);
    }
  }

  void add_all_leaves(int64_t rows, const Key* leaves) {
    const std::span<Real> totals = start_totals(0, rows);
    for (int64_t row = 0; row < rows; ++row)
      add_leaves(trees_, leaves + (row * trees_.size()), &totals[row * targets_]);
    finish_totals(totals);
  }

 private:
  // A minimum or a maximum is NaN until it has a vote, and 0 if it gets none.
  std::span<Real> start_totals(int64_t first, int64_t count) const {
    const std::span<Real> totals =
        elements_of<Real>(call_.results[0]->view()).subspan(first * targets_, count * targets_);
    std::ranges::fill(totals,
                      adds_votes(aggregate_) ? Real{0} : std::numeric_limits<Real>::quiet_NaN());
    return totals;
  }

  void finish_totals(std::span<Real> totals) const {
    if (adds_votes(aggregate_)) return;
    std::ranges::replace_if(totals, [](Real total) { return std::isnan(total); }, Real{0});
  }

  Key* keys_of_row(int64_t row) const {
    return keys_ + (row / kTileRows * tile_keys_) + (row % kTileRows);
  }

  // Moves each place down to a leaf. The walks take their steps in turn, which hides each walk's
  // chain of dependent loads. A bit tells each walk that goes on: with a list of them, the address
  // of every store would wait for a load, and later loads would wait in turn. The walks' keys lie
  // `kStride` apart.
  template <int kStride>
  void walk(const Key* keys, std::span<Key> places) {
    const auto* const nodes = nodes_;
    std::array<uint64_t, kMostWalks / 64> words{};
    const std::span<uint64_t> unfinished = std::span(words).first((places.size() + 63) / 64);
    std::ranges::fill(unfinished, UINT64_MAX);
    unfinished.back() >>= -places.size() % 64;
    for (uint64_t any = 1; any != 0;) {
      poller_.count_step();
      any = 0;
      Key* own = places.data();
      for (uint64_t& word : unfinished) {
        uint64_t going = 0;
        for (uint64_t left = word; left != 0; left &= left - 1) {
          const size_t i = std::countr_zero(left);
          const auto node = nodes[own[i]];
          going |= uint64_t{node.children != own[i]} << i;
          own[i] = node.children + Key{keys[node.keys + (i * kStride)] - node.low > node.span};
        }
        any |= word = going;
        own += 64;
      }
    }
  }

  void add_votes(Key first, Real* totals) const {
    for (const auto* vote = &votes_[first]; vote->target != Tables::kNoTarget; ++vote) {
      Real& total = totals[vote->target];
      if (adds_votes(aggregate_)) {
        total += vote->weight;
      } else {
        total = aggregate_ == Forest::Aggregate::kMin ? std::fmin(total, vote->weight)
                                                      : std::fmax(total, vote->weight);
      }
      if (vote->is_last) break;
    }
  }

  // Where a tree's nodes lie, if the file lists the trees in turn and each from its root down, as
  // converters do. Only prefetching relies on it.
  std::span<const typename Tables::Node> likely_nodes(size_t tree) const {
    if (tree + 1 >= trees_.size() || trees_[tree].is_all_crown != 0) return {};
    const uint32_t first = nodes_[trees_[tree].root].children;
    const uint32_t end = nodes_[trees_[tree + 1].root].children;
    return {nodes_ + first, end > first ? end - first : 0};
  }

  // Each tile prefetches a share of the next tree, which is several times faster than to miss the
  // cache node by node, unless the rows are too few to reach most of that tree.
  void run_tiles(size_t tree, int64_t rows, Real* totals) {
    constexpr size_t kNodesInLine = 64 / sizeof(typename Tables::Node);
    constexpr int64_t kNodesReachedByRow = 32;
    auto coming = likely_nodes(tree + 1);
    if (std::ssize(coming) > rows * kNodesReachedByRow) coming = {};
    const size_t share = parts_in(std::ssize(coming), parts_in(rows, kTileRows));
    for (int64_t row = 0; row < rows; row += kTileRows) {
      const size_t length = std::min(share, coming.size());
      for (size_t i = 0; i < length; i += kNodesInLine) __builtin_prefetch(&coming[i], 0, 2);
      coming = coming.subspan(length);
      run_tile(trees_[tree], keys_of_row(row), std::min(rows - row, kTileRows),
               totals + (row * targets_));
    }
  }

  // The lanes past `count` hold any keys, which lead to some leaf all the same.
  void run_tile(const typename Tables::Tree& tree, const Key* keys, int64_t count, Real* totals) {
    poller_.count_step();
    alignas(kVectorBytes) std::array<Key, kTileRows> places;
    Crown<Real, kVectorBytes>::run(steps_.subspan(tree.first_step, tree.step_count), tree.start,
                                   keys, places.data());
    if (tree.is_all_crown == 0) walk<1>(keys, std::span(places).first(count));
    if (!votes_.empty()) {
      for (int64_t row = 0; row < count; ++row)
        add_votes(nodes_[places[row]].low, totals + (row * targets_));
      return;
    }
    totals += tree.target;
#pragma GCC unroll 4
    for (int64_t row = 0; row < count; ++row)
      totals[row * targets_] += std::bit_cast<Real>(nodes_[places[row]].low);
  }

  void run_row(const Key* keys, Real* totals) {
    for (auto rest = trees_; !rest.empty();) {
      const auto group = rest.first(std::min(std::ssize(rest), kMostWalks));
      rest = rest.subspan(group.size());
      std::array<Key, kMostWalks> leaves;
      find_row_leaves(keys, group, leaves.data());
      add_leaves(group, leaves.data(), totals);
    }
  }

  // Gives each leaf's `low`, for at most `kMostWalks` trees.
  void find_row_leaves(const Key* keys, std::span<const typename Tables::Tree> trees, Key* leaves) {
    std::array<Key, kMostWalks> places;
    std::ranges::transform(trees, places.begin(), &Tables::Tree::root);
    walk<0>(keys, std::span(places).first(trees.size()));
    for (size_t i = 0; i < trees.size(); ++i) leaves[i] = nodes_[places[i]].low;
  }

  // A single total stays in a register.
  void add_leaves(std::span<const typename Tables::Tree> trees, const Key* leaves,
                  Real* totals) const {
    const auto weight = [&](size_t i) { return std::bit_cast<Real>(leaves[i]); };
    if (!votes_.empty()) {
      for (size_t i = 0; i < trees.size(); ++i) add_votes(leaves[i], totals);
    } else if (targets_ > 1) {
      for (size_t i = 0; i < trees.size(); ++i) totals[trees[i].target] += weight(i);
    } else {
      Real total = *totals;
      for (size_t i = 0; i < trees.size(); ++i) total += weight(i);
      *totals = total;
    }
  }

  const exec::NativeCall& call_;
  std::span<const int64_t> features_;
  const typename Tables::Node* nodes_;
  std::span<const typename Tables::Step> steps_;
  std::span<const typename Tables::Tree> trees_;
  std::span<const typename Tables::Vote> votes_;
  Forest::Aggregate aggregate_;
  int64_t targets_;
  int64_t tile_keys_;
  Key* keys_;
  Poller poller_;
};

// A worker's share of the scratch, which has the keys of a block.
struct KeyPlace {
  const exec::NativeCall& call;
  int64_t block_tiles = 1;
  int worker = 0;
};

#ifdef __x86_64__
template <typename Real, typename Work>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] void with_avx2(const KeyPlace& place,
                                                              const Work& work) {
  work(Walker<Real, 32>(place.call, place.block_tiles, place.worker));
}

template <typename Real, typename Work>
[[gnu::target("avx512f,bmi,bmi2"), gnu::flatten]] void with_avx512(const KeyPlace& place,
                                                                   const Work& work) {
  work(Walker<Real, 64>(place.call, place.block_tiles, place.worker));
}
#endif

// Gives `work` a walker for the CPU's widest vectors.
template <typename Real, typename Work>
void with_walker(const KeyPlace& place, const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return with_avx512<Real>(place, work);
  if (__builtin_cpu_supports("avx2")) return with_avx2<Real>(place, work);
#endif
  work(Walker<Real, 16>(place.call, place.block_tiles, place.worker));
}

// The length of parts of at most `longest`, of which each thread gets the same number.
int64_t even_part(int64_t whole, int64_t longest, int threads) {
  return parts_in(whole, parts_in(whole, longest * threads) * threads);
}

template <typename Real>
void share_rows(const exec::NativeCall& call, int64_t rows, int64_t trees) {
  constexpr double kNanosecondsInTile = 3;
  const int64_t block_tiles =
      even_part(parts_in(rows, kTileRows), call.integer("block_tiles"), call.threads);
  const int64_t length = block_tiles * kTileRows;
  const auto run_blocks = [&](int64_t begin, int64_t end, int worker) {
    with_walker<Real>({call, block_tiles, worker}, [&](auto walker) {
      for (int64_t row = begin * length; row < end * length; row += length)
        walker.run_block(row, std::min(rows - row, length));
    });
  };
  call.parallel_for(parts_in(rows, length),
                    static_cast<double>(length * trees) * kNanosecondsInTile, run_blocks);
}

// In the scratch, the leaves follow the keys of one tile.
template <typename Real>
void share_trees(const exec::NativeCall& call, int64_t rows, int64_t trees) {
  // A walk's length follows the logarithm of its tree's size.
  constexpr double kNanosecondsForLevel = 2;
  const size_t nodes = table_of<typename ForestTables<Real>::Node>(call.inputs[kNodes]).size();
  const double nanoseconds = kNanosecondsForLevel * std::bit_width(nodes / trees);
  auto* const leaves = elements_at<typename ForestTables<Real>::Key>(call.scratch.view().data) +
                       keys_in_tile(call.inputs[kTestedFeatures].shape[0]);
  const int64_t length = even_part(trees, kMostWalks, call.threads);
  const auto find_leaves = [&](int64_t begin, int64_t end, int /*worker*/) {
    with_walker<Real>({call}, [&](auto walker) {
      for (int64_t tree = begin * length; tree < end * length; tree += length)
        walker.find_leaves(rows, tree, std::min(trees - tree, length), leaves);
    });
  };
  with_walker<Real>({call}, [&](auto walker) { walker.read_keys(0, rows); });
  call.parallel_for(parts_in(trees, length), static_cast<double>(length * rows) * nanoseconds,
                    find_leaves);
  with_walker<Real>({call}, [&](auto walker) { walker.add_all_leaves(rows, leaves); });
}

int64_t tree_count(int64_t table_bytes) {
  return table_bytes / static_cast<int64_t>(sizeof(ForestTables<float>::Tree));
}

template <typename Real>
void walk_trees_of(const exec::NativeCall& call) {
  const int64_t rows = call.inputs[kRows].shape[0];
  const int64_t trees = tree_count(call.inputs[kTrees].bytes());
  if (rows == 0) return;
  if (rows < kLeastTileRows && trees > 0) return share_trees<Real>(call, rows, trees);
  share_rows<Real>(call, rows, trees);
}

void walk_trees(const exec::NativeCall& call) {
  if (call.inputs[kRows].dtype == DType::kFloat32) return walk_trees_of<float>(call);
  walk_trees_of<double>(call);
}

graph::NativeUse tree_walk(Expansion& x) {
  const Expr rows = x.shape(kRows)[0];
  const Expr tiles = sym::ceil_div(rows, kTileRows);
  const int64_t key_bytes = dtype_size(x.dtype(kRows));
  const int64_t tile_bytes = keys_in_tile(x.shape(kTestedFeatures)[0].offset()) * key_bytes;
  const Expr leaf_bytes =
      sym::min(rows, kLeastTileRows) * tree_count(x.shape(kTrees)[0].offset()) * key_bytes;
  const bool is_cached = x.shape(kNodes)[0].offset() <= kCachedForestBytes;
  const int64_t block_tiles = is_cached ? 1 : std::max<int64_t>(kBlockBytes / tile_bytes, 1);
  return {
      .operands = x.inputs(),
      .results = {Type{x.dtype(kRows), {rows, x.integer("targets")}}},
      .attributes = {{"block_tiles", block_tiles}},
      .scratch_bytes = x.workers(tiles) * sym::min(tiles, block_tiles) * tile_bytes + leaf_bytes};
}

}  // namespace

void add_tree_walk(Registry& registry) {
  constexpr DTypeSet kBytes{DType::kUInt8};
  registry.add(OpDef("frit.WalkTrees",
                     "A compiled forest's sum, minimum or maximum for each row and target.")
                   .input("rows")
                   .input("features", kInt64Type)
                   .input("nodes", kBytes)
                   .input("steps", kBytes)
                   .input("trees", kBytes)
                   .input("votes", kBytes)
                   .output("totals")
                   .dtypes({DType::kFloat32, DType::kFloat64})
                   .required_attribute<int64_t>("aggregate")
                   .required_attribute<int64_t>("targets")
                   .native(tree_walk, walk_trees));
}

}  // namespace frit::ops
