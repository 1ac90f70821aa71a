// A compiled forest: the tables that forest_compiler.cpp writes and tree_walk.cpp runs.
//
// A feature becomes a *key*, an unsigned integer in the order of the numbers, with 0 for NaN. Keys
// wrap around, so NaN lies next to both infinities, and every comparison with either treatment of
// NaN asks whether a key is in one range. A set takes a search of several such nodes.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace frit::ops {

/// The keys of this many rows lie side by side, for each feature that the forest tests. They fill
/// enough vectors to hide the latency of a comparison.
inline constexpr int64_t kTileRows = 64;

template <typename Real>
struct ForestTables {
  using Key = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  static constexpr Key kSignBit = ~(~Key{0} >> 1);

  /// Uses no float arithmetic, which might take a subnormal number for 0.
  static Key key_of(Real number) {
    const auto bits = std::bit_cast<Key>(number);
    const Key magnitude = bits & ~kSignBit;
    const Key key = bits == magnitude ? kSignBit + magnitude : kSignBit - magnitude;
    return magnitude > std::bit_cast<Key>(std::numeric_limits<Real>::infinity()) ? 0 : key;
  }

  /// A row moves on to node `children` if its key is from `low` to `low + span`, and otherwise to
  /// the node after that. A leaf takes every key and is its own child, so a row that is done stays
  /// put. A leaf's `low` is its weight if its tree has one target, and otherwise its first vote.
  struct Node {
    Key low;
    Key span;
    uint32_t keys;  // where the feature's keys begin in a tile
    uint32_t children;
  };

  /// The *crown* is the top of a tree, and is the whole of a small tree. All the rows of a tile
  /// take all the steps of the crown, in vectors. Each row holds the node at which it would leave
  /// the crown if all further tests were true. A step moves the rows that hold `from` and fail its
  /// test. `low` and `span` have their sign bits flipped, since AVX2 compares only signed integers.
  struct Step {
    Key low;
    Key span;
    Key keys;
    Key from;
    Key to;
  };

  struct Tree {
    uint32_t root;
    uint32_t first_step;
    uint32_t step_count;
    /// What each row holds before the first step.
    uint32_t start;
    /// Whether a row that leaves the crown is at a leaf.
    uint32_t is_all_crown;
    uint32_t target;
  };

  /// The votes of a leaf follow one another. A leaf that has none has one for the target
  /// `kNoTarget`.
  struct Vote {
    Real weight;
    Key target : (8 * sizeof(Key)) - 1;
    Key is_last : 1;
  };
  static constexpr uint32_t kNoTarget = INT32_MAX;
};

/// The operands of frit.WalkTrees. The tables are bytes, and `kVotes` is empty if each tree has one
/// target.
enum ForestOperand : uint8_t { kRows, kTestedFeatures, kNodes, kSteps, kTrees, kVotes };

}  // namespace frit::ops
