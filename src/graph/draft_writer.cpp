#include "graph/draft_writer.h"

#include <array>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/call.h"

namespace frit::graph {

using graph::Draft;
using graph::ValueId;

DraftWriter::DraftWriter(Draft& draft, const graph::Registry& registry, int scope,
                         std::string origin, std::string name)
    : draft_(&draft),
      registry_(&registry),
      scope_(scope),
      origin_(std::move(origin)),
      name_(std::move(name)) {}

ValueId DraftWriter::add(std::string_view op, Ids operands, graph::Attributes attributes) const {
  return add_all(op, std::move(operands), std::move(attributes), 1).front();
}

Ids DraftWriter::add_all(std::string_view op, Ids operands, graph::Attributes attributes,
                         int result_count, std::vector<int> bodies) const {
  const graph::OpDef* definition = registry_->find(op);
  if (definition == nullptr) bug(fmt::format("there is no operator {}", op));
  Ids results(result_count);
  for (ValueId& result : results) {
    result = draft_->add(Draft::Value{.name = name_, .scope = scope_});
  }
  const int statement = draft_->add(Draft::Statement{.node = {.op = definition,
                                                              .inputs = std::move(operands),
                                                              .outputs = results,
                                                              .attributes = std::move(attributes),
                                                              .origin = origin_},
                                                     .scope = scope_,
                                                     .bodies = std::move(bodies)});
  graph::conform_to_definition(draft_->statements[statement].node);
  return results;
}

ValueId DraftWriter::scalar(DType dtype, int64_t number) const {
  return draft_->add_constant(
      Constant::of(dtype, {}, std::array{Scalar::from_integer(dtype, number)}));
}

ValueId DraftWriter::integers(const graph::Integers& numbers) const {
  const auto to_scalar = [](int64_t number) { return Scalar::from_integer(DType::kInt64, number); };
  return draft_->add_constant(
      Constant::of(DType::kInt64, {count_of(numbers)}, map_to_vector(numbers, to_scalar)));
}

ValueId DraftWriter::no_elements(DType dtype, const graph::Integers& shape) const {
  return draft_->add_constant(Constant::of(dtype, shape, {}));
}

ValueId DraftWriter::add_input() const {
  const ValueId input = draft_->add(Draft::Value{.name = name_, .scope = scope_});
  draft_->scopes[scope_].inputs.push_back({.declared = {.name = name_}, .value = input});
  return input;
}

Draft::Port& DraftWriter::add_output(ValueId value) const {
  return draft_->scopes[scope_].outputs.emplace_back(
      Draft::Port{.declared = {.name = name_}, .value = value});
}

}  // namespace frit::graph
