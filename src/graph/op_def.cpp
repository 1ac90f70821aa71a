#include "graph/op_def.h"

#include <utility>

#include "base/ranges.h"
#include "graph/expansion.h"

namespace frit::graph {

OpDef::OpDef(std::string name, std::string summary)
    : name_(std::move(name)), summary_(std::move(summary)) {}
OpDef::OpDef(const OpDef&) = default;
OpDef::~OpDef() = default;

OpDef& OpDef::input(std::string_view name, std::optional<DTypeSet> dtypes) {
  inputs_.push_back({std::string(name), Arity::kRequired, dtypes});
  return *this;
}

OpDef& OpDef::optional_input(std::string_view name, std::optional<DTypeSet> dtypes) {
  inputs_.push_back({std::string(name), Arity::kOptional, dtypes});
  return *this;
}

OpDef& OpDef::variadic_input(std::string_view name, Arity arity, std::optional<DTypeSet> dtypes) {
  inputs_.push_back({std::string(name), arity, dtypes});
  return *this;
}

OpDef& OpDef::giving_sizes() {
  inputs_.at(inputs_.size() - 1).gives_sizes = true;
  return *this;
}

OpDef& OpDef::giving_a_size() {
  inputs_.back().is_scalar = true;
  return giving_sizes();
}

OpDef& OpDef::like_first() {
  inputs_.back().is_like_first = true;
  return *this;
}

OpDef& OpDef::as_factor() {
  inputs_.back().is_factor = true;
  return *this;
}

OpDef& OpDef::contiguous() {
  inputs_.at(inputs_.size() - 1).is_contiguous = true;
  return *this;
}

OpDef& OpDef::body(std::string_view name) {
  bodies_.push_back({.name = std::string(name)});
  return *this;
}

OpDef& OpDef::optional_body(std::string_view name) {
  bodies_.push_back({.name = std::string(name), .is_optional = true});
  return *this;
}

OpDef& OpDef::repeated_body(std::string_view name) {
  bodies_.push_back({.name = std::string(name), .is_repeated = true});
  return *this;
}

OpDef& OpDef::output(std::string_view name, Arity arity) {
  outputs_.push_back({std::string(name), arity});
  return *this;
}

OpDef& OpDef::dtypes(DTypeSet dtypes) {
  dtypes_ = dtypes;
  return *this;
}

OpDef& OpDef::overload(std::string_view other, bool (*applies)(const Call&)) {
  overloads_.emplace_back(other, applies);
  return *this;
}

std::string_view OpDef::overload_for(const Call& call) const {
  for (const auto& [other, applies] : overloads_) {
    if (applies(call)) return other;
  }
  return {};
}

OpDef& OpDef::detail(Detail detail) {
  detail_ = std::move(detail);
  return *this;
}

OpDef& OpDef::row(Row row) {
  rows_.push_back(std::move(row));
  return *this;
}

OpDef& OpDef::attribute(std::string_view name, Attribute default_value) {
  return add_attribute({std::string(name), std::move(default_value)});
}

OpDef& OpDef::number(std::string_view name, Attribute default_value) {
  return add_attribute(
      {.name = std::string(name), .value = std::move(default_value), .is_number = true});
}

OpDef& OpDef::add_attribute(AttributeDef attribute) {
  attributes_.push_back(std::move(attribute));
  return *this;
}

OpDef& OpDef::check(ValueCheck check) {
  value_check_ = [earlier = std::move(value_check_), check = std::move(check)](const Call& call) {
    if (earlier) earlier(call);
    check(call);
  };
  return *this;
}

OpDef& OpDef::trait(Trait trait) {
  traits_.push_back(trait);
  return *this;
}

OpDef& OpDef::shape(ShapeRule rule) {
  shape_rule_ = std::move(rule);
  return *this;
}

OpDef& OpDef::lower(Lowering lowering) {
  lowering_ = std::move(lowering);
  return *this;
}

OpDef& OpDef::decompose(const std::function<Handle(Expansion&)>& decomposition) {
  return decompose_all([=](Expansion& call) { return std::vector{decomposition(call)}; });
}

OpDef& OpDef::decompose_all(Decomposition decomposition) {
  decomposition_ = std::move(decomposition);
  return *this;
}

OpDef& OpDef::native(const std::function<NativeUse(Expansion&)>& use, exec::NativeKernel function) {
  is_native_ = true;
  if (function != nullptr) kernel(function);
  return decompose_all([=](Expansion& call) { return call.add_native(use(call)); });
}

OpDef& OpDef::kernel(exec::NativeKernel function) {
  native_ = std::make_shared<const exec::NativeOperator>(exec::NativeOperator{name_, function});
  return *this;
}

OpDef& OpDef::loop(LoopSignature signature) {
  loop_signature_ = std::move(signature);
  return *this;
}

OpDef& OpDef::selector(Selector selector) {
  selector_ = std::move(selector);
  return *this;
}

std::string_view OpDef::domain() const {
  const size_t dot = name_.rfind('.');
  return std::string_view(name_).substr(0, dot == std::string::npos ? 0 : dot);
}

std::string_view OpDef::short_name() const {
  return std::string_view(name_).substr(name_.rfind('.') + 1);
}

const OperandDef& OpDef::input_at(int position) const {
  return inputs_[std::min(position, count_of(inputs_) - 1)];
}

const std::string& OpDef::body_name(int position) const {
  return bodies_[std::min(position, count_of(bodies_) - 1)].name;
}

bool OpDef::has(Trait trait) const { return contains(traits_, trait); }

bool any_operator_has(std::span<const Node> nodes, Trait trait) {
  const auto in_body = [&](const Body& body) { return any_operator_has(body.graph->nodes, trait); };
  return std::ranges::any_of(nodes, [&](const Node& node) {
    return node.op->has(trait) || std::ranges::any_of(node.bodies, in_body);
  });
}

}  // namespace frit::graph
