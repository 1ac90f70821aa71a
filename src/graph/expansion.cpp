#include "graph/expansion.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranges.h"
#include "graph/fold.h"
#include "tensor/tensor.h"

namespace frit::graph {

using loop::Op;

std::vector<Handle> Expansion::inputs() const {
  return map_to_vector(node().operands(), [&](ValueId id) { return Handle{builder_, id}; });
}

Handle Expansion::number(std::string_view name) const {
  const auto late = std::ranges::find(node().numbers, name);
  if (late == node().numbers.end()) return builder_->scalar(number_attribute(name));
  return {builder_, *(node().inputs.end() - (node().numbers.end() - late))};
}

bool Expansion::wants_output(int output) const {
  return output < output_count() && node().outputs[output] != kAbsent;
}

std::vector<Expr> Expansion::contents(int operand) const {
  if (std::optional<std::vector<Expr>> known = known_contents(operand)) return *known;
  return map_to_vector(int64_formulas(operand), [&](loop::Value element) {
    return builder_->formulas().integer(element, element);
  });
}

Shape Expansion::sizes(int operand) const {
  constexpr std::string_view kNeed = "no negative size";
  if (std::optional<std::vector<Expr>> known = known_contents(operand)) {
    for (const Expr& size : *known) env().require(sym::at_least(size, 0), kNeed);
    return *known;
  }
  return map_to_vector(int64_formulas(operand), [&](loop::Value element) {
    env().require(sym::at_least(builder_->formulas().integer(element, element), 0), kNeed);
    return builder_->formulas().size(element);
  });
}

// Files write "as far as it goes" as an extreme of int64, which leaves no room for arithmetic.
std::vector<Expr> Expansion::positions(int operand) const {
  if (std::optional<std::vector<Expr>> known = known_contents(operand)) {
    return map_to_vector(*known, [](const Expr& position) {
      return position.constant() ? sym::clamp(position, -2 * sym::kMaxSize, 2 * sym::kMaxSize)
                                 : position;
    });
  }
  return map_to_vector(int64_formulas(operand), [&](loop::Value element) {
    const loop::Value below = apply(Op::kMin, element, element.like(sym::kMaxSize));
    const loop::Value tame = apply(Op::kMax, below, element.like(-sym::kMaxSize));
    const bool is_size = element.instruction().op == Op::kIndex;
    return builder_->formulas().integer(is_size ? element : tame, element);
  });
}

Integers Expansion::integers(int operand) const {
  return map_to_vector(contents(operand), [&](const Expr& element) { return env().pin(element); });
}

std::vector<loop::Value> Expansion::formulas(int operand) const {
  // How many elements there are decides a rank, or something like a rank.
  const auto pin = [&](const Expr& size) { return env().pin(size); };
  if (element_count(map_to_vector(shape(operand), pin)) > kMaxReadElements) {
    unsupported(fmt::format("computes more than {} elements for its input {}", kMaxReadElements,
                            node().op->inputs()[operand].name));
  }
  std::optional<std::vector<loop::Value>> elements =
      builder_->formulas().elements(node().inputs[operand]);
  if (!elements) throw NeedsCut();
  return *elements;
}

void Expansion::require(loop::Value condition, std::string_view need) const {
  env().require(sym::equal(builder_->formulas().size(condition), 1), need);
}

Expr Expansion::count() const { return env().facts().new_index(sym::kMaxSize + 1); }

std::vector<Handle> Expansion::add_native(NativeUse use) const {
  use.attributes.insert(node().attributes.begin(), node().attributes.end());
  exec::Native native{.op = use.own_kernel ? use.own_kernel : node().op->native_operator(),
                      .attributes = std::move(use.attributes),
                      .scratch_bytes = use.scratch_bytes,
                      .takes_buffers = use.takes_buffers,
                      .moved = std::move(use.moved)};
  return builder_->add_host_step(
      {.op = node().op,
       .inputs = map_to_vector(use.operands, [](Handle operand) { return operand.id; }),
       .attributes = native.attributes,
       .action = std::move(native)},
      map_to_vector(use.results, value_of_type));
}

std::optional<std::vector<Expr>> Expansion::known_contents(int operand) const {
  const Value& given = value(operand);
  return given.constant ? constant_contents(*given.constant) : given.contents;
}

std::vector<loop::Value> Expansion::int64_formulas(int operand) const {
  return map_to_vector(formulas(operand),
                       [](loop::Value element) { return cast(element, DType::kInt64); });
}

std::optional<Expr> decided_by_inputs(Handle scalar) {
  if (scalar.value().contents) return scalar.value().contents->front();
  Formulas& formulas = scalar.builder->formulas();
  const std::optional<std::vector<loop::Value>> elements = formulas.elements(scalar.id);
  if (!elements || !formulas.reads_only_scalars(elements->front())) return std::nullopt;
  return formulas.size(elements->front());
}

}  // namespace frit::graph
