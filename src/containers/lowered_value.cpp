#include "containers/lowered_value.h"

#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/formulas.h"

namespace frit::containers {
namespace {

using graph::kAbsent;
using graph::ValueId;
using Kind = LoweredValue::Kind;

constexpr int kPackedParts = 2;
// The number of columns in a packed sequence's table that come before the sizes.
constexpr int kLeadingColumns = 2;

ConstantPtr constant_of(ValueId id, const DraftWriter& writer) {
  return id == kAbsent ? nullptr : writer.draft().values[id].type.constant;
}

// The position in a list of `length` entries, if the position is a constant below `end`. A position
// that is out of range is left to fail if the node ever runs.
std::optional<int> known_position(ValueId position, int length, int end,
                                  const DraftWriter& writer) {
  if (position == kAbsent) return end > 0 ? std::optional(end - 1) : std::nullopt;
  const ConstantPtr constant = constant_of(position, writer);
  if (!constant || constant->size() != 1 || !kIndexTypes.contains(constant->dtype())) return {};
  const int64_t given = constant->element(0).integer();
  if (given < -length || given >= end) return std::nullopt;
  return static_cast<int>(given < 0 ? given + length : given);
}

std::string_view noun_for(Kind kind) {
  if (LoweredValue::is_sequence(kind)) return "a sequence";
  if (kind == Kind::kTensor) return "a tensor";
  return kind == Kind::kMap ? "a map" : "a sequence of maps";
}

// Unwraps any optional, and refuses a value of another sort than `kind`.
LoweredValue as_kind(Kind kind, const LoweredValue& lowered, const DraftWriter& writer) {
  if (noun_for(lowered.kind) == noun_for(kind)) return element_of(lowered, writer);
  fail<ModelError>("node {} needs {}, but gets {}", writer.origin(), noun_for(kind),
                   noun_for(lowered.kind));
}

LoweredValue as_sequence(const LoweredValue& lowered, const DraftWriter& writer) {
  return as_kind(Kind::kPacked, lowered, writer);
}

LoweredValue packed_result(std::string_view op, Ids operands, graph::Attributes attributes,
                           const DraftWriter& writer) {
  return {.kind = Kind::kPacked,
          .parts = writer.add_all(op, std::move(operands), std::move(attributes), kPackedParts)};
}

// Gives the sequence's two packed parts, and ignores whether the sequence is in an optional.
Ids packed_parts(const LoweredValue& sequence, const DraftWriter& writer) {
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

BodySignature BodySignature::of(const LoweredValue& lowered) {
  BodySignature signature{lowered.kind, count_of(lowered.parts), lowered.has_element != kAbsent,
                          lowered.dtype};
  if (lowered.kind == Kind::kSplit) signature.pack();
  return signature;
}

bool BodySignature::widen(const LoweredValue& lowered, const DraftWriter& writer) {
  if (noun_for(kind) != noun_for(lowered.kind)) {
    fail<ModelError>("node {} has a result that is now {} and now {}", writer.origin(),
                     noun_for(std::min(kind, lowered.kind)),
                     noun_for(std::max(kind, lowered.kind)));
  }
  if (kind != Kind::kList || (lowered.kind == kind && count_of(lowered.parts) == part_count)) {
    return false;
  }
  pack();
  return true;
}

void BodySignature::pack() {
  if (!LoweredValue::is_sequence(kind)) return;
  kind = Kind::kPacked;
  part_count = kPackedParts;
}

Ids BodySignature::spread(const LoweredValue& lowered, const DraftWriter& writer) const {
  const LoweredValue inside = is_optional ? lowered : element_of(lowered, writer);
  Ids row = kind == Kind::kPacked ? packed_parts(inside, writer) : inside.parts;
  if (is_optional) {
    row.push_back(lowered.has_element == kAbsent ? writer.scalar(DType::kBool, 1)
                                                 : lowered.has_element);
  }
  return row;
}

LoweredValue BodySignature::gather(std::span<const ValueId> row) const {
  return {.kind = kind,
          .parts = Ids(row.begin(), row.begin() + part_count),
          .has_element = is_optional ? row[part_count] : kAbsent,
          .dtype = dtype};
}

LoweredValue checked(const LoweredValue& lowered, ValueId condition, const std::string& need,
                     const DraftWriter& writer) {
  LoweredValue result = lowered;
  if (lowered.kind == Kind::kList && lowered.parts.empty()) {
    result = {.kind = Kind::kPacked, .parts = packed_parts(lowered, writer)};
  }
  for (ValueId& part : result.parts) {
    if (part != kAbsent) part = writer.add("frit.Checked", {part, condition}, {{"need", need}});
  }
  return result;
}

LoweredValue element_of(const LoweredValue& lowered, const DraftWriter& writer) {
  if (lowered.has_element == kAbsent) return lowered;
  const ConstantPtr flag = constant_of(lowered.has_element, writer);
  LoweredValue element =
      flag && flag->element(0).integer() != 0
          ? lowered
          : checked(lowered, lowered.has_element, "an optional that has an element", writer);
  element.has_element = kAbsent;
  return element;
}

ValueId as_tensor(const LoweredValue& lowered, const DraftWriter& writer) {
  return as_kind(Kind::kTensor, lowered, writer).parts.front();
}

Ids as_map(const LoweredValue& lowered, const DraftWriter& writer) {
  return as_kind(Kind::kMap, lowered, writer).parts;
}

std::optional<Ids> entries_of(const LoweredValue& sequence, const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  if (lowered.kind == Kind::kList) return lowered.parts;
  const ConstantPtr sizes =
      lowered.kind == Kind::kSplit ? constant_of(lowered.parts[1], writer) : nullptr;
  if (!sizes || sizes->shape().size() != 1 || sizes->size() == 0 ||
      sizes->size() > graph::kMaxReadElements) {
    return std::nullopt;
  }
  const ValueId split = writer.add("Cast", {lowered.parts[1]}, {{"to", DType::kInt64}});
  return writer.add_all("Split", {lowered.parts[0], split},
                        {{"axis", lowered.attributes.at("axis")}}, static_cast<int>(sizes->size()));
}

ValueId length_of(const LoweredValue& sequence, const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  if (lowered.kind == Kind::kList) return writer.integer(count_of(lowered.parts));
  if (lowered.kind == Kind::kSplit)
    return writer.add("frit.SplitLength", lowered.parts, lowered.attributes);
  return writer.add("Gather", {writer.add("Shape", {lowered.parts[1]}), writer.integer(0)});
}

ValueId entry_at(const LoweredValue& sequence, ValueId position, const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  if (lowered.kind == Kind::kSplit) {
    return writer.add("frit.SplitAt", followed_by({position}, lowered.parts), lowered.attributes);
  }
  if (lowered.kind == Kind::kPacked || lowered.parts.empty()) {
    return writer.add("frit.PackedAt", followed_by(packed_parts(lowered, writer), {position}));
  }
  const int length = count_of(lowered.parts);
  if (const auto known = known_position(position, length, length, writer))
    return lowered.parts[*known];
  return writer.add("frit.ListAt", followed_by({position}, lowered.parts));
}

LoweredValue with_entry(const LoweredValue& sequence, ValueId entry, ValueId position,
                        const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  if (std::optional<Ids> entries = entries_of(lowered, writer)) {
    const int length = count_of(*entries);
    if (const auto known = known_position(position, length, length + 1, writer)) {
      entries->insert(entries->begin() + *known, entry);
      return LoweredValue::list(std::move(*entries));
    }
  }
  return packed_result("frit.PackedInsert",
                       followed_by(packed_parts(lowered, writer), {position, entry}), {}, writer);
}

LoweredValue without_entry(const LoweredValue& sequence, ValueId position,
                           const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  if (std::optional<Ids> entries = entries_of(lowered, writer)) {
    const int length = count_of(*entries);
    if (const auto known = known_position(position, length, length, writer)) {
      entries->erase(entries->begin() + *known);
      return LoweredValue::list(std::move(*entries));
    }
  }
  return packed_result("frit.PackedErase", followed_by(packed_parts(lowered, writer), {position}),
                       {}, writer);
}

ValueId concatenated(const LoweredValue& sequence, const graph::Attributes& attributes,
                     const DraftWriter& writer) {
  const LoweredValue lowered = as_sequence(sequence, writer);
  Ids entries = entries_of(lowered, writer).value_or(Ids{});
  if (entries.empty()) {
    return writer.add("frit.PackedConcat", packed_parts(lowered, writer), attributes);
  }
  const int64_t axis = std::get<int64_t>(attributes.at("axis"));
  if (std::get<int64_t>(attributes.at("new_axis")) != 0) {
    for (ValueId& entry : entries)
      entry = writer.add("Unsqueeze", {entry, writer.integers({axis})});
  }
  return writer.add("Concat", entries, {{"axis", axis}});
}

}  // namespace frit::containers
