// Which tokens a stage reads of a value, where the stage is not itself computed token by token. A
// classifier reads one position, and pooling reads the positions that its mask keeps.
#pragma once

#include <optional>
#include <vector>

#include "fusion/demand/slicer.h"
#include "fusion/demand/tokens.h"

namespace frit::fusion {

struct RowReads {
  /// The stage's loops on which the reads depend.
  std::vector<loop::Axis> loops;
  /// Ends with a store of `true` at each token that is read, as batch * length + position. The
  /// store names no value yet.
  loop::Body marking;
  /// For each product whose one factor is a mask, the positions in the reader's body of the product
  /// and of the mask. Such a product has to give 0 where the mask is 0, whatever the other factor
  /// is.
  std::vector<std::pair<int, int>> masked_products;
};

/// The reads of the load at position `load` in `body`, which is one of the reader's bodies. Gives
/// nothing if the load may need every token, or if only activations tell which tokens it needs.
std::optional<RowReads> find_row_reads(const Stage& reader, const loop::Body& body, int load,
                                       const TokenAxes& axes, const Expr& length,
                                       const std::vector<Source>& sources, sym::Facts& facts);

}  // namespace frit::fusion
