// How the text and the page both name the parts of a variant.
#pragma once

#include <string>
#include <vector>

#include "jit/function_index.h"

namespace frit::explain {

/// The number of each launch's kernel. Distinct kernels are numbered in the order of first use.
std::vector<int> number_kernels(const exec::ExecutionPlan& plan);
/// The arrays' types, such as "float32[batch, 384]".
std::string types_text(const jit::Variant& variant, const std::vector<int>& arrays);
/// The size of the launch's scratch. The text is empty if the launch needs no scratch.
std::string scratch_text(const jit::Variant& variant, const exec::Launch& launch);
/// The step's kind and the functions that it runs, such as "loop: function 1".
std::string host_step_name(const jit::Variant& variant, const exec::HostStep& host_step,
                           const jit::FunctionIndex& index);
/// A line for each copy between the host and a GPU that a host step makes, or that the guards make.
std::vector<std::string> copy_lines(const jit::Variant& variant, const exec::HostStep& host_step);
std::vector<std::string> guard_copy_lines(const jit::Variant& variant, const graph::Graph& source);
/// The guards, or the requirements, each with the node that asked.
std::vector<std::string> check_lines(const sym::Contract& contract, sym::Check::Kind kind);
std::vector<std::string> abbreviation_lines(const sym::Contract& contract);

inline constexpr std::string_view kNoVariant =
    "nothing is compiled yet: the model needs a call's inputs first";

/// Each function's text under its heading. A model that is just one function needs no heading.
std::string each_function(
    const jit::FunctionIndex& index,
    const std::function<std::string(const jit::FunctionIndex::Entry&)>& text_of);

}  // namespace frit::explain
