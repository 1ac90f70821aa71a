#include "fusion/kernel_buffers.h"

#include "base/ranges.h"

namespace frit::fusion {

using loop::Buffer;

KernelBuffers::KernelBuffers(const StageGraph& stage_graph, const Group& group, ArrayTable& arrays,
                             UnnumberedKernel& result, InScratch in_scratch)
    : stage_graph_(stage_graph),
      group_(group),
      arrays_(arrays),
      result_(result),
      in_scratch_(std::move(in_scratch)) {}

int KernelBuffers::add_scratch(DType dtype, const Expr& size) {
  return add_buffer({Buffer::Role::kScratch, dtype, size}, loop::kNone);
}

void KernelBuffers::place_accesses(Stage& stage, const std::map<int, PackedWeights>& packed) {
  for (int id = 0; id < count_of(stage.inner); ++id) {
    Instruction& load = stage.inner[id];
    if (const auto found = packed.find(id); found != packed.end()) {
      read_packed(load, found->second);
    } else if (load.is_access()) {
      flatten(load, stage);
    }
  }
  for (Instruction& instruction : stage.body) {
    if (instruction.is_access()) flatten(instruction, stage);
  }
}

int KernelBuffers::add_buffer(Buffer buffer, int array) {
  result_.kernel.buffers.push_back(std::move(buffer));
  result_.arrays.push_back(array);
  return count_of(result_.arrays) - 1;
}

int KernelBuffers::add_argument(ValueId id, Buffer::Role role) {
  const ValueId home = stage_graph_.home(id);
  return add_buffer({role, stage_graph_.graph[home].type.dtype, stage_graph_.element_count(home)},
                    arrays_.of_value(home));
}

void KernelBuffers::declare_result(const Instruction& store) {
  if (!contains(group_.internal, store.ref)) {
    storage_[store.ref] = {add_argument(store.ref, Buffer::Role::kOutput)};
    return;
  }
  storage_[store.ref] = {add_scratch(store.dtype, in_scratch_(store, store.index).size),
                         store.index};
}

// A load of a word sees the value's memory as a buffer of words.
void KernelBuffers::flatten_word(Instruction& load) {
  const int64_t count =
      dtype_size(load.dtype) / dtype_size(stage_graph_.graph[load.ref].type.dtype);
  const Buffer words{Buffer::Role::kInput, load.dtype,
                     sym::floor_div(stage_graph_.element_count(load.ref), count)};
  load.index = {sym::floor_div(stage_graph_.offset(load), count)};
  load.ref = add_buffer(words, arrays_.of_value(load.ref));
}

void KernelBuffers::read_packed(Instruction& load, const PackedWeights& weights) {
  const auto& [packing, offset] = weights;
  const Buffer buffer{Buffer::Role::kInput, load.dtype,
                      packing.packed_elements() / packing.word.extent};
  load.ref = add_buffer(buffer, arrays_.of_packed(load.ref, packing));
  load.index = {offset};
}

void KernelBuffers::flatten(Instruction& access, const Stage& stage) {
  if (stage_graph_.is_word(access)) {
    const auto [stride, flips_sign] = stage_graph_.word_form(access);
    const bool needs_packing = stride != 1 || flips_sign;
    needs_packing ? read_packed(access, pack_words(stage_graph_, stage, access))
                  : flatten_word(access);
    return;
  }
  if (!storage_.contains(access.ref)) {
    storage_[access.ref] = {add_argument(access.ref, Buffer::Role::kInput)};
  }
  const auto& [buffer, scratch_index] = storage_[access.ref];
  access.index = {scratch_index ? in_scratch_(access, *scratch_index).offset
                                : stage_graph_.offset(access)};
  access.ref = buffer;
}

}  // namespace frit::fusion
