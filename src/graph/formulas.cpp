#include "graph/formulas.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/checked.h"
#include "graph/op_def.h"
#include "graph/unroll.h"
#include "loop/arithmetic.h"

namespace frit::graph {
namespace {

using loop::Instruction;
using loop::Op;

// Every call evaluates a formula, at some 20 ns an instruction. Past this many nodes, a kernel is
// no dearer.
constexpr int kMaxNodes = 256;

// Generated code only approximates the listed float functions, so near a threshold a kernel and a
// formula could decide differently.
bool is_exact(const Instruction& instruction) {
  constexpr std::array kApproximated{Op::kExp, Op::kLog, Op::kExpm1, Op::kLog1p, Op::kTanh,
                                     Op::kErf, Op::kSin, Op::kCos,   Op::kAtan,  Op::kPow};
  return !contains(kApproximated, instruction.op) || !is_float(instruction.dtype);
}

// Where arithmetic on 16-bit floats rounds depends on what fuses.
bool rounds_alike(const Graph& graph, const Node& node) {
  const DType dtype = graph[node.outputs[0]].type.dtype;
  const auto converts = [&](ValueId input) { return graph[input].type.dtype != dtype; };
  return !is_16_bit_float(dtype) || node.op->has(Trait::kView) ||
         (node.inputs.size() == 1 && converts(node.inputs[0]));
}

// The value of a formula that needs no symbol: a number, or an expression of sizes.
std::optional<Expr> as_plain_size(loop::Value formula) {
  if (formula.instruction().op == Op::kIndex) return formula.instruction().index[0];
  const loop::Formula whole(formula);
  std::vector<Scalar> scratch;
  if (!whole.is_constant()) return std::nullopt;
  return whole.evaluate({}, {}, scratch).integer();
}

std::optional<int64_t> readable_count(const Value& value) {
  if (value.is_dynamically_typed() || !static_sizes(value.type.shape)) return std::nullopt;
  const int64_t count = sym::product(value.type.shape).offset();
  return count <= kMaxReadElements ? std::optional(count) : std::nullopt;
}

}  // namespace

class Formulas::Domain {
 public:
  using Item = loop::Value;

  explicit Domain(Formulas& formulas) : formulas_(formulas), builder_(formulas.builder_) {}

  Item literal(Scalar value) { return builder_.literal(value); }
  std::optional<Item> index(const Expr& expr) { return builder_.index(expr); }
  std::optional<Item> load(ValueId id, int64_t offset) { return formulas_.element(id, offset); }
  static bool check(Item condition) { return as_expr(condition) == 1; }

  static std::optional<Expr> as_expr(Item item) {
    const Instruction& instruction = item.instruction();
    if (instruction.op != Op::kLiteral) return std::nullopt;
    return instruction.literal.integer();
  }

  std::optional<Item> arithmetic(Instruction instruction, const std::vector<Item>& operands) {
    std::array<Scalar, 3> numbers;
    bool all_numbers = true;
    for (int i = 0; i < count_of(operands); ++i) {
      instruction.operands[i] = operands[i].id;
      numbers[i] = operands[i].instruction().literal;
      all_numbers = all_numbers && operands[i].instruction().op == Op::kLiteral;
    }
    if (!is_exact(instruction)) return std::nullopt;
    if (all_numbers) return literal(loop::compute(instruction, numbers));
    if (instruction.op == Op::kSelect) return select(operands[0], operands[1], operands[2]);
    return builder_.add(std::move(instruction));
  }

