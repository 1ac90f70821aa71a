// Decides, for one run, which buffer each of the model's caches is written to:
//
//   the past is                                  the present
//   the start of the output's `out`              is written there, in place
//   a shared cache that can be extended          grows in place
//   any other cache that is fed back             is copied to a shared buffer with room to grow
//   anything else                                is copied to a private buffer, like any output
//
// So an output is read-only only in a program that feeds its caches back.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "runtime/call.h"
#include "tensor/cache_memory.h"

namespace frit::runtime {

class CachePlacement {
 public:
  /// The arguments outlive this object. `sizes` has all the plan's sizes but the capacities.
  CachePlacement(const exec::ExecutionPlan& plan, const sym::Bindings& sizes,
                 std::span<const Tensor> inputs, const Destinations& destinations,
                 const Resources& model);

  /// Whether the run may allocate more than its caches' entries take.
  bool takes_room() const;
  /// Sends each cache that takes room to a private buffer.
  void give_up_room();

  /// Whether the input is a past that the run reads where it lies, although it may have gaps.
  bool reads_in_place(int input) const;
  void set_capacities(sym::Bindings& sizes) const;
  /// Makes each past the whole of its buffer, and offers each present its place.
  void place(std::span<View> inputs, std::span<ResultBuffer> results) const;
  /// Replaces each present's buffer by the present. This is the object's last use.
  void hand_over(std::span<Tensor> outputs);

 private:
  struct Cache {
    const exec::WriteCache* action = nullptr;
    int input = 0;
    int output = 0;
    int64_t length = 0;  // of the present
    /// The shapes of the two buffers.
    std::vector<int64_t> past_shape;
    std::vector<int64_t> present_shape;
    bool reads_in_place = false;
    /// The present, if it is to lie in the past's memory.
    std::optional<Tensor> in_place;
    /// What a present in a new buffer becomes. Empty if it is no cache for later runs.
    std::optional<Sharing> sharing;

    int64_t& capacity() { return present_shape[action->axis]; }
    bool takes_room() const;
  };

  void choose_buffer(Cache& cache, const Tensor& past, const Destinations& destinations) const;

  const Resources* model_;
  std::vector<Cache> caches_;
};

}  // namespace frit::runtime
