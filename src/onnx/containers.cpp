#include "onnx/containers.h"

#include <utility>

#include "base/errors.h"
#include "base/ranges.h"
#include "graph/formulas.h"

namespace frit::onnx {
namespace {

using graph::kAbsent;
using graph::ValueId;
using Kind = Form::Kind;

constexpr int kPackedParts = 2;
// Those of the table that come before the sizes.
constexpr int kLeadingColumns = 2;

ConstantPtr constant_of(ValueId id, const StepWriter& writer) {
  return id == kAbsent ? nullptr : writer.draft().values[id].estimate.constant;
}

// Below `end`, in a list of `length`. One that is out of range is left to fail if it is ever run.
std::optional<int> known_position(ValueId position, int length, int end, const StepWriter& writer) {
  if (position == kAbsent) return end > 0 ? std::optional(end - 1) : std::nullopt;
  const ConstantPtr constant = constant_of(position, writer);
  if (!constant || constant->size() != 1 || !kIndexTypes.contains(constant->dtype())) return {};
  const int64_t given = constant->element(0).integer();
  if (given < -length || given >= end) return std::nullopt;
  return static_cast<int>(given < 0 ? given + length : given);
}

Form as_sequence(const Form& form, const StepWriter& writer) {
  if (form.kind != Kind::kTensor) return element_of(form, writer);
  fail<ModelError>("node {} needs a sequence, but gets a tensor", writer.origin());
}

Form packed_result(std::string_view op, Ids operands, graph::Attributes attributes,
                   const StepWriter& writer) {
  return {.kind = Kind::kPacked,
          .parts = writer.add_all(op, std::move(operands), std::move(attributes), kPackedParts)};
}

// It ignores whether the sequence is in an optional.
Ids packed_parts(const Form& sequence, const StepWriter& writer) {
  if (sequence.kind == Kind::kPacked) return sequence.parts;
  if (sequence.kind == Kind::kSplit) {
    return packed_result("frit.PackSplit", sequence.parts, sequence.attributes, writer).parts;
  }
  Ids operands{writer.no_elements(sequence.dtype),
               writer.no_elements(DType::kInt64, {0, kLeadingColumns})};
  if (sequence.parts.empty()) return operands;
  operands.push_back(kAbsent);
  operands.insert(operands.end(), sequence.parts.begin(), sequence.parts.end());
  return packed_result("frit.PackedInsert", operands, {}, writer).parts;
}

Ids followed_by(Ids first, const Ids& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace

Passage Passage::of(const Form& form) {
  Passage passage{form.kind, count_of(form.parts), form.has_element != kAbsent, form.dtype};
  if (form.kind == Kind::kSplit) passage.pack();
  return passage;
}

bool Passage::widen(const Form& form, const StepWriter& writer) {
  if ((kind == Kind::kTensor) != (form.kind == Kind::kTensor)) {
    fail<ModelError>("node {} has a result that is now a tensor and now a sequence",
                     writer.origin());
  }
  if (kind != Kind::kList || (form.kind == kind && count_of(form.parts) == part_count)) {
    return false;
  }
  pack();
  return true;
}

void Passage::pack() {
  if (kind == Kind::kTensor) return;
  kind = Kind::kPacked;
  part_count = kPackedParts;
}

Ids Passage::spread(const Form& form, const StepWriter& writer) const {
  const Form inside = is_optional ? form : element_of(form, writer);
  Ids row = kind == Kind::kPacked ? packed_parts(inside, writer) : inside.parts;
  if (is_optional) {
    row.push_back(form.has_element == kAbsent ? writer.scalar(DType::kBool, 1) : form.has_element);
  }
  return row;
}

Form Passage::gather(std::span<const ValueId> row) const {
  return {.kind = kind,
          .parts = Ids(row.begin(), row.begin() + part_count),
          .has_element = is_optional ? row[part_count] : kAbsent,
          .dtype = dtype};
}

Form checked(const Form& form, ValueId condition, const std::string& need,
             const StepWriter& writer) {
  Form result = form;
  if (form.kind == Kind::kList && form.parts.empty()) {
    result = {.kind = Kind::kPacked, .parts = packed_parts(form, writer)};
  }
  for (ValueId& part : result.parts) {
    if (part != kAbsent) part = writer.add("frit.Checked", {part, condition}, {{"need", need}});
  }
  return result;
}

Form element_of(const Form& form, const StepWriter& writer) {
  if (form.has_element == kAbsent) return form;
  const ConstantPtr flag = constant_of(form.has_element, writer);
  Form element = flag && flag->element(0).integer() != 0
                     ? form
                     : checked(form, form.has_element, "an optional that has an element", writer);
  element.has_element = kAbsent;
  return element;
}

ValueId as_tensor(const Form& form, const StepWriter& writer) {
  if (form.kind == Kind::kTensor) return element_of(form, writer).parts.front();
  fail<ModelError>("node {} needs a tensor, but gets a sequence", writer.origin());
}

std::optional<Ids> entries_of(const Form& sequence, const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  if (form.kind == Kind::kList) return form.parts;
  const ConstantPtr sizes =
      form.kind == Kind::kSplit ? constant_of(form.parts[1], writer) : nullptr;
  if (!sizes || sizes->shape().size() != 1 || sizes->size() == 0 ||
      sizes->size() > graph::kMaxReadElements) {
    return std::nullopt;
  }
  const ValueId split = writer.add("Cast", {form.parts[1]}, {{"to", DType::kInt64}});
  return writer.add_all("Split", {form.parts[0], split}, {{"axis", form.attributes.at("axis")}},
                        static_cast<int>(sizes->size()));
}

ValueId length_of(const Form& sequence, const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  if (form.kind == Kind::kList) return writer.integer(count_of(form.parts));
  if (form.kind == Kind::kSplit) return writer.add("frit.SplitLength", form.parts, form.attributes);
  return writer.add("Gather", {writer.add("Shape", {form.parts[1]}), writer.integer(0)});
}

ValueId entry_at(const Form& sequence, ValueId position, const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  if (form.kind == Kind::kSplit) {
    return writer.add("frit.SplitAt", followed_by({position}, form.parts), form.attributes);
  }
  if (form.kind == Kind::kPacked || form.parts.empty()) {
    return writer.add("frit.PackedAt", followed_by(packed_parts(form, writer), {position}));
  }
  const int length = count_of(form.parts);
  if (const auto known = known_position(position, length, length, writer))
    return form.parts[*known];
  return writer.add("frit.ListAt", followed_by({position}, form.parts));
}

Form with_entry(const Form& sequence, ValueId entry, ValueId position, const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  if (std::optional<Ids> entries = entries_of(form, writer)) {
    const int length = count_of(*entries);
    if (const auto known = known_position(position, length, length + 1, writer)) {
      entries->insert(entries->begin() + *known, entry);
      return Form::list(std::move(*entries));
    }
  }
  return packed_result("frit.PackedInsert",
                       followed_by(packed_parts(form, writer), {position, entry}), {}, writer);
}

Form without_entry(const Form& sequence, ValueId position, const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  if (std::optional<Ids> entries = entries_of(form, writer)) {
    const int length = count_of(*entries);
    if (const auto known = known_position(position, length, length, writer)) {
      entries->erase(entries->begin() + *known);
      return Form::list(std::move(*entries));
    }
  }
  return packed_result("frit.PackedErase", followed_by(packed_parts(form, writer), {position}), {},
                       writer);
}

ValueId concatenated(const Form& sequence, const graph::Attributes& attributes,
                     const StepWriter& writer) {
  const Form form = as_sequence(sequence, writer);
  Ids entries = entries_of(form, writer).value_or(Ids{});
  if (entries.empty()) {
    return writer.add("frit.PackedConcat", packed_parts(form, writer), attributes);
  }
  const int64_t axis = std::get<int64_t>(attributes.at("axis"));
  if (std::get<int64_t>(attributes.at("new_axis")) != 0) {
    for (ValueId& entry : entries)
      entry = writer.add("Unsqueeze", {entry, writer.integers({axis})});
  }
  return writer.add("Concat", entries, {{"axis", axis}});
}

}  // namespace frit::onnx
