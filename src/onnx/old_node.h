// A node of a file that is being rewritten in today's operators, and what such rewrites share.
#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/draft_writer.h"

namespace frit::onnx {

struct OldNode {
  graph::Draft::Statement& statement;
  graph::Node& node;
  const graph::DraftWriter& writer;
  int64_t opset;
  bool is_replaced = false;

  [[noreturn]] void invalid(std::string_view problem) const {
    fail<ModelError>("node {} {}", node.origin, problem);
  }
  [[noreturn]] void unsupported(std::string_view problem) const {
    fail<UnsupportedError>("node {} of opset {} {}, which Frit does not support", node.origin,
                           opset, problem);
  }

  graph::ValueId input(int position) const {
    if (position >= count_of(node.inputs) || node.inputs[position] == graph::kAbsent) {
      invalid(fmt::format("lacks its input {}", position));
    }
    return node.inputs[position];
  }

  /// Removes the attribute from the node, and returns the attribute's value.
  template <typename T>
  std::optional<T> take(std::string_view name) const {
    const auto found = node.attributes.find(name);
    if (found == node.attributes.end()) return std::nullopt;
    const graph::Attribute value = std::move(node.attributes.extract(found).mapped());
    if (const T* typed = std::get_if<T>(&value)) return *typed;
    invalid(fmt::format("has an attribute '{}' of the wrong type", name));
  }

  template <typename T>
  T take_required(std::string_view name) const {
    if (std::optional<T> value = take<T>(name)) return *value;
    invalid(fmt::format("lacks its attribute '{}'", name));
  }

  /// Refuses the node if it has an attribute that nothing has taken.
  void expect_no_attributes() const {
    if (node.attributes.empty()) return;
    invalid(fmt::format("has an unknown attribute '{}'", node.attributes.begin()->first));
  }

  void become(std::string_view op, graph::Ids operands, graph::Attributes attributes) {
    node.op = writer.registry().find(op);
    node.inputs = std::move(operands);
    node.attributes = std::move(attributes);
    is_replaced = true;
  }
};

/// How many axes `whole` has past the axes of `part`, if `part` begins at `axis`. The count is a
/// vector of one element.
graph::ValueId axes_past(const graph::DraftWriter& writer, graph::ValueId whole,
                         graph::ValueId part, int64_t axis);

/// The tensor with `count` more axes of size 1 at its end.
graph::ValueId with_trailing_ones(const graph::DraftWriter& writer, graph::ValueId tensor,
                                  graph::ValueId count);

}  // namespace frit::onnx
