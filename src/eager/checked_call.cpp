#include "eager/checked_call.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "eager/promotion.h"
#include "graph/builder.h"
#include "graph/call.h"
#include "jit/options.h"
#include "ops/ops.h"
#include "reflection/reflection.h"
#include "specialize/specialize.h"
#include "tensor/overlap.h"
#include "tensor/tensor.h"

namespace frit::eager {
namespace {

using graph::kAbsent;
using graph::OpDef;

constexpr double kExactIntegers = 0x1p53;

const OpDef& callable_definition(std::string_view name) {
  const OpDef& op = reflection::find_definition(name);
  if (!op.bodies().empty()) {
    fail<UnsupportedError>("{} has a body, so it runs only in a graph", op.name());
  }
  return op;
}

// Asking the system for the usable threads reads files, which takes longer than a small call.
int thread_count(const CallOptions& options) {
  static const int kUsable = jit::checked_options({}).threads;
  return options.threads == 0 ? kUsable
                              : jit::checked_options({.threads = options.threads}).threads;
}

std::optional<int64_t> length_of_last(const std::vector<Operand>& operands) {
  const auto* last =
      operands.size() > 1 ? std::get_if<Tensor>(&operands.back().content()) : nullptr;
  return last != nullptr && last->shape().size() == 1 ? std::optional(last->size()) : std::nullopt;
}

// Arithmetic on 16-bit floats is done in float32 and rounds once, so a number need not round first.
bool would_round_a_number(const std::vector<Operand>& operands, DType promoted,
                          const std::vector<TensorType>& results) {
  const auto is_number = [](const Operand& operand) {
    return std::holds_alternative<double>(operand.content()) ||
           std::holds_alternative<int64_t>(operand.content());
  };
  return is_16_bit_float(promoted) && std::ranges::any_of(operands, is_number) &&
         results.size() == 1 && results[0].dtype == promoted;
}

Device common_device(const OpDef& op, const std::vector<Operand>& operands,
                     std::span<const Tensor> results) {
  Device found;
  const auto meet = [&](const Tensor& tensor) {
    if (tensor.device().is_host()) return;
    if (!found.is_host() && found != tensor.device()) {
      fail<InputError>("{}: it has tensors on {} and on {}", op.name(), found.name(),
                       tensor.device().name());
    }
    found = tensor.device();
  };
  for (const Operand& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand.content())) meet(*tensor);
  }
  for (const Tensor& result : results) meet(result);
  return found;
}

}  // namespace

CheckedCall::CheckedCall(std::string_view op, const std::vector<Operand>& operands,
                         const Attributes& attributes, std::span<const Tensor> given,
                         const CallOptions& options)
    : node{.op = &callable_definition(op), .has_known_sizes = true},
      operand_count(count_of(operands)),
      threads(thread_count(options)),
      device(common_device(*node.op, operands, given)) {
  node.origin =
      fmt::format("'{}' ({})", reflection::function_name(*node.op), node.op->short_name());
  node.attributes = reflection::to_graph_attributes(*node.op, attributes);
  node.inputs = map_to_vector(operands, [](const Operand& operand) {
    return std::holds_alternative<std::monostate>(operand.content()) ? kAbsent : 0;
  });
  const std::optional<int> asked = given.empty() ? options.results : count_of(given);
  node.outputs.resize(
      reflection::result_count(*node.op, node.attributes, length_of_last(operands), asked));
  try {
    graph::conform_to_definition(node);
    const std::optional<DType> promoted = promoted_dtype(*node.op, operands);
    add_operands(operands, promoted);
    add_numbers();
    infer();
    if (promoted && would_round_a_number(operands, *promoted, results)) {
      add_operands(operands, compute_type(*promoted));
      add_numbers();
    }
  } catch (const ModelError& error) {
    throw InputError(error.what());  // there is no model to blame
  }
}

