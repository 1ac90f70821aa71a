// Sequences and optionals as tensors. A container takes the cheapest form that can hold it, and the
// functions here write the statements that work on each form.
#pragma once

#include <optional>

#include "graph/draft_writer.h"

namespace frit::containers {

using graph::DraftWriter;
using graph::Ids;

/// What stands for one value of a file.
struct LoweredValue {
  enum class Kind : uint8_t {
    kTensor,  // one part
    kList,    // a part for each entry
    kSplit,   // the operands of a SplitToSequence that is not carried out
    kPacked,  // all the elements in one vector, and a table of shapes: see
              // ops/control/packed_sequence.h
  };

  Kind kind = Kind::kTensor;
  Ids parts;
  /// Of an optional, a scalar bool. Where it is false, the parts are there but mean nothing.
  graph::ValueId has_element = graph::kAbsent;
  /// Of a list that is empty.
  DType dtype = DType::kFloat32;
  /// Of a split.
  graph::Attributes attributes;

  static LoweredValue tensor(graph::ValueId value) { return {.parts = {value}}; }
  static LoweredValue list(Ids entries) {
    return {.kind = Kind::kList, .parts = std::move(entries)};
  }
};

/// How a form passes in and out of bodies, as a row of tensors.
struct BodySignature {
  LoweredValue::Kind kind = LoweredValue::Kind::kTensor;  // never a split
  int part_count = 1;
  bool is_optional = false;
  DType dtype = DType::kFloat32;

  static BodySignature of(const LoweredValue& lowered);
  /// Makes it fit for this form's element too, and returns whether that changed it.
  bool widen(const LoweredValue& lowered, const DraftWriter& writer);
  void pack();

  int size() const { return part_count + (is_optional ? 1 : 0); }
  Ids spread(const LoweredValue& lowered, const DraftWriter& writer) const;
  LoweredValue gather(std::span<const graph::ValueId> row) const;
};

/// An optional does for its element wherever one is wanted, and fails the call if it has none.
LoweredValue element_of(const LoweredValue& lowered, const DraftWriter& writer);
graph::ValueId as_tensor(const LoweredValue& lowered, const DraftWriter& writer);
/// A list, if its length is known now.
std::optional<Ids> entries_of(const LoweredValue& sequence, const DraftWriter& writer);
/// The sequence, but only in calls where the scalar bool `condition` is true.
LoweredValue checked(const LoweredValue& lowered, graph::ValueId condition, const std::string& need,
                     const DraftWriter& writer);

// A position that may be left out is then `kAbsent`.
graph::ValueId length_of(const LoweredValue& sequence, const DraftWriter& writer);
graph::ValueId entry_at(const LoweredValue& sequence, graph::ValueId position,
                        const DraftWriter& writer);
LoweredValue with_entry(const LoweredValue& sequence, graph::ValueId entry, graph::ValueId position,
                        const DraftWriter& writer);
LoweredValue without_entry(const LoweredValue& sequence, graph::ValueId position,
                           const DraftWriter& writer);
/// `attributes` are ConcatFromSequence's.
graph::ValueId concatenated(const LoweredValue& sequence, const graph::Attributes& attributes,
                            const DraftWriter& writer);

}  // namespace frit::containers
