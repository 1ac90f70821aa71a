// Points the accesses of a group's stages at buffers of a kernel, in place of values of the graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "fusion/array_table.h"
#include "fusion/canonicalize.h"
#include "fusion/group.h"
#include "fusion/panels.h"

namespace frit::fusion {

/// How many elements of a value the scratch holds at a time, and which of them an access reaches.
struct ScratchPlace {
  Expr size;
  Expr offset;
};

class KernelBuffers {
 public:
  /// `stored` is the index at which the value's producer stores.
  using InScratch =
      std::function<ScratchPlace(const Instruction& access, const std::vector<Expr>& stored)>;

  /// The buffers are added to `result`, and their arrays to `arrays`.
  KernelBuffers(const StageGraph& stage_graph, const Group& group, ArrayTable& arrays,
                UnnumberedKernel& result, InScratch in_scratch);

  /// Gives a stage's result a buffer, which is scratch if only the group reads the result. Call
  /// this for every stage before any stage is placed.
  void declare_result(const Instruction& store);
  /// `packed` is what `pack_weights` gives for the stage.
  void place_accesses(Stage& stage, const std::map<int, PackedWeights>& packed);
  int add_scratch(DType dtype, const Expr& size);

 private:
  struct Storage {
    int buffer = 0;
    std::optional<std::vector<Expr>> scratch_index;  // the index at which the producer stores
  };

  int add_buffer(loop::Buffer buffer, int array);
  int add_argument(ValueId id, loop::Buffer::Role role);
  void flatten(Instruction& access, const Stage& stage);
  void flatten_word(Instruction& load);
  void read_packed(Instruction& load, const PackedWeights& weights);

  const StageGraph& stage_graph_;
  const Group& group_;
  ArrayTable& arrays_;
  UnnumberedKernel& result_;
  InScratch in_scratch_;
  std::map<ValueId, Storage> storage_;
};

}  // namespace frit::fusion
