// The bodies of op::NativeCall, and the host step that runs a user's kernel.
#include <cmath>

#include "base/ranges.h"
#include "plugin/definition.h"

namespace frit::op {
namespace detail {

struct NativeState {
  const graph::OpDef& op;
  const Passed& passed;
  const exec::NativeCall& call;
};

}  // namespace detail

namespace {

using detail::Mistake;

std::span<std::byte> bytes_of(const View& tensor) {
  return {tensor.data, static_cast<size_t>(tensor.bytes())};
}

frit::Scalar number_of(const detail::NativeState& state, std::string_view name) {
  return state.call.inputs[state.passed.number_position(state.op, name)].element(0);
}

// The kernel may write an output that the node leaves out, so every output needs memory.
void check_form(const NativeForm& form, const graph::Expansion& call) {
  const std::vector<graph::OperandDef>& outputs = call.node().op->outputs();
  const int wanted =
      outputs.back().arity >= Arity::kVariadic ? call.output_count() : count_of(outputs);
  if (count_of(form.results) != wanted) {
    fail<Mistake>("gives {} results for {} outputs", form.results.size(), wanted);
  }
  if (!form.kernel) throw Mistake("has no kernel");
}

}  // namespace

graph::NativeUse detail::native_form(const DefinitionPtr& definition, graph::Expansion& call) {
  CallState state(Role::kForm, *definition, call);
  graph::NativeUse internal;
  NativeForm form;
  state.run([&] {
    Inference given(state);
    form = definition->form(given);
    check_form(form, call);
    for (const Type& result : form.results) internal.results.emplace_back(state.checked(result));
    internal.scratch_bytes = state.checked(form.scratch_bytes);
    call.env().require(sym::at_least(*internal.scratch_bytes, 0), "no negative size of scratch");
  });
  internal.operands = padded_operands(call, state.passed);
  const auto run = [definition, passed = state.passed,
                    kernel = std::move(form.kernel)](const exec::NativeCall& launch) {
    const NativeState running{definition->declared, passed, launch};
    run_guarded(Role::kKernel, definition->declared.name(), launch.origin,
                [&] { kernel(NativeCall(running)); });
  };
  internal.own_kernel = std::make_shared<const exec::NativeOperator>(
      exec::NativeOperator{definition->declared.name(), run});
  return internal;
}

std::span<const int64_t> NativeCall::shape(InputId input) const {
  return state_.call.inputs[state_.passed.position(state_.op, input)].shape;
}

double NativeCall::real(std::string_view name) const { return number_of(state_, name).real(); }

int64_t NativeCall::integer(std::string_view name) const {
  const frit::Scalar number = number_of(state_, name);
  if (is_float(number.dtype())) fail<InputError>("it needs an integer for its '{}'", name);
  return number.integer();
}

void NativeCall::parallel_for(int64_t count,
                              const std::function<void(int64_t begin, int64_t end)>& task) const {
  // A user who asks for threads knows that the work pays for them.
  state_.call.parallel_for(count, INFINITY,
                           [&](int64_t begin, int64_t end, int) { task(begin, end); });
}

void NativeCall::check_kind(DType dtype, Kind kind) {
  const bool has_float_type = is_float(dtype) && dtype == compute_type(dtype);
  const bool fits = static_cast<int64_t>(kind.bytes) == dtype_size(dtype) &&
                    kind.is_float == has_float_type && kind.is_signed == is_signed(dtype);
  if (!fits && kind.bytes != 0) {
    fail<Mistake>("takes the elements of a tensor of {} for another type", dtype_name(dtype));
  }
}

std::span<std::byte> NativeCall::input_bytes(InputId input, Kind kind) const {
  const View& tensor = state_.call.inputs[state_.passed.position(state_.op, input)];
  check_kind(tensor.dtype, kind);
  return bytes_of(tensor);
}

std::span<std::byte> NativeCall::output_bytes(int position, Kind kind) const {
  if (position < 0 || position >= count_of(state_.call.results)) {
    fail<Mistake>("asks for output {}, which its form does not have", position);
  }
  const View tensor = state_.call.results[position]->view();
  check_kind(tensor.dtype, kind);
  return bytes_of(tensor);
}

std::span<std::byte> NativeCall::scratch_bytes() const {
  return bytes_of(state_.call.scratch.view());
}

}  // namespace frit::op
