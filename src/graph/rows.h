// The combinations of dtypes and layouts that an operator supports.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/call.h"
#include "graph/op_def.h"

namespace frit::graph {

/// The only target so far. The interpreter runs whatever it does.
inline constexpr std::string_view kCpuTarget = "cpu";

/// Those that it lists, or else one for each of its dtypes.
std::vector<Row> rows_of(const OpDef& definition);

/// Refuses operands that no row allows. Returns the layout that the first result then has.
std::string match_row(const Call& call);

/// Whether it is a distinct capital letter for each of some axes.
bool is_layout(std::string_view text);
/// Completes "the definition of X ...", or is empty.
std::string_view fault_in_rows(const OpDef& definition);
std::string row_text(const std::vector<std::string>& input_names, const Row& row);

}  // namespace frit::graph
