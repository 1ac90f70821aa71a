// Sequences and optionals as tensors. A container takes the cheapest form that can hold it, and the
// functions here write the steps that work on each form.
#pragma once

#include <optional>

#include "onnx/step_writer.h"

namespace frit::onnx {

/// What stands for one value of a file.
struct Form {
  enum class Kind : uint8_t {
    kTensor,  // one part
    kList,    // a part for each entry
    kSplit,   // the operands of a SplitToSequence that is not carried out
    kPacked,  // all the elements in one vector, and a table of shapes: see ops/packed_sequence.h
  };

  Kind kind = Kind::kTensor;
  Ids parts;
  /// Of an optional, a scalar bool. Where it is false, the parts are there but mean nothing.
  graph::ValueId has_element = graph::kAbsent;
  /// Of a list that is empty.
  DType dtype = DType::kFloat32;
  /// Of a split.
  graph::Attributes attributes;

  static Form tensor(graph::ValueId value) { return {.parts = {value}}; }
  static Form list(Ids entries) { return {.kind = Kind::kList, .parts = std::move(entries)}; }
};

/// How a form passes in and out of bodies, as a row of tensors.
struct Passage {
  Form::Kind kind = Form::Kind::kTensor;  // never a split
  int part_count = 1;
  bool is_optional = false;
  DType dtype = DType::kFloat32;

  static Passage of(const Form& form);
  /// Makes it fit for this form's element too, and returns whether that changed it.
  bool widen(const Form& form, const StepWriter& writer);
  void pack();

  int size() const { return part_count + (is_optional ? 1 : 0); }
  Ids spread(const Form& form, const StepWriter& writer) const;
  Form gather(std::span<const graph::ValueId> row) const;
};

/// An optional does for its element wherever one is wanted, and fails the call if it has none.
Form element_of(const Form& form, const StepWriter& writer);
graph::ValueId as_tensor(const Form& form, const StepWriter& writer);
/// A list, if its length is known now.
std::optional<Ids> entries_of(const Form& sequence, const StepWriter& writer);
/// The sequence, but only in calls where the scalar bool `condition` is true.
Form checked(const Form& form, graph::ValueId condition, const std::string& need,
             const StepWriter& writer);

// A position that may be left out is then `kAbsent`.
graph::ValueId length_of(const Form& sequence, const StepWriter& writer);
graph::ValueId entry_at(const Form& sequence, graph::ValueId position, const StepWriter& writer);
Form with_entry(const Form& sequence, graph::ValueId entry, graph::ValueId position,
                const StepWriter& writer);
Form without_entry(const Form& sequence, graph::ValueId position, const StepWriter& writer);
/// `attributes` are ConcatFromSequence's.
graph::ValueId concatenated(const Form& sequence, const graph::Attributes& attributes,
                            const StepWriter& writer);

}  // namespace frit::onnx
