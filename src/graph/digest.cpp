#include "graph/digest.h"

#include <fmt/core.h>

#include "base/text.h"
#include "graph/fold.h"
#include "graph/op_def.h"
#include "graph/printer.h"

namespace frit::graph {
namespace {

std::string key_of(const Digest& digest) { return frit::to_string(digest); }

// A name's key includes the name's length, so that no name can pass for the text around it.
std::string key_of(const std::string& name) { return fmt::format("{}:{}", name.size(), name); }

std::string key_of(const Port& port) {
  const auto dimension_key = [](const Dimension& dimension) {
    return dimension.index() == 0 ? std::to_string(std::get<int64_t>(dimension))
                                  : key_of(std::get<std::string>(dimension));
  };
  const auto& [name, dtype, shape] = port.declared;
  return fmt::format("{} {} {} {} {}{}", key_of(name), dtype_name(dtype), port.value, port.is_typed,
                     shape ? join(*shape, ",", dimension_key) : "?",
                     port.holds_sequence ? " sequence" : "");
}

std::string key_of(const Node& node) {
  std::string key = node.op->name() + list_text(node.inputs) + list_text(node.outputs) +
                    key_of(to_string(node.attributes)) + key_of(node.origin) +
                    join(node.axis_names, ",");
  for (const auto& [name, attribute] : node.attributes) {
    const auto* tensor = std::get_if<ConstantPtr>(&attribute);
    if (tensor != nullptr) key += content_key(constant_value(*tensor));
  }
  for (const Body& body : node.bodies) {
    key += fmt::format("({} {})", key_of(digest(*body.graph)), body.capture_count);
  }
  return key;
}

std::string key_of(const sym::Source& source) {
  return fmt::format("{} {} {} {} {} {} {} {}", static_cast<int>(source.kind), source.position,
                     source.axis, key_of(source.tensor), key_of(source.name), source.is_inner,
                     source.is_data, source.is_truth);
}

}  // namespace

std::string content_key(const Value& value) {
  return fmt::format("{}{}{}{}", dtype_name(value.type.dtype), sym::to_string(value.type.shape),
                     value.contents ? sym::to_string(*value.contents) : "",
                     value.constant ? key_of(value.constant->digest()) : "");
}

Digest digest(const Graph& graph) {
  const auto keys = [](const auto& items) {
    return join(items, ";", [](const auto& item) { return key_of(item); });
  };
  const auto value_key = [](const Value& value) {
    return key_of(value.name) + content_key(value) +
           (value.given_strides ? sym::to_string(*value.given_strides) : "");
  };
  return frit::digest(fmt::format("{}|{}|{}|{}|{}|{}", join(graph.values, ";", value_key),
                                  keys(graph.nodes), keys(graph.inputs), keys(graph.outputs),
                                  keys(graph.parameters), graph.is_general));
}

}  // namespace frit::graph
