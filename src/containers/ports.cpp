#include "containers/ports.h"

#include "base/fail.h"
#include "base/ranges.h"

namespace frit::containers {
namespace {

using graph::Draft;
using PortKind = ContainerInfo::Kind;

std::vector<TensorInfo> parts_of(const ContainerInfo& container) {
  const TensorInfo& element = container.element;
  const auto part = [&](std::string_view suffix, DType dtype, size_t rank) {
    return TensorInfo{fmt::format("{}:{}", element.name, suffix), dtype,
                      std::vector<Dimension>(rank, std::string())};
  };
  std::vector<TensorInfo> parts{element};
  if (container.kind == PortKind::kSequence) {
    parts = {part("elements", element.dtype, 1), part("shapes", DType::kInt64, 2)};
  } else if (container.kind != PortKind::kTensor) {
    parts = {part("keys", container.key_dtype, 1),
             part("values", element.dtype, container.kind == PortKind::kMap ? 1 : 2)};
  }
  if (container.is_optional) parts.push_back(part("present", DType::kBool, 0));
  return parts;
}

LoweredValue::Kind lowered_kind(PortKind kind) {
  switch (kind) {
    case PortKind::kSequence: return LoweredValue::Kind::kPacked;
    case PortKind::kMap: return LoweredValue::Kind::kMap;
    case PortKind::kSequenceOfMaps: return LoweredValue::Kind::kMaps;
    default: return LoweredValue::Kind::kTensor;
  }
}

PortKind port_kind(LoweredValue::Kind kind) {
  if (LoweredValue::is_sequence(kind)) return PortKind::kSequence;
  if (kind == LoweredValue::Kind::kTensor) return PortKind::kTensor;
  return kind == LoweredValue::Kind::kMap ? PortKind::kMap : PortKind::kSequenceOfMaps;
}

BodySignature signature_of(const ContainerInfo& container) {
  return {.kind = lowered_kind(container.kind),
          .part_count = container.kind == PortKind::kTensor ? 1 : 2,
          .is_optional = container.is_optional};
}

}  // namespace

LoweredValue add_input_parts(ContainerInfo& container, const DraftWriter& writer) {
  Ids row;
  for (const TensorInfo& part : parts_of(container)) {
    row.push_back(writer.add_input());
    writer.draft().values[row.back()].name = part.name;
    writer.draft().scopes[writer.scope()].inputs.back() = {part, true, row.back()};
    container.parts.push_back(part.name);
  }
  if (container.kind == PortKind::kSequence)
    row[1] = writer.add("frit.PackedTable", {row[0], row[1]});
  return signature_of(container).gather(row);
}

bool gives_optional(const Draft::Port& port, const LoweredValue& lowered) {
  if (port.container) return port.container->is_optional;
  return !port.has_dtype && lowered.has_element != graph::kAbsent;
}

ContainerInfo add_output_parts(const Draft::Port& port, const LoweredValue& lowered,
                               const DraftWriter& writer) {
  ContainerInfo container = port.container.value_or(ContainerInfo{port.declared});
  container.kind = port_kind(lowered.kind);
  container.is_optional = gives_optional(port, lowered);
  Ids row = signature_of(container).spread(lowered, writer);
  if (container.kind == PortKind::kSequence) {
    // A packed sequence's table has one more column, in front.
    const graph::ValueId one = writer.integers({1});
    row[1] = writer.add("Slice", {row[1], one, writer.integers({INT64_MAX}), one});
  }
  for (const TensorInfo& part : parts_of(container)) {
    writer.add_output(row[container.parts.size()]).declared = part;
    container.parts.push_back(part.name);
  }
  return container;
}

}  // namespace frit::containers
