// What a `Plan` is: one variant of a call's graph, with that call's sizes, strides and numbers.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "eager/call_graph.h"
#include "runtime/bound_plan.h"
#include "tensor/overlap.h"

namespace frit::eager {

class PlannedCall {
 public:
  /// Plans the call. The caller must have checked `results`.
  static Plan plan(const CheckedCall& call, const std::vector<Tensor>& results);

  PlannedCall(const CheckedCall& call, std::vector<Tensor> results, Delivery delivery);

  Device device() const { return device_; }
  size_t workspace_bytes() const;
  /// The addresses that the call was planned with.
  Addresses addresses() const { return {operand_addresses_, result_addresses_}; }

  /// Refuses, with an InputError, memory that `execute` must not be given.
  void check(const Addresses& addresses, void* workspace, size_t bytes) const;
  /// Returns when the work is done.
  void execute(const Addresses& addresses, void* workspace) const;
  /// Puts the work on a queue of the call's device.
  void enqueue(const Addresses& addresses, void* workspace, runtime::Queue& queue) const;
  /// Says that work on a caller's stream reads the plan's own memory.
  void record_stream(void* stream) const;

  /// All the single calls of a process count as the calls of one model.
  static RandomKeys next_random_keys();

  /// The number of variants that single calls have compiled.
  static std::atomic<int64_t> compilations;

 private:
  void check_tensors(const Addresses& addresses) const;
  void check_memory(std::string_view name, const void* address) const;
  bool has_harmful_overlap(const Addresses& addresses) const;
  bool works_in_place(int input) const;

  const graph::OpDef* op_;
  Device device_;
  Delivery delivery_;
  std::vector<CheckedCall::Input> inputs_;
  /// For each input, the tensor that kernels read. It is a copy for a number on a GPU.
  std::vector<Tensor> on_device_;
  std::vector<Tensor> results_;
  std::vector<void*> operand_addresses_;
  std::vector<void*> result_addresses_;
  std::vector<ByteRange> input_ranges_;
  std::vector<ByteRange> result_ranges_;
  std::vector<bool> in_place_;  // for each input, whether the result may be that very tensor
  std::shared_ptr<jit::Module> module_;
  jit::VariantPtr variant_;
  std::unique_ptr<runtime::BoundPlan> bound_plan_;
};

}  // namespace frit::eager
