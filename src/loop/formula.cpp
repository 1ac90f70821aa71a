#include "loop/formula.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"
#include "loop/arithmetic.h"

namespace frit::loop {
namespace {

// Text repeats a part that is used twice, so without a bound the text could double at every step.
constexpr size_t kMaxTextLength = 200;

std::string_view infix(Op op) {
  switch (op) {
    case Op::kAdd: return " + ";
    case Op::kSub: return " - ";
    case Op::kMul: return " * ";
    case Op::kDiv: return " / ";
    case Op::kAnd: return " and ";
    case Op::kOr: return " or ";
    case Op::kEqual: return " == ";
    case Op::kLess: return " < ";
    case Op::kLessEqual: return " <= ";
    default: return "";
  }
}

std::string arithmetic_text(const Body& body, const Instruction& instruction,
                            const std::vector<std::string>& texts) {
  std::vector<int> operands(instruction.operands.begin(), instruction.operands.end());
  std::erase(operands, kNone);
  if (const std::string_view sign = infix(instruction.op); !sign.empty()) {
    return join(operands, sign, [&](int id) {
      return infix(body[id].op).empty() ? texts[id] : "(" + texts[id] + ")";
    });
  }
  const bool is_cast = instruction.op == Op::kCast;
  return fmt::format("{}({})", is_cast ? dtype_name(instruction.dtype) : op_name(instruction.op),
                     join(operands, ", ", [&](int id) { return texts[id]; }));
}

}  // namespace

Formula::Formula(Value result) {
  const Body& whole = result.builder->body();
  std::vector<bool> is_needed(result.id + 1);
  is_needed.back() = true;
  for (int id = result.id; id >= 0; --id) {
    for (const int operand : whole[id].operands) {
      if (is_needed[id] && operand != kNone) is_needed[operand] = true;
    }
  }
  std::vector<int> moved(is_needed.size());
  for (int id = 0; id <= result.id; ++id) {
    if (!is_needed[id]) continue;
    moved[id] = count_of(body);
    for (int& operand : body.emplace_back(whole[id]).operands) {
      if (operand != kNone) operand = moved[operand];
    }
  }
}

bool Formula::is_constant() const {
  return std::ranges::all_of(body, [](const Instruction& each) { return each.index.empty(); });
}

Scalar Formula::evaluate(std::span<const View> inputs, const sym::Bindings& sizes,
                         std::vector<Scalar>& scratch) const {
  const auto execute = [&](const Instruction& instruction) {
    if (instruction.op == Op::kLiteral) return instruction.literal;
    if (instruction.op == Op::kIndex) {
      return Scalar::from_integer(DType::kInt64, sym::evaluate(instruction.index[0], sizes));
    }
    if (instruction.op == Op::kLoad) {
      const View& input = inputs[instruction.ref];
      return input.element(instruction.index[0].offset()).cast(instruction.type());
    }
    std::array<Scalar, 3> operands;
    for (int i = 0; i < 3 && instruction.operands[i] != kNone; ++i) {
      operands[i] = scratch[instruction.operands[i]];
    }
    return compute(instruction, operands);
  };
  scratch.clear();
  scratch.reserve(body.size());
  for (const Instruction& instruction : body) scratch.push_back(execute(instruction));
  return scratch.back();
}

std::string Formula::to_string(const std::function<std::string(const Instruction&)>& load_name,
                               const sym::Namer& namer) const {
  std::vector<std::string> texts;
  const auto text_of = [&](const Instruction& instruction) {
    if (instruction.op == Op::kLiteral) return instruction.literal.to_string();
    if (instruction.op == Op::kLoad) return load_name(instruction);
    if (instruction.op != Op::kIndex) return arithmetic_text(body, instruction, texts);
    const std::string size = sym::to_string(instruction.index[0], namer);
    return instruction.index[0].atom() ? size : "(" + size + ")";
  };
  for (const Instruction& instruction : body) {
    const std::string text = text_of(instruction);
    const bool is_cut = text.size() > kMaxTextLength && instruction.op != Op::kLoad;
    texts.push_back(is_cut ? "..." : text);
  }
  return texts.back();
}

}  // namespace frit::loop