 private:
  Formulas& formulas_;
  loop::Builder& builder_;
};

std::optional<std::vector<loop::Value>> Formulas::elements(ValueId id) {
  Domain domain(*this);
  for (const Node* node : nodes_to_unroll(id)) {
    std::optional<std::vector<loop::Value>> items =
        Unroller(graph_, domain).run(*node, env_.facts());
    if (!items) return std::nullopt;
    const DType dtype = graph_[node->outputs[0]].type.dtype;
    unrolled_[node->outputs[0]] =
        map_to_vector(*items, [&](auto item) { return cast(item, dtype); });
  }
  const std::optional<int64_t> count = readable_count(graph_[id]);
  if (!count) return std::nullopt;
  std::vector<loop::Value> result;
  for (int64_t offset = 0; offset < *count; ++offset) {
    const std::optional<loop::Value> item = element(id, offset);
    if (!item) return std::nullopt;
    result.push_back(*item);
  }
  return result;
}

// Gives the nodes in the graph's order. The search stops at any value that cannot be unrolled, and
// `element` later fails to read that value.
std::vector<const Node*> Formulas::nodes_to_unroll(ValueId id) {
  std::vector<const Node*> nodes;
  // A node's result is newer than its operands and than the results of the nodes before it.
  for (std::set<ValueId> wanted{id}; !wanted.empty();) {
    const ValueId next = wanted.extract(std::prev(wanted.end())).value();
    Value& value = graph_[next];
    value.type.shape = env_.facts().simplify(value.type.shape);
    if (unrolled_.contains(next) || !readable_count(value)) continue;
    const Node* producer = find_producer(graph_, next);
    if (producer == nullptr || producer->action || !rounds_alike(graph_, *producer)) continue;
    if (count_of(nodes) == kMaxNodes) return {};
    nodes.push_back(producer);
    wanted.insert(producer->inputs.begin(), producer->inputs.end());
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::optional<loop::Value> Formulas::element(ValueId id, int64_t offset) {
  const Value& value = graph_[id];
  if (value.constant) return builder_.literal(value.constant->element(offset));
  if (value.contents) return cast(builder_.index((*value.contents)[offset]), value.type.dtype);
  if (const auto found = unrolled_.find(id); found != unrolled_.end()) return found->second[offset];
  const auto input = std::ranges::find(graph_.inputs, id, &Port::value);
  if (input == graph_.inputs.end() || !readable_count(value)) return std::nullopt;
  return builder_.load(static_cast<int>(input - graph_.inputs.begin()), value.type.dtype, {offset});
}

bool Formulas::reads_only_scalars(loop::Value formula) const {
  return std::ranges::all_of(loop::Formula(formula).body, [&](const Instruction& instruction) {
    return instruction.op != Op::kLoad ||
           readable_count(graph_[graph_.inputs[instruction.ref].value]) == 1;
  });
}

Expr Formulas::size(loop::Value formula) {
  if (const std::optional<Expr> plain = as_plain_size(formula)) return *plain;
  if (const auto found = symbols_.find(formula.id); found != symbols_.end()) return found->second;
  const sym::Source source{.name = text_of(formula), .is_truth = formula.type() == DType::kBool};
  return symbols_[formula.id] = new_symbol(loop::Formula(formula), source);
}

// A symbol is never negative, so the positive and the negative part each get a symbol.
Expr Formulas::integer(loop::Value formula, loop::Value shown) {
  if (const std::optional<Expr> plain = as_plain_size(formula)) return *plain;
  if (const auto found = integers_.find(formula.id); found != integers_.end()) return found->second;
  const std::string whole = text_of(shown);
  const auto half = [&](loop::Value part, int sign) {
    const std::string name = fmt::format("max({}{}, 0)", sign < 0 ? "-" : "", whole);
    return Expr(new_symbol(loop::Formula(part), {.name = name, .whole = whole, .sign = sign}));
  };
  const Expr above = half(apply(Op::kMax, formula, formula.like(0)), 1);
  return integers_[formula.id] = above - half(-apply(Op::kMin, formula, formula.like(0)), -1);
}

sym::Symbol Formulas::new_symbol(loop::Formula formula, sym::Source source) {
  source.kind = sym::Source::Kind::kFormula;
  source.position = count_of(formulas_);
  source.is_data = std::ranges::any_of(formula.body, [this](const Instruction& each) {
    return each.op == Op::kLoad || (each.op == Op::kIndex && env_.follows_data(each.index[0]));
  });
  std::optional<int64_t> value;
  if (inputs_ && env_.values() != nullptr) {
    std::vector<Scalar> scratch;
    value = formula.evaluate(*inputs_, *env_.values(), scratch).integer();
  }
  formulas_.push_back(std::move(formula));
  return env_.new_size(std::move(source), value);
}

std::string Formulas::text_of(loop::Value formula) const {
  const auto name_of = [this](const Instruction& load) { return load_name(load); };
  return loop::Formula(formula).to_string(name_of, env_.contract().namer());
}

std::string Formulas::load_name(const Instruction& load) const {
  const Port& input = graph_.inputs[load.ref];
  if (readable_count(graph_[input.value]) == 1) return printable(input.declared.name);
  return fmt::format("{}[{}]", printable(input.declared.name), load.index[0].offset());
}

}  // namespace frit::graph
