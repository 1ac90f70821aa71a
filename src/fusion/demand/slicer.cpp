#include "fusion/demand/slicer.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::fusion {

std::vector<Source> find_sources(const StageGraph& stage_graph) {
  std::vector<Source> sources = map_to_vector(
      stage_graph.graph.values,
      [](const graph::Value& value) { return value.is_known() ? Source::kFixed : Source::kInput; });
  for (const Definition& definition : stage_graph.definitions) {
    Source& source = sources[definition.result()];
    if (!definition.stage.is_update()) source = Source::kFixed;
    for (const Instruction* load : definition.loads())
      source = std::max(source, sources[load->ref]);
    // The rows of a value with limits are not where an index would look for them.
    const bool multiplies_data = definition.stage.is_contraction() && source != Source::kFixed;
    if (multiplies_data || !definition.limits.empty()) source = Source::kActivation;
  }
  return sources;
}

void Slicer::Traits::add(const Traits& other) {
  source = std::max(source, other.source);
  for (const Symbol symbol : other.loops) append_unique(loops, symbol);
}

Slicer::Slicer(const Stage& stage, const loop::Body& body, const std::vector<Source>& sources,
               loop::Builder& builder)
    : body_(body), builder_(builder), copies_(body.size()) {
  for (const std::vector<loop::Axis>* axes : {&stage.axes, &stage.reduced}) {
    for (const loop::Axis& axis : *axes) stage_loops_.push_back(axis.index);
  }
  for (const Instruction& instruction : body) {
    Traits traits;
    if (instruction.op == Op::kAccumulator) traits.source = Source::kActivation;
    if (instruction.op == Op::kLoad) traits.source = sources[instruction.ref];
    for (const int operand : instruction.operands) {
      if (operand != loop::kNone) traits.add(traits_[operand]);
    }
    for (const Expr& index : instruction.index) {
      if (instruction.op != Op::kBind) traits.add(traits_of(index));
    }
    traits_.push_back(std::move(traits));
  }
}

Slicer::Traits Slicer::traits_of(const Expr& index) const {
  Traits traits;
  for (const Symbol symbol : index.symbols()) {
    if (symbol.kind == Symbol::Kind::kSize) continue;
    if (contains(stage_loops_, symbol)) {
      traits.add({.loops = {symbol}});
    } else {
      const int id = binder(symbol);
      traits.add(id == loop::kNone ? Traits{.source = Source::kActivation} : traits_[id]);
    }
  }
  return traits;
}

int Slicer::binder(Symbol symbol) const {
  const auto found = std::ranges::find_if(body_, [&](const Instruction& instruction) {
    return instruction.op == Op::kBind && instruction.index[0] == symbol;
  });
  return found == body_.end() ? loop::kNone : static_cast<int>(found - body_.begin());
}

bool Slicer::uses(int user, int id) const {
  std::vector<bool> is_used(body_.size());
  is_used[user] = true;
  for (int i = user; i > id; --i) {
    for (const int operand : body_[i].operands) {
      if (is_used[i] && operand != loop::kNone) is_used[operand] = true;
    }
  }
  return is_used[id];
}

void Slicer::copy_bind(int id) {
  const int operand = body_[id].operands[0];
  for (int i = 0; i < id; ++i) {
    if (body_[i].op == Op::kCheck && source(i) != Source::kActivation && uses(i, operand)) copy(i);
  }
  const Symbol symbol = *body_[id].index[0].symbol();
  const Expr copied = builder_.bind(copy(operand), builder_.facts().extent(symbol));
  bound_[symbol] = copied;
}

Expr Slicer::copy(const Expr& index) {
  for (const Symbol symbol : index.symbols()) {
    const int id = binder(symbol);
    if (id != loop::kNone && !bound_.contains(symbol)) copy_bind(id);
  }
  return sym::substitute(index, bound_);
}

loop::Value Slicer::copy(int id) {
  if (copies_[id]) return *copies_[id];
  Instruction instruction = body_[id];
  for (int& operand : instruction.operands) {
    if (operand != loop::kNone) operand = copy(operand).id;
  }
  for (Expr& index : instruction.index) index = copy(index);
  copies_[id] = builder_.add(std::move(instruction));
  return *copies_[id];
}

}  // namespace frit::fusion
