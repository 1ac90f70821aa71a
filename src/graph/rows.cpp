#include "graph/rows.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"

namespace frit::graph {
namespace {

std::vector<DType> members(DTypeSet set) {
  std::vector<DType> dtypes(kDTypes.begin(), kDTypes.end());
  std::erase_if(dtypes, [&](DType dtype) { return !set.contains(dtype); });
  return dtypes;
}

std::string_view either(std::string_view usual, std::string_view other, bool takes_other) {
  return takes_other && !other.empty() ? other : usual;
}

std::string layouts_text(const std::string& usual, const std::string& for_unknown_sizes) {
  return (usual.empty() ? "" : " " + usual) +
         (for_unknown_sizes.empty() ? "" : " (" + for_unknown_sizes + " at unknown sizes)");
}

std::string dtypes_text(const std::vector<DType>& dtypes) {
  if (dtypes == members(kAnyType)) return "any";
  return dtypes == members(kAllTypes) ? "plain" : join(dtypes, "|", dtype_name);
}

void check_dtype_sets(const Call& call) {
  const OpDef& op = *call.node().op;
  std::optional<DType> shared;
  for (int i = 0; i < call.operand_count(); ++i) {
    if (!call.has(i)) continue;
    const OperandDef& operand = op.input_at(i);
    const DType dtype = call.dtype(i);
    if (!operand.dtypes) {
      if (shared.value_or(dtype) != dtype) {
        call.invalid(fmt::format("mixes {} and {}", dtype_name(*shared), dtype_name(dtype)));
      }
      shared = dtype;
    }
    if (const DTypeSet allowed = operand.dtypes.value_or(op.allowed_dtypes());
        !allowed.contains(dtype)) {
      fail<UnsupportedError>("node {} has {} for its input {}, where Frit supports {}",
                             call.node().origin, dtype_name(dtype), operand.name,
                             allowed.to_string());
    }
  }
}

bool allows(const Row& row, const Call& call, bool has_unknown_sizes) {
  for (int i = 0; i < call.operand_count(); ++i) {
    if (!call.has(i)) continue;
    const OperandForm& form = row.inputs[std::min(i, count_of(row.inputs) - 1)];
    if (!contains(form.dtypes, call.dtype(i))) return false;
    const std::string_view layout =
        either(form.layout, form.layout_for_unknown_sizes, has_unknown_sizes);
    const bool has_layout =
        call.layout(i).empty() ? count_of(layout) == call.rank(i) : call.layout(i) == layout;
    if (!layout.empty() && !has_layout) return false;
  }
  return true;
}

[[noreturn]] void refuse(const Call& call, std::string_view target) {
  const OpDef& op = *call.node().op;
  std::vector<std::string> given;
  for (int i = 0; i < call.operand_count(); ++i) {
    if (!call.has(i)) continue;
    const std::string layout = call.layout(i).empty() ? fmt::format("of rank {}", call.rank(i))
                                                      : std::string(call.layout(i));
    given.push_back(
        fmt::format("{}: {} {}", op.input_at(i).name, dtype_name(call.dtype(i)), layout));
  }
  const auto names = map_to_vector(op.inputs(), [](const OperandDef& input) { return input.name; });
  fail<UnsupportedError>(
      "node {} has {}, which is none of its rows{}:\n  {}", call.node().origin, join(given, ", "),
      target.empty() ? "" : fmt::format(" for the target {}", target),
      join(op.listed_rows(), "\n  ", [&](const Row& row) { return row_text(names, row); }));
}

}  // namespace

std::vector<Row> rows_of(const OpDef& definition) {
  if (!definition.listed_rows().empty()) return definition.listed_rows();
  std::vector<Row> rows;
  for (const DType dtype : members(definition.allowed_dtypes())) {
    rows.push_back({map_to_vector(definition.inputs(), [&](const OperandDef& input) {
      return OperandForm{members(input.dtypes.value_or(DTypeSet{dtype}))};
    })});
    const auto has_own = [](const OperandDef& input) { return input.dtypes.has_value(); };
    if (std::ranges::all_of(definition.inputs(), has_own)) break;
  }
  return rows;
}

std::string match_row(const Call& call, std::string_view target) {
  const std::vector<Row>& rows = call.node().op->listed_rows();
  if (rows.empty()) {
    check_dtype_sets(call);
    return {};
  }
  bool has_unknown_sizes = false;
  for (int i = 0; i < call.operand_count(); ++i) {
    has_unknown_sizes = has_unknown_sizes || (call.has(i) && !static_sizes(call.shape(i)));
  }
  // A single call is compiled for any sizes, but the caller knows the sizes.
  has_unknown_sizes = has_unknown_sizes && !call.node().has_known_sizes;
  for (const Row& row : rows) {
    const bool suits_target = target.empty() || row.target == kAnyTarget || row.target == target;
    if (!suits_target || !allows(row, call, has_unknown_sizes)) continue;
    return std::string(
        either(row.result_layout, row.result_layout_for_unknown_sizes, has_unknown_sizes));
  }
  refuse(call, target);
}

bool is_layout(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= 'A' && letter <= 'Z'; }) &&
         std::set(text.begin(), text.end()).size() == text.size();
}

std::string_view fault_in_rows(const OpDef& definition) {
  for (const Row& row : definition.listed_rows()) {
    if (row.inputs.size() != definition.inputs().size()) {
      return "has a row that lacks a form for each input";
    }
    if (row.target.empty()) return "has a row with no target";
    bool has_layouts =
        is_layout(row.result_layout) && is_layout(row.result_layout_for_unknown_sizes);
    for (const OperandForm& form : row.inputs) {
      if (form.dtypes.empty()) return "has a row that allows no dtype for an input";
      has_layouts =
          has_layouts && is_layout(form.layout) && is_layout(form.layout_for_unknown_sizes);
    }
    if (!has_layouts) return "has a layout that is not a distinct capital letter for each axis";
  }
  return {};
}

std::string row_text(const std::vector<std::string>& input_names, const Row& row) {
  std::vector<std::string> forms;
  for (size_t i = 0; i < row.inputs.size(); ++i) {
    const auto& [dtypes, layout, other_layout] = row.inputs[i];
    forms.push_back(input_names.at(i) + ": " + dtypes_text(dtypes) +
                    layouts_text(layout, other_layout));
  }
  const std::string result = layouts_text(row.result_layout, row.result_layout_for_unknown_sizes);
  return join(forms, ", ") + (result.empty() ? "" : " ->" + result) +
         (row.target == kAnyTarget ? "" : " on " + row.target);
}

}  // namespace frit::graph
