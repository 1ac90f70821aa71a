#include "loop/printer.h"

#include <fmt/core.h>

#include "base/ranges.h"
#include "base/text.h"

namespace frit::loop {
namespace {

std::string_view kind_name(Stage::Kind kind) {
  if (kind == Stage::Kind::kMap) return "map";
  if (kind == Stage::Kind::kUpdate) return "update";
  if (kind == Stage::Kind::kLookup) return "lookup";
  return kind == Stage::Kind::kReduce ? "reduce" : "contract";
}

std::string instruction_text(const Instruction& instruction) {
  std::string text = fmt::format("{} {}", op_name(instruction.op), dtype_name(instruction.dtype));
  if (instruction.op == Op::kLiteral) text += " " + instruction.literal.to_string();
  if (instruction.ref != kNone) {
    text += fmt::format(" {}{}", instruction.is_access() ? "b" : "#", instruction.ref);
  }
  if (!instruction.index.empty()) text += sym::to_string(instruction.index);
  for (const int operand : instruction.operands) {
    if (operand != kNone) text += fmt::format(" %{}", operand);
  }
  return text;
}

std::string stage_text(const Stage& stage) {
  std::string text =
      fmt::format("  {} {} at level {}", kind_name(stage.kind), axes_text(stage.axes), stage.level);
  if (stage.is_window) text += ", a window";
  if (stage.has_panels()) text += fmt::format(", panels of {}", stage.panel);
  if (stage.run_length > 0) text += fmt::format(", runs of {}", stage.run_length);
  if (stage.precision) text += fmt::format(", in {}", dtype_name(*stage.precision));
  if (stage.condition != 1) text += ", if " + sym::to_string(stage.condition);
  text += "\n";
  if (stage.kind != Stage::Kind::kMap) {
    text +=
        fmt::format("    over {}\n{}", axes_text(stage.reduced), body_text(stage.inner, "      "));
  }
  for (int ref = 0; ref < count_of(stage.accumulators); ++ref) {
    const auto& [combine, term] = stage.accumulators[ref];
    text += fmt::format("      #{} {}= %{}\n", ref, op_name(combine), term);
  }
  return text + body_text(stage.body, "    ");
}

std::string buffer_text(const Buffer& buffer) {
  const std::string array =
      fmt::format("{}[{}]", dtype_name(buffer.dtype), sym::to_string(buffer.size));
  if (buffer.role == Buffer::Role::kScratch) {
    return fmt::format("scratch {} at {}", array, sym::to_string(buffer.offset));
  }
  return (buffer.role == Buffer::Role::kInput ? "input " : "output ") + array;
}

}  // namespace

std::string axes_text(const std::vector<Axis>& axes) {
  return "(" +
         join(axes, ", ",
              [](const Axis& axis) {
                return sym::default_name(axis.index) + " < " + sym::to_string(axis.extent);
              }) +
         ")";
}

std::string body_text(const Body& body, std::string_view indent) {
  std::string text;
  for (int id = 0; id < count_of(body); ++id) {
    text += fmt::format("{}%{} = {}\n", indent, id, instruction_text(body[id]));
  }
  return text;
}

std::string to_string(const Kernel& kernel) {
  std::string text = fmt::format("kernel of {} sizes, parallel {}, scratch {}\n", kernel.size_count,
                                 axes_text(kernel.outer), sym::to_string(kernel.scratch_bytes));
  for (int ref = 0; ref < count_of(kernel.buffers); ++ref) {
    text += fmt::format("  b{}: {}\n", ref, buffer_text(kernel.buffers[ref]));
  }
  return text + join(kernel.stages, "", stage_text);
}

std::string stage_names(const Kernel& kernel) {
  std::vector<std::string_view> names;
  for (const Stage& stage : kernel.stages) {
    if (!stage.is_lookup()) names.push_back(kind_name(stage.kind));
  }
  return join(names, ", ", [](std::string_view name) { return name; });
}

}  // namespace frit::loop
