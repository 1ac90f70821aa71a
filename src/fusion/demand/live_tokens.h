// The tables that say, for each call, which tokens are live and where their packed rows are. The
// rows of a sequence follow one another in the order of their positions.
#pragma once

#include <vector>

#include "fusion/demand/padding_plan.h"
#include "fusion/demand/tables.h"

namespace frit::fusion {

/// Whether any query of the attentions sees the token as a key.
loop::Value is_seen(const std::vector<PaddingPlan::PackedAttention>& attentions, const Token& token,
                    const Masks& masks, Tables& tables, loop::Builder& builder);

class LiveTokens {
 public:
  LiveTokens(const PaddingPlan& plan, const Tokens& tokens, const Masks& masks, Tables& tables,
             sym::Facts& facts);

  /// Loads the row at which a sequence starts. The sequence after the last gives the number of
  /// rows.
  Instruction start_of(const Expr& sequence) const;

  struct Row {
    Expr index;  // 0 for a token that is not live
    loop::Value is_live;
  };
  /// Where `mask` is false, the token need not exist.
  Row row_of(const Token& token, std::optional<loop::Value> mask, loop::Builder& builder) const;
  Token token_of(const Expr& row, loop::Builder& builder) const;
  /// The position of the live token that has this number within its sequence. Any further number
  /// gives the last position.
  Expr position_of(const Expr& sequence, const Expr& number, loop::Builder& builder) const;

 private:
  using Loops = std::vector<loop::Axis>;

  Expr flat(const Token& token) const { return (token.batch * tokens_.length()) + token.position; }
  Token loop_over_tokens(Loops& loops) const;
  ValueId zeros(const Expr& count) const;
  ValueId find_wanted(const PaddingPlan& plan, const Masks& masks) const;
  void count_live(const PaddingPlan& plan, const Masks& masks, ValueId wanted);
  void list_live();

  const Tokens& tokens_;
  Tables& tables_;
  sym::Facts& facts_;
  ValueId counts_ = 0;   // for each token and for the end, how many live tokens come before it
  ValueId origins_ = 0;  // for each row, its token as batch * length + position
};

}  // namespace frit::fusion