void CheckedCall::add_operands(const std::vector<Operand>& operands,
                               std::optional<DType> promoted) {
  const OpDef& op = *node.op;
  inputs.clear();
  node.inputs.resize(operands.size());
  node.numbers.clear();
  for (int i = 0; i < count_of(operands); ++i) {
    if (node.inputs[i] == kAbsent) continue;
    const graph::OperandDef& wanted = op.input_at(i);
    if (std::holds_alternative<Value>(operands[i].content())) {
      fail<InputError>("{}: its input {} is a value of a graph, which has no elements yet",
                       op.name(), wanted.name);
    }
    const auto* given = std::get_if<Tensor>(&operands[i].content());
    const bool is_borrowed = given != nullptr && !wanted.gives_sizes;
    Tensor tensor = given != nullptr ? *given : number_operand(op, operands, i, promoted);
    if (wanted.gives_sizes) tensor = tensor.copy_to({});
    node.inputs[i] = count_of(inputs);
    inputs.push_back({.name = wanted.arity < Arity::kVariadic
                                  ? wanted.name
                                  : fmt::format("{}[{}]", wanted.name, i),
                      .tensor = tensor,
                      .dtype = promoted && shares_dtype(op, i) ? *promoted : tensor.dtype(),
                      .operand = is_borrowed ? std::optional(i) : std::nullopt,
                      .gives_sizes = wanted.gives_sizes});
  }
}

void CheckedCall::add_numbers() {
  const graph::Graph no_values;
  for (const graph::AttributeDef& attribute : node.op->attributes()) {
    if (!attribute.is_number || !node.attributes.contains(attribute.name)) continue;
    Scalar number = graph::Call(no_values, node).number_attribute(attribute.name);
    // The number is passed as a float64 wherever float64 holds it exactly, so that 2 and 0.5 share
    // their kernels.
    if (std::abs(number.real()) < kExactIntegers) number = number.cast(DType::kFloat64);
    const Tensor tensor = Tensor::empty(number.dtype(), {});
    number.store(tensor.data(), 0);
    node.numbers.push_back(attribute.name);
    node.inputs.push_back(count_of(inputs));
    inputs.push_back({attribute.name, tensor, number.dtype()});
  }
}

// Infers the results' types from the call's own sizes, so that every check is made here and every
// error gives the sizes as numbers.
void CheckedCall::infer() {
  sym::ShapeEnv env;
  const auto infer_body = [](const graph::Graph& body) {
    return specialize::infer_body(ops::registry(), body);
  };
  graph::Builder builder(ops::registry(), env,
                         {.infer_body = infer_body, .target = device.target()});
  builder.set_origin(node.origin);
  graph::Node typed = node;
  for (graph::ValueId& id : typed.inputs) {
    if (id == kAbsent) continue;
    const Input& input = inputs[id];
    if (std::ranges::any_of(input.tensor.shape(),
                            [](int64_t size) { return size > sym::kMaxSize; })) {
      fail<InputError>("{}: no size may exceed {}", node.op->name(), sym::kMaxSize);
    }
    graph::Handle value =
        input.gives_sizes
            ? builder.constant(std::make_shared<Constant>(input.tensor))
            : builder.input({input.name, input.dtype}, graph::to_shape(input.tensor.shape()));
    if (value.dtype() != input.dtype) value = graph::call("Cast", {value}, {{"to", input.dtype}});
    id = value.id;
  }
  const std::vector<graph::Handle> values = builder.call(std::move(typed));
  const auto has_strings = [](const graph::Value& value) {
    return value.type.dtype == DType::kString;
  };
  if (node.op->has(graph::Trait::kCounts) ||
      std::ranges::any_of(builder.graph().values, has_strings))
    return;
  // A user's operator may also have sizes that depend on data, without the trait `kCounts`.
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const std::optional<graph::Integers> shape = graph::static_sizes(values.at(i).shape());
    if (values[i].value().is_dynamically_typed() || !shape) {
      results.clear();
      return;
    }
    results.push_back({values[i].dtype(), *shape});
  }
}

void CheckedCall::check_results(const std::vector<Tensor>& given) const {
  if (given.size() != results.size()) {
    fail<InputError>("{}: it needs {} tensors for its results, and got {}", node.op->name(),
                     results.size(), given.size());
  }
  for (size_t i = 0; i < given.size(); ++i) check_result(*node.op, results[i], given[i]);
}

void check_result(const OpDef& op, const TensorType& type, const Tensor& given) {
  if (!can_cast_result(type.dtype, given.dtype())) {
    fail<InputError>("{}: its result is {}, which cannot be cast to the {} of out", op.name(),
                     dtype_name(type.dtype), dtype_name(given.dtype()));
  }
  if (given.shape() != type.shape) {
    fail<InputError>("{}: its result has shape {}, but out has {}", op.name(),
                     list_text(type.shape), list_text(given.shape()));
  }
  if (!has_distinct_elements(given)) {
    fail<InputError>("{}: out has strides {}, by which its elements may share memory", op.name(),
                     list_text(given.strides()));
  }
}

}  // namespace frit::eager
