#include "cuda/kernels/scope.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cuda/kernels/entries.h"

namespace frit::cuda {
namespace {

enum LastParameter : uint8_t { kScratch, kStatus, kFirstFault, kPolls, kTeam, kLastParameterCount };
static_assert(sizeof(Parameters) == kLastParameterCount * sizeof(int64_t));

int argument_buffer_count(const loop::Kernel& kernel) {
  return static_cast<int>(std::ranges::count_if(kernel.buffers, [](const loop::Buffer& buffer) {
    return buffer.role != loop::Buffer::Role::kScratch;
  }));
}

}  // namespace

std::vector<Emitter::Parameter> entry_parameters(const loop::Kernel& kernel) {
  using enum Emitter::Parameter;
  std::vector parameters(argument_buffer_count(kernel), kAddress);
  parameters.insert(parameters.end(), kernel.size_count, kInteger);
  parameters.insert(parameters.end(), {kAddress, kAddress, kInteger, kInteger, kInteger});
  return parameters;
}

Scope::Scope(Emitter& emitter, const loop::Kernel& kernel)
    : Indices(emitter),
      emitter_(&emitter),
      kernel_(&kernel),
      first_member_(argument_buffer_count(kernel) + kernel.size_count),
      buffers_(kernel.buffers.size()),
      registers_(kernel.buffers.size()) {
  const int buffer_count = argument_buffer_count(kernel);
  for (int id = 0; id < buffer_count; ++id) {
    buffers_[id] = emitter.address_parameter(id, codegen::memory_type(kernel.buffers[id].dtype));
  }
  for (int id = 0; id < kernel.size_count; ++id) {
    bind({Symbol::Kind::kSize, id}, emitter.integer_parameter(buffer_count + id));
  }
  declare(kernel);
}

void Scope::place_scratch(Pointer start) {
  for (int id = argument_buffer_count(*kernel_); id < count_of(buffers_); ++id) {
    const loop::Buffer& buffer = kernel_->buffers[id];
    buffers_[id] = {advance(start, buffer.offset).address, codegen::memory_type(buffer.dtype)};
  }
}

void Scope::keep_in_registers(int buffer, int width) {
  const Scalar zero = Scalar::from_integer(compute_type(kernel_->buffers[buffer].dtype), 0);
  while (count_of(registers_[buffer]) < width) {
    registers_[buffer].push_back(emitter_->variable(emitter_->constant(zero)));
  }
}

Pointer Scope::global_scratch() const {
  return emitter_->address_parameter(first_member_ + kScratch, DType::kUInt8);
}

Value Scope::team() const { return emitter_->integer_parameter(first_member_ + kTeam); }

Symbol Scope::name(Value value, const Expr& extent) {
  const Symbol symbol = facts().new_index(extent);
  bind(symbol, emitter_->convert(value, DType::kInt64));
  return symbol;
}

void Scope::bind_point(std::span<const Axis> axes, Value position) {
  for (; axes.size() > 1; axes = axes.first(axes.size() - 1)) {
    const Symbol whole = name(position, sym::product(loop::extents({axes.begin(), axes.end()})));
    bind(axes.back().index, evaluate(sym::mod(whole, axes.back().extent)));
    position = evaluate(sym::floor_div(whole, axes.back().extent));
  }
  if (!axes.empty()) bind(axes[0].index, position);
}

void Scope::for_steps(Value begin, Value end, Value step, const std::function<void(Value)>& body) {
  Emitter& e = *emitter_;
  e.branch(begin < end, [&] {
    const Variable next = e.variable(begin);
    e.repeat([&] {
      const Value current = e.get(next);
      body(current);
      e.set(next, current + step);
      return current + step < end;
    });
  });
}

Pointer Scope::status_word(size_t offset) const {
  const Pointer status = emitter_->address_parameter(first_member_ + kStatus, DType::kUInt8);
  return {emitter_->offset(status, emitter_->number(static_cast<int64_t>(offset))).address,
          DType::kInt32};
}

Value Scope::polls() const {
  return emitter_->convert(emitter_->integer_parameter(first_member_ + kPolls), DType::kBool);
}

void Scope::record_fault(int fault) {
  Emitter& e = *emitter_;
  const Pointer word = status_word(offsetof(Status, fault));
  const Value code = e.integer_parameter(first_member_ + kFirstFault) + e.integer(fault);
  e.branch(equal(e.load_volatile(word), e.number(0)),
           [&] { e.store_volatile(word, e.convert(code, DType::kInt32)); });
}

Value Scope::is_stopped() {
  Emitter& e = *emitter_;
  const Variable flag = e.variable(e.number(0));
  e.branch(polls(),
           [&] { e.set(flag, e.load_volatile(status_word(offsetof(Status, is_stopped)))); });
  return e.convert(e.get(flag), DType::kBool);
}

// The flag lies across the bus, so one thread reads it for the block.
void Scope::exit_if_stopped() {
  Emitter& e = *emitter_;
  e.branch(polls(), [&] {
    const Variable flag = e.variable(e.constant(Scalar::lowest(DType::kBool)));
    e.branch(equal(e.thread(), e.number(0)), [&] { e.set(flag, is_stopped()); });
    e.exit_if(e.barrier_any(e.get(flag)));
  });
}

}  // namespace frit::cuda
