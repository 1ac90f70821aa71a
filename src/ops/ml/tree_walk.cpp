// Runs a compiled forest. Threads share the rows, and each row takes the trees in their order, so
// its sums do not depend on the other rows, the threads or the width of the vectors.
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
constexpr size_t kMostWalks = 256;
// Fewer rows than this would leave too many of a crown's lanes idle. Each row then walks many trees
// at once.
constexpr int64_t kLeastTileRows = 12;
// The tiles of a block pass through each tree together, so that a large tree is fetched once for
// them all. The block's keys have to stay in the second-level cache.
constexpr int64_t kBlockBytes = int64_t{128} << 10;
// A forest that fits the cache beside the keys needs no blocks, and does best with its keys in the
// first-level cache.
constexpr int64_t kCachedForestBytes = int64_t{256} << 10;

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
      Keys held[kVectors] =
          {};  // NOLINT(modernize-avoid-c-arrays): a template would drop the attribute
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
        tile_keys_(std::max<int64_t>(std::ssize(features_), 1) * kTileRows),
        keys_(scratch_of<Key>(call, worker, block_tiles * tile_keys_).data()),
        poller_(call.cancellation) {}

  void run_block(int64_t first, int64_t count) {
    read_keys(first, count);
    const std::span<Real> totals =
        elements_of<Real>(call_.results[0]->view()).subspan(first * targets_, count * targets_);
    // A minimum or a maximum is NaN until it has a vote, and 0 if it gets none.
    const bool adds = adds_votes(aggregate_);
    std::ranges::fill(totals, adds ? Real{0} : std::numeric_limits<Real>::quiet_NaN());
    const int64_t tiled = count % kTileRows < kLeastTileRows ? count - (count % kTileRows) : count;
    for (const auto& tree : tiled > 0 ? trees_ : trees_.first(0)) {
      for (int64_t row = 0; row < tiled; row += kTileRows) {
        run_tile(tree, keys_of_row(row), std::min(tiled - row, kTileRows), &totals[row * targets_]);
      }
    }
    for (int64_t row = tiled; row < count; ++row)
      run_row(keys_of_row(row), &totals[row * targets_]);
    if (!adds)
      std::ranges::replace_if(totals, [](Real total) { return std::isnan(total); }, Real{0});
  }

 private:
  Key* keys_of_row(int64_t row) const {
    return keys_ + (row / kTileRows * tile_keys_) + (row % kTileRows);
  }

  void read_keys(int64_t first, int64_t count) {
    const View& rows = call_.inputs[kRows];
    for (int64_t row = 0; row < count; ++row) {
      const Real* numbers = elements_at<Real>(rows.data) + ((first + row) * rows.shape[1]);
      Key* keys = keys_of_row(row);
      for (size_t i = 0; i < features_.size(); ++i)
        keys[i * kTileRows] = Tables::key_of(numbers[features_[i]]);
    }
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
      const auto group = rest.first(std::min(rest.size(), kMostWalks));
      rest = rest.subspan(group.size());
      std::array<Key, kMostWalks> places;
      std::ranges::transform(group, places.begin(), &Tables::Tree::root);
      walk<0>(keys, std::span(places).first(group.size()));
      add_leaves(group, places.data(), totals);
    }
  }

  // A single total stays in a register.
  void add_leaves(std::span<const typename Tables::Tree> trees, const Key* places,
                  Real* totals) const {
    const auto weight = [&](size_t i) { return std::bit_cast<Real>(nodes_[places[i]].low); };
    if (!votes_.empty()) {
      for (size_t i = 0; i < trees.size(); ++i) add_votes(nodes_[places[i]].low, totals);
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

// Some blocks, for one worker.
struct BlockRange {
  const exec::NativeCall& call;
  int64_t block_tiles;
  int64_t begin;
  int64_t end;
  int worker;
};

template <typename Real, int kVectorBytes>
void run_blocks(const BlockRange& range) {
  Walker<Real, kVectorBytes> walker(range.call, range.block_tiles, range.worker);
  const int64_t length = range.block_tiles * kTileRows;
  for (int64_t row = range.begin * length; row < range.end * length; row += length) {
    walker.run_block(row, std::min(range.call.inputs[kRows].shape[0] - row, length));
  }
}

#ifdef __x86_64__
template <typename Real>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] void run_blocks_with_avx2(const BlockRange& range) {
  run_blocks<Real, 32>(range);
}

template <typename Real>
[[gnu::target("avx512f,bmi,bmi2"), gnu::flatten]] void run_blocks_with_avx512(
    const BlockRange& range) {
  run_blocks<Real, 64>(range);
}
#endif

template <typename Real>
void run_blocks_with_widest_vectors(const BlockRange& range) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return run_blocks_with_avx512<Real>(range);
  if (__builtin_cpu_supports("avx2")) return run_blocks_with_avx2<Real>(range);
#endif
  run_blocks<Real, 16>(range);
}

void walk_trees(const exec::NativeCall& call) {
  constexpr double kNanosecondsForTree = 3;
  const int64_t rows = call.inputs[kRows].shape[0];
  if (rows == 0) return;
  const auto trees =
      static_cast<double>(table_of<ForestTables<float>::Tree>(call.inputs[kTrees]).size());
  const auto run = call.inputs[kRows].dtype == DType::kFloat32
                       ? run_blocks_with_widest_vectors<float>
                       : run_blocks_with_widest_vectors<double>;
  const auto parts = [](int64_t whole, int64_t part) { return (whole + part - 1) / part; };
  // Each thread gets the same number of blocks.
  const int64_t tiles = parts(rows, kTileRows);
  const int64_t blocks = parts(tiles, call.integer("block_tiles") * call.threads) * call.threads;
  const int64_t block_tiles = parts(tiles, blocks);
  call.parallel_for(parts(tiles, block_tiles),
                    static_cast<double>(block_tiles * kTileRows) * kNanosecondsForTree * trees,
                    [&](int64_t begin, int64_t end, int worker) {
                      run({call, block_tiles, begin, end, worker});
                    });
}

graph::NativeUse tree_walk(Expansion& x) {
  const Expr rows = x.shape(kRows)[0];
  const Expr tiles = sym::ceil_div(rows, kTileRows);
  const int64_t tile_bytes = std::max<int64_t>(x.shape(kTestedFeatures)[0].offset(), 1) *
                             kTileRows * dtype_size(x.dtype(kRows));
  const bool is_cached = x.shape(kNodes)[0].offset() <= kCachedForestBytes;
  const int64_t block_tiles = is_cached ? 1 : std::max<int64_t>(kBlockBytes / tile_bytes, 1);
  return {.operands = x.inputs(),
          .results = {Type{x.dtype(kRows), {rows, x.integer("targets")}}},
          .attributes = {{"block_tiles", block_tiles}},
          .scratch_bytes = x.workers(tiles) * sym::min(tiles, block_tiles) * tile_bytes};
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
