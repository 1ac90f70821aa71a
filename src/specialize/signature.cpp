#include "specialize/signature.h"

#include <fmt/core.h>

#include "base/ranges.h"
#include "base/text.h"

namespace frit::specialize {

using sym::Expr;
using sym::Source;

namespace {

// Some exporters write the same placeholder for every size that they do not know.
bool is_name(std::string_view text) {
  return !text.empty() && text != "?" && text != "None" && text != "-1";
}

}  // namespace

Signature::Signature(const Request& request, graph::Builder& builder)
    : request_(request), builder_(builder), env_(builder.env()) {
  for (const Source& parameter : request.source.parameters) new_size(parameter);
  for (int i = 0; i < count_of(request.source.inputs); ++i) inputs_.push_back(declare(i));
}

graph::Handle Signature::use(int position) {
  const TensorInfo& declared = request_.source.inputs[position].declared;
  if (!declared.shape) return inputs_[position];
  const graph::Shape shape = inputs_[position].shape();
  env_.set_asker("input " + in_quotes(declared.name));
  for (int axis = 0; axis < count_of(shape); ++axis) {
    const auto* name = std::get_if<std::string>(&(*declared.shape)[axis]);
    if (name == nullptr || !is_name(*name)) continue;
    const sym::Condition agree =
        sym::equal(shape[axis], used_sizes_.try_emplace(*name, shape[axis]).first->second);
    // Knowing that the two sizes differ would gain nothing.
    if (env_.values() == nullptr || holds(agree, *env_.values())) env_.guard(agree);
  }
  return inputs_[position];
}

graph::Handle Signature::declare(int position) {
  const graph::Port& port = request_.source.inputs[position];
  if (port.is_typed) {
    const graph::Shape& shape = request_.source[port.value].type.shape;
    for (const Expr& size : shape) env_.facts().assume(sym::at_least(size, 0));
    return builder_.input(port.declared, shape, request_.source[port.value].given_strides);
  }
  TensorInfo declared = port.declared;
  if (!declared.shape) {
    const ExampleInputs::Input& given = request_.call->inputs[position];
    declared.dtype = given.dtype;
    declared.shape = std::vector<Dimension>(given.shape.size(), std::string());
  }
  graph::Shape shape;
  for (const Dimension& dimension : *declared.shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    if (name == nullptr) {
      shape.emplace_back(std::get<int64_t>(dimension));
      continue;
    }
    const bool has_own_name = is_name(*name) && !contains(taken_names_, *name);
    if (has_own_name) taken_names_.push_back(*name);
    shape.push_back(new_size({
        .position = position,
        .axis = count_of(shape),
        .tensor = declared.name,
        .name = printable(has_own_name ? *name
                                       : fmt::format("{}.shape[{}]", declared.name, shape.size())),
        .is_inner = request_.is_inner,
    }));
  }
  return builder_.input(declared, shape);
}

Expr Signature::new_size(const Source& source) {
  const ExampleInputs* call = request_.call;
  if (call == nullptr) return env_.new_size(source, std::nullopt);
  if (source.kind == Source::Kind::kArgument) {
    return env_.new_size(source, call->sizes[source.position]);
  }
  return env_.new_size(source, call->inputs[source.position].shape[source.axis]);
}

}  // namespace frit::specialize
