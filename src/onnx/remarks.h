// Reads and writes the doc_string and metadata_props that most of ONNX's messages have.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string_view>

#include "graph/draft.h"
#include "onnx/fields.h"

namespace frit::onnx {

/// The numbers of the two fields in one kind of message.
struct RemarkFields {
  uint32_t description;
  uint32_t properties;
};

inline constexpr RemarkFields kModelRemarks{fields::model::kDescription, fields::model::kMetadata};
inline constexpr RemarkFields kGraphRemarks{fields::graph::kDescription, fields::graph::kMetadata};
inline constexpr RemarkFields kNodeRemarks{fields::node::kDescription, fields::node::kMetadata};
inline constexpr RemarkFields kTensorRemarks{fields::tensor::kDescription,
                                             fields::tensor::kMetadata};
inline constexpr RemarkFields kValueRemarks{fields::value_info::kDescription,
                                            fields::value_info::kMetadata};

/// Null if the message has no remarks.
graph::RemarksPtr read_remarks(std::string_view message, RemarkFields numbers);
/// Reads the remarks of a NodeProto, without the entries that are Frit's own notes.
graph::RemarksPtr read_node_remarks(std::string_view message);

void write_remarks(protozero::pbf_writer& message, RemarkFields numbers,
                   const graph::RemarksPtr& remarks);

}  // namespace frit::onnx
