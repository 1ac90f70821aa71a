// The groups that a GPU computes with a running softmax. Such a group is found by what its stages
// compute, however a model spells them.
#pragma once

#include <cstdint>
#include <string_view>

#include "fusion/group.h"

namespace frit::cuda {

/// The positions of the group's stages. The last stage is a contraction of the weights, normalised
/// or not, with the values. Any stage but the maps may have any epilogue.
enum AttentionStage : uint8_t {
  kScores,      // a contraction whose columns are the keys
  kHighest,     // the maximum over the keys
  kWeights,     // exp(score - highest)
  kTotal,       // the sum over the keys
  kNormalised,  // optional: the weight times a number that is the same for a whole row
};

/// Why the members of a group that starts with a contraction are not the first stages of attention.
std::string_view why_not_attention(const fusion::StageGraph& stage_graph,
                                   const fusion::Group& group);

}  // namespace frit::cuda
