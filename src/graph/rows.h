// The combinations of dtypes and layouts that an operator supports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/call.h"
#include "graph/op_def.h"

namespace frit::graph {

/// The target of a row that every target supports.
inline constexpr std::string_view kAnyTarget = "any";

/// The rows that the definition lists, or else one row for each of the operator's dtypes.
std::vector<Row> rows_of(const OpDef& definition);

/// Refuses operands that no row allows. Returns the layout that the first result then has. With
/// no `target`, the rows of all targets count.
std::string match_row(const Call& call, std::string_view target = {});

/// Whether the text is a distinct capital letter for each of some axes.
bool is_layout(std::string_view text);
/// Says what is wrong with the listed rows, in words that complete "the definition of X ...". Empty
/// if nothing is wrong.
std::string_view fault_in_rows(const OpDef& definition);
std::string row_text(const std::vector<std::string>& input_names, const Row& row);

}  // namespace frit::graph
