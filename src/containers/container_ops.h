// ONNX's operators on sequences, maps and optionals, and those whose bodies only have to be put in
// their place. A draft keeps these operators as the file has them, so that the draft saves as it
// was read. The operators are in no registry: `to_tensor_graph` takes them out.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/op_def.h"

namespace frit::containers {

/// The definition of such an operator with this name. Null for any other name.
const graph::OpDef* find_container_op(std::string_view name);
bool is_container_op(const graph::OpDef& op);

/// What an optional could hold. A draft has this type as the text of Optional's attribute "type":
/// "float32", or "sequence of float32".
struct ElementType {
  DType dtype = DType::kFloat32;
  bool is_sequence = false;

  static std::optional<ElementType> from_text(std::string_view text);
  std::string text() const;
};

}  // namespace frit::containers
