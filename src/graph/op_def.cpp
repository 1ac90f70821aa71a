#include "graph/op_def.h"

#include <utility>

#include "base/errors.h"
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

OpDef& OpDef::body(std::string_view name) {
  bodies_.push_back({.name = std::string(name)});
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

OpDef& OpDef::attribute(std::string_view name, Attribute default_value) {
  return add_attribute(name, std::move(default_value), AttributeDef::Presence::kDefaulted);
}

OpDef& OpDef::add_attribute(std::string_view name, Attribute value,
                            AttributeDef::Presence presence) {
  attributes_.push_back({std::string(name), std::move(value), presence});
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

OpDef& OpDef::native(const std::function<NativeForm(Expansion&)>& form) {
  return decompose_all([=](Expansion& call) { return call.add_native(form(call)); });
}

OpDef& OpDef::selector(Selector selector) {
  selector_ = std::move(selector);
  return *this;
}

const std::string& OpDef::body_name(int position) const {
  return bodies_[std::min(position, count_of(bodies_) - 1)].name;
}

bool OpDef::has(Trait trait) const { return contains(traits_, trait); }

void Registry::add(const OpDef& definition) {
  const auto refuse_if = [&](bool is_wrong, std::string_view why) {
    if (is_wrong) fail<ModelError>("the definition of {} {}", definition.name(), why);
  };
  const bool is_primitive = definition.lowering() != nullptr;
  refuse_if(is_primitive == (definition.decomposition() != nullptr),
            "must have either a lowering or a decomposition");
  refuse_if(is_primitive != (definition.shape_rule() != nullptr),
            "must have a shape rule if and only if it has a lowering");
  refuse_if(definition.outputs().empty(), "has no output");
  refuse_if(is_primitive && definition.outputs().size() > 1, "can lower only one output");
  refuse_if(!definitions_.emplace(definition.name(), definition).second, "is there already");
}

const OpDef* Registry::find(std::string_view name) const {
  const auto found = definitions_.find(name);
  return found == definitions_.end() ? nullptr : &found->second;
}

}  // namespace frit::graph
