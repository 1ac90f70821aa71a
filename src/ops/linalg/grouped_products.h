// Matrix products in which each row has chosen its own matrices from a stack, as the tokens of a
// mixture of experts do. Only the chosen matrices are read, and none is copied.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The sums over the depth of `rows` [tokens, choices, depth...] times the `weights` [groups,
/// columns, depth...] that `groups` [tokens, choices] names, as [tokens, choices, columns]. `rows`
/// may have one row for all of a token's choices. A result is never a 16-bit float.
Handle grouped_products(Handle rows, Handle weights, Handle groups);

/// Turns an operand [a, b, depth] into [a, b, blocks, fields, bytes]. That depth suits weights that
/// are decoded from bytes of this many fields, with a scale for each block: see block_products.h.
Handle in_blocks_of_fields(Handle operand, const Expr& blocks, const Expr& bytes, int64_t fields);

/// Computes the result of a frit.GroupedProducts in another way: the rows are sorted by their
/// groups, so that a *tile* of rows shares each pass over a matrix.
Handle grouped_products_in_tiles(Handle rows, Handle weights, Handle groups);

/// A term of the sum for one row and one column. The indices lack the depth, which `position` has.
loop::Value grouped_term(Element& e, Index row, Index column, const Index& position);

}  // namespace frit::ops
