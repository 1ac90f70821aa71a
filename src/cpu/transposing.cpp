// A map whose loads run across its stores goes block by block. Each such load's block is turned in
// registers, a square of vectors at a time, and the map then reads the block from the stack.
#include <algorithm>
#include <utility>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/body.h"
#include "cpu/stages.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

// A block is one vector high and this wide: a multiple of every panel, and of a few cache lines.
constexpr int64_t kBlockColumns = 192;
// Each transposed load has a block on the stack.
constexpr int kMaxLoads = 4;

struct Crossing {
  Axis columns;  // along which the result is contiguous
  Axis rows;     // along which the loads are contiguous
  std::vector<int> loads;
};

bool is_long(Scope& scope, const Axis& axis) {
  return scope.facts().range(axis.extent).high >= scope.blocking().lanes / 2;
}

// Whether the instruction's operands follow from the indices alone, as the mask of a Pad's load
// does.
bool has_mask_of_indices(const loop::Body& body, int id) {
  const std::vector<int> needed = loop::computation_of(body, id);
  return std::ranges::count(needed, loop::Op::kLoad, [&](int each) { return body[each].op; }) == 1;
}

std::optional<Crossing> find_crossing(Scope& scope, const Stage& stage) {
  const auto columns = std::ranges::find_if(stage.axes, [&](const Axis& axis) {
    return is_long(scope, axis) && lane_stride(scope, stage.store().index[0], axis) == 1;
  });
  if (columns == stage.axes.end()) return std::nullopt;
  if (std::ranges::count(stage.body, loop::Op::kBind, &Instruction::op) > 0) return std::nullopt;
  for (const Axis& rows : stage.axes) {
    if (!is_long(scope, rows)) continue;
    Crossing crossing{*columns, rows};
    for (int id = 0; id < count_of(stage.body); ++id) {
      const Instruction& load = stage.body[id];
      if (load.op != loop::Op::kLoad || !has_mask_of_indices(stage.body, id)) continue;
      const std::optional<sym::Linear> linear = sym::linear_in(load.index[0], rows.index);
      if (!linear || linear->stride != 1 || dtype_size(load.dtype) != 4) continue;
      const std::optional<Expr> step = lane_stride(scope, load.index[0], *columns);
      if (step != 0 && step != 1 && count_of(crossing.loads) < kMaxLoads)
        crossing.loads.push_back(id);
    }
    if (!crossing.loads.empty()) return crossing;
  }
  return std::nullopt;
}

// Exchanges ever smaller squares across the diagonal.
void transpose(std::vector<Value>& square) {
  codegen::Emitter& e = *square[0].emitter;
  const int size = count_of(square);
  for (int half = size / 2; half > 0; half /= 2) {
    std::vector<int> upper(size);
    std::vector<int> lower(size);
    for (int lane = 0; lane < size; ++lane) {
      upper[lane] = (lane & half) == 0 ? lane : size + lane - half;
      lower[lane] = upper[lane] + half;
    }
    for (int row = 0; row < size; ++row) {
      if ((row & half) != 0) continue;
      const Value first =
          std::exchange(square[row], e.shuffle(square[row], square[row + half], upper));
      square[row + half] = e.shuffle(first, square[row + half], lower);
    }
  }
}

class Transposer {
 public:
  Transposer(Scope& scope, const Stage& stage, Crossing crossing)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        crossing_(std::move(crossing)),
        lanes_(scope.blocking().lanes) {}

  void emit() {
    const auto& [columns, rows, loads] = crossing_;
    std::vector<Axis> outer = without(without(stage_.axes, columns), rows);
    outer.push_back(scope_.new_axis(sym::ceil_div(columns.extent, kBlockColumns)));
    first_column_ = Expr(outer.back().index) * kBlockColumns;
    outer.push_back(scope_.new_axis(sym::ceil_div(rows.extent, lanes_)));
    first_row_ = Expr(outer.back().index) * lanes_;
    height_ = scope_.new_axis(sym::min(rows.extent - first_row_, lanes_));
    width_ = scope_.new_axis(sym::min(columns.extent - first_column_, kBlockColumns));

    Stage block{.axes = {height_, width_}, .body = stage_.body};
    for_each_instruction(block, [&](Instruction& instruction) {
      for (Expr& index : instruction.index) {
        index = sym::substitute(index, {{rows.index, first_row_ + height_.index},
                                        {columns.index, first_column_ + width_.index}});
      }
    });
    for (const int id : loads) {
      Instruction& load = block.body[id];
      load.ref = scope_.add_buffer(e_.stack_array(memory_type(load.dtype), lanes_ * kBlockColumns));
      load.operands[0] = loop::kNone;
      load.index = {(Expr(height_.index) * kBlockColumns) + width_.index};
    }
    scope_.fetch_distance = rows_ahead(height_.index, lanes_);
    scope_.for_each(outer, [&] {
      for (const int id : loads) turn(id, block.body[id].ref);
      emit_loops(scope_, block);
    });
  }

 private:
  Mask mask_of(const Instruction& load) {
    const int mask = load.operands[0];
    if (mask == loop::kNone) return {};
    EmittedValues emitted(stage_.body.size(), Value());
    for (const int id : loop::computation_of(stage_.body, mask)) emitted[id].reset();
    return emit_body(scope_, stage_.body, std::move(emitted), nullptr)[mask];
  }

  // Columns past the end repeat the last column.
  void turn(int id, int buffer) {
    const Instruction& load = stage_.body[id];
    const Axis squares = scope_.new_axis(sym::ceil_div(width_.extent, lanes_));
    const Expr start = Expr(squares.index) * lanes_;
    Mask exists;
    if (height_.extent != lanes_) {
      exists = e_.iota(DType::kInt32, lanes_) <
               e_.convert(scope_.evaluate(height_.extent), DType::kInt32);
    }
    const Value first_row = scope_.evaluate(first_row_);
    scope_.for_each(squares, [&] {
      std::vector<Value> square(lanes_);
      for (int i = 0; i < lanes_; ++i) {
        const Expr column = first_column_ + sym::min(start + i, width_.extent - 1);
        scope_.bind(crossing_.columns.index, scope_.evaluate(column));
        scope_.bind(crossing_.rows.index, first_row + e_.iota(DType::kInt64, lanes_));
        const Mask wanted = mask_of(load);
        scope_.bind(crossing_.rows.index, first_row);
        e_.prefetch(scope_.address(load.ref, load.index[0] + (int64_t{2} * lanes_)));
        Pointer address = scope_.address(load.ref, load.index[0]);
        Mask mask = exists;
        if (wanted) address = e_.only_if(e_.any(*wanted), address);
        if (wanted && wanted->lanes > 1) mask = exists ? *exists & *wanted : *wanted;
        square[i] = e_.load(address, lanes_, mask);
      }
      transpose(square);
      for (int i = 0; i < lanes_; ++i) {
        e_.store(scope_.address(buffer, start + (i * kBlockColumns)), square[i]);
      }
    });
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  Crossing crossing_;
  int lanes_;
  // The position and the axes of the block that is being emitted.
  Expr first_row_;
  Expr first_column_;
  Axis height_;
  Axis width_;
};

}  // namespace

bool emit_transposing(Scope& scope, const Stage& stage) {
  std::optional<Crossing> crossing =
      stage.kind == Stage::Kind::kMap ? find_crossing(scope, stage) : std::nullopt;
  if (crossing) Transposer(scope, stage, std::move(*crossing)).emit();
  return crossing.has_value();
}

}  // namespace frit::cpu
