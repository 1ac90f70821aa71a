#include "cpu/scope.h"

#include <algorithm>
#include <ranges>

#include "base/ranges.h"
#include "codegen/arithmetic.h"

namespace frit::cpu {

sym::Substitution point_at(std::span<const loop::Axis> axes, int64_t position) {
  sym::Substitution point;
  for (const auto& [index, extent] : std::views::reverse(axes)) {
    point[index] = position % extent.offset();
    position /= extent.offset();
  }
  return point;
}

FetchDistance rows_ahead(Symbol row, int64_t count) {
  return [row, count](const loop::Instruction& access) -> std::optional<Expr> {
    const std::optional<sym::Linear> linear = sym::linear_in(access.index[0], row);
    if (!linear || linear->stride == 0) return std::nullopt;
    const auto is_size = [](Symbol symbol) { return symbol.kind == Symbol::Kind::kSize; };
    if (!std::ranges::all_of(linear->stride.symbols(), is_size)) return std::nullopt;
    return linear->stride * count;
  };
}

Scope::Scope(Emitter& emitter, const loop::Kernel& kernel, const RegisterBlocking& blocking)
    : Scope(emitter, kernel.size_count, kernel.buffers, blocking) {
  declare(kernel);
}

Scope::Scope(Emitter& emitter, int size_count, std::vector<loop::Buffer> buffers,
             const RegisterBlocking& blocking)
    : Indices(emitter),
      emitter_(&emitter),
      declared_buffers_(std::move(buffers)),
      blocking_(blocking) {
  for (int id = 0; id < size_count; ++id) {
    bind({Symbol::Kind::kSize, id}, emitter.size_argument(id));
  }
  for (const loop::Buffer& buffer : declared_buffers_) {
    const DType element = memory_type(buffer.dtype);
    if (buffer.role == loop::Buffer::Role::kScratch) {
      add_buffer(
          {emitter.offset(emitter.scratch_argument(), evaluate(buffer.offset)).address, element});
    } else {
      add_buffer(emitter.buffer_argument(count_of(buffers_), element));
    }
  }
}

int Scope::add_buffer(Pointer start) {
  buffers_.push_back(start);
  return count_of(buffers_) - 1;
}

Pointer Scope::stage_array(DType element, int64_t count) {
  auto found = std::ranges::find_if(stage_arrays_, [&](const StageArray& array) {
    return !array.is_taken && array.start.element == element && array.count >= count;
  });
  if (found == stage_arrays_.end()) {
    found = stage_arrays_.insert(found, {emitter_->stack_array(element, count), count});
  }
  found->is_taken = true;
  return found->start;
}

void Scope::end_stage() {
  for (StageArray& array : stage_arrays_) array.is_taken = false;
}

}  // namespace frit::cpu
