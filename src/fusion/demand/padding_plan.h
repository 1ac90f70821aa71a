// Decides which stages can run on a call's live tokens alone. A token is *live* if some query can
// see it as a key, or some stage that is not packed reads it. Every other token is padding.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "fusion/demand/masks.h"
#include "fusion/demand/row_reads.h"
#include "fusion/demand/tokens.h"

namespace frit::fusion {

struct PaddingPlan {
  struct PackedAttention {
    const Attention* attention;
    Tokens::Loops loops;
  };
  /// A load of a packed value by a stage that is not packed.
  struct Exit {
    int reader;  // the position of the definition
    bool is_inner;
    RowReads reads;
  };

  /// The values that hold only the live tokens' rows.
  std::map<ValueId, TokenAxes> values;
  /// The definitions that compute each token from that token's rows, and the token's indices there.
  std::map<int, Token> stages;
  std::vector<PackedAttention> attentions;
  std::vector<Exit> exits;
  /// Why each of the other attentions over these tokens needs the padded rows.
  std::vector<Remark> refusals;
};

/// All of `attentions` have a bias. With `skips_padding`, the range that dynamic quantisation finds
/// leaves padded rows out.
PaddingPlan plan_padding(const StageGraph& stage_graph, const Tokens& tokens, const Masks& masks,
                         const std::vector<Attention>& attentions, bool skips_padding);

}  // namespace frit::fusion
