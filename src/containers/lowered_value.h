// Sequences, maps and optionals as tensors. A container takes the cheapest representation that can
// hold it, and the functions here write the statements that work on each representation.
#pragma once

#include <optional>

#include "graph/draft_writer.h"

namespace frit::containers {

using graph::DraftWriter;
using graph::Ids;

/// The tensors that stand for one value of a file.
struct LoweredValue {
  enum class Kind : uint8_t {
    kTensor,  // one part
    kList,    // a part for each entry
    kSplit,   // the operands of a SplitToSequence that is not carried out
    kPacked,  // all the elements in one vector, and a table of shapes: see
              // ops/control/packed_sequence.h
    kMap,     // a vector of keys and a vector of values
    kMaps,    // a sequence of maps with the same keys: the keys, and a row of values for each map
  };

  Kind kind = Kind::kTensor;
  Ids parts;
  /// For an optional, a scalar bool. Where the bool is false, the parts are there but mean nothing.
  graph::ValueId has_element = graph::kAbsent;
  /// The dtype of an empty list's entries.
  DType dtype = DType::kFloat32;
  /// For a split, the attributes of the SplitToSequence.
  graph::Attributes attributes;

  static bool is_sequence(Kind kind) {
    return kind == Kind::kList || kind == Kind::kSplit || kind == Kind::kPacked;
  }
  static LoweredValue tensor(graph::ValueId value) { return {.parts = {value}}; }
  static LoweredValue list(Ids entries) {
    return {.kind = Kind::kList, .parts = std::move(entries)};
  }
};

/// How a lowered value passes in and out of bodies, as a row of tensors.
struct BodySignature {
  LoweredValue::Kind kind = LoweredValue::Kind::kTensor;  // never a split
  int part_count = 1;
  bool is_optional = false;
  DType dtype = DType::kFloat32;

  static BodySignature of(const LoweredValue& lowered);
  /// Widens the signature to fit the element of `lowered` too, and returns whether the signature
  /// changed.
  bool widen(const LoweredValue& lowered, const DraftWriter& writer);
  void pack();

  int size() const { return part_count + (is_optional ? 1 : 0); }
  Ids spread(const LoweredValue& lowered, const DraftWriter& writer) const;
  LoweredValue gather(std::span<const graph::ValueId> row) const;
};

/// Unwraps an optional, and fails the call if the optional has no element. So an optional serves
/// wherever its element is wanted. Any other value is returned as it is.
LoweredValue element_of(const LoweredValue& lowered, const DraftWriter& writer);
graph::ValueId as_tensor(const LoweredValue& lowered, const DraftWriter& writer);
/// The keys and the values of a map.
Ids as_map(const LoweredValue& lowered, const DraftWriter& writer);
/// The sequence's entries, if the sequence's length is known at compile time.
std::optional<Ids> entries_of(const LoweredValue& sequence, const DraftWriter& writer);
/// The same value, with a check that fails any call in which the scalar bool `condition` is false.
LoweredValue checked(const LoweredValue& lowered, graph::ValueId condition, const std::string& need,
                     const DraftWriter& writer);

// In the functions below, a position that the node leaves out is `kAbsent`.
graph::ValueId length_of(const LoweredValue& sequence, const DraftWriter& writer);
graph::ValueId entry_at(const LoweredValue& sequence, graph::ValueId position,
                        const DraftWriter& writer);
LoweredValue with_entry(const LoweredValue& sequence, graph::ValueId entry, graph::ValueId position,
                        const DraftWriter& writer);
LoweredValue without_entry(const LoweredValue& sequence, graph::ValueId position,
                           const DraftWriter& writer);
/// Joins the entries into one tensor. `attributes` are the attributes of ConcatFromSequence.
graph::ValueId concatenated(const LoweredValue& sequence, const graph::Attributes& attributes,
                            const DraftWriter& writer);

}  // namespace frit::containers
