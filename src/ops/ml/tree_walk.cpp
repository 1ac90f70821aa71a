// Runs a compiled forest. Threads share the rows, and each row takes the trees in their order, so
// its sums do not depend on the other rows, the threads or the width of the vectors.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ops/ml/forest.h"
#include "ops/ml/forest_tables.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// So many walks take their steps in turn, which hides each walk's chain of dependent loads.
constexpr int kWalks = 16;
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
    const bool adds = aggregate_ <= Forest::Aggregate::kSum;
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

  // Moves each of `kWalks` places down to a leaf. The walks' keys lie `kStride` apart.
  template <int kStride>
  void walk(const Key* keys, Key* places) {
    for (Key moved = 1; moved != 0;) {
      poller_.count_step();
      moved = 0;
#pragma GCC unroll 16
      for (int i = 0; i < kWalks; ++i) {
        const auto& node = nodes_[places[i]];
        const Key key = keys[node.keys + (i * kStride)];
        places[i] = node.children + (key - node.low > node.span ? 1 : 0);
        moved |= ~node.span;
      }
    }
  }

  void add_votes(Key first, Real* totals) const {
    for (const auto* vote = &votes_[first]; vote->target != Tables::kNoTarget; ++vote) {
      Real& total = totals[vote->target];
      if (aggregate_ <= Forest::Aggregate::kSum) {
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
    for (int64_t row = 0; row < count && tree.is_all_crown == 0; row += kWalks)
      walk<1>(keys + row, &places[row]);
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
    for (size_t first = 0; first < trees_.size(); first += kWalks) {
      const auto group = trees_.subspan(first, std::min<size_t>(trees_.size() - first, kWalks));
      std::array<Key, kWalks> places;
      for (size_t i = 0; i < places.size(); ++i)
        places[i] = group[std::min(i, group.size() - 1)].root;
      walk<0>(keys, places.data());
      for (size_t i = 0; i < group.size(); ++i) {
        const Key content = nodes_[places[i]].low;
        votes_.empty() ? void(totals[group[i].target] += std::bit_cast<Real>(content))
                       : add_votes(content, totals);
      }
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

// Some tiles, for one worker.
struct TileRange {
  const exec::NativeCall& call;
  int64_t begin;
  int64_t end;
  int worker;
};

template <typename Real, int kVectorBytes>
void run_tiles(const TileRange& range) {
  const int64_t rows = range.call.inputs[kRows].shape[0];
  const int64_t block_tiles =
      std::min(range.call.integer("block_tiles"), (rows + kTileRows - 1) / kTileRows);
  Walker<Real, kVectorBytes> walker(range.call, block_tiles, range.worker);
  const int64_t end = std::min(range.end * kTileRows, rows);
  for (int64_t row = range.begin * kTileRows; row < end; row += block_tiles * kTileRows) {
    walker.run_block(row, std::min(end - row, block_tiles * kTileRows));
  }
}

#ifdef __x86_64__
template <typename Real>
[[gnu::target("avx2"), gnu::flatten]] void run_tiles_with_avx2(const TileRange& range) {
  run_tiles<Real, 32>(range);
}

template <typename Real>
[[gnu::target("avx512f"), gnu::flatten]] void run_tiles_with_avx512(const TileRange& range) {
  run_tiles<Real, 64>(range);
}
#endif

template <typename Real>
void run_tiles_with_widest_vectors(const TileRange& range) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return run_tiles_with_avx512<Real>(range);
  if (__builtin_cpu_supports("avx2")) return run_tiles_with_avx2<Real>(range);
#endif
  run_tiles<Real, 16>(range);
}

void walk_trees(const exec::NativeCall& call) {
  constexpr double kNanosecondsForTree = 3;
  const int64_t rows = call.inputs[kRows].shape[0];
  const auto trees =
      static_cast<double>(table_of<ForestTables<float>::Tree>(call.inputs[kTrees]).size());
  const auto run = call.inputs[kRows].dtype == DType::kFloat32
                       ? run_tiles_with_widest_vectors<float>
                       : run_tiles_with_widest_vectors<double>;
  call.parallel_for(
      (rows + kTileRows - 1) / kTileRows, kTileRows * kNanosecondsForTree * trees,
      [&](int64_t begin, int64_t end, int worker) { run({call, begin, end, worker}); });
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
