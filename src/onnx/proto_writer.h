// Writes the messages of an ONNX file that hold no graph.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

#include "containers/container_ops.h"
#include "graph/draft.h"

namespace frit::onnx {

using Writer = protozero::pbf_writer;

/// `write_tensor` and `write_value_info` each add one field with the number `field` to `parent`.
void write_tensor(Writer& parent, uint32_t field, const std::string& name, const Constant& tensor,
                  const graph::RemarksPtr& remarks = nullptr);
void write_value_info(Writer& parent, uint32_t field, const std::string& name,
                      const graph::Draft::Port& port);

/// Adds the attribute to a NodeProto. A real becomes a float32.
void write_attribute(Writer& node, const std::string& name, const graph::Attribute& value);

/// Adds the type to a NodeProto, as Optional's attribute "type".
void write_element_type(Writer& node, const containers::ElementType& type);

}  // namespace frit::onnx
