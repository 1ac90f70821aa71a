// A map whose result has a very short innermost axis, as pixels of three channels have. Each field
// is computed as a vector of its own, and the vectors are interleaved in registers, so that nothing
// is scattered.
#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/body.h"
#include "cpu/stages.h"
#include "fusion/access_cost.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

struct Records {
  Axis fields;  // along which the result is contiguous
  Axis along;   // the next axis out, along which the loads run
};

std::optional<Records> find_records(Scope& scope, const Stage& stage) {
  const Instruction& store = stage.store();
  if (stage.kind != Stage::Kind::kMap || store.operands[1] != loop::kNone) return std::nullopt;
  const auto with_stride = [&](const Expr& stride) {
    return std::ranges::find_if(stage.axes, [&](const Axis& axis) {
      const std::optional<sym::Linear> linear = sym::linear_in(store.index[0], axis.index);
      return linear && linear->stride == stride;
    });
  };
  const auto fields = with_stride(1);
  const int64_t count = fields == stage.axes.end() ? 0 : fields->extent.constant().value_or(0);
  if (count < 2 || count > fusion::kMaxInterleaved) return std::nullopt;
  const auto along = with_stride(count);
  if (along == stage.axes.end()) return std::nullopt;
  const bool loads_vectors = std::ranges::all_of(stage.body, [&](const Instruction& load) {
    if (load.op != loop::Op::kLoad) return true;
    const std::optional<Expr> step = lane_stride(scope, load.index[0], *along);
    return step == 0 || step == 1;
  });
  return loads_vectors ? std::optional(Records{*fields, *along}) : std::nullopt;
}

// One of the vectors that hold the first lane of each field, then the second lane of each field,
// and so on.
Value interleaved(std::span<const Value> fields, int part) {
  const int count = count_of(fields);
  const int width = fields[0].lanes;
  Value vector = fields[0];
  for (int field = 0; field < count; ++field) {
    std::vector<int> picks(width);
    for (int lane = 0; lane < width; ++lane) {
      const int place = (part * width) + lane;
      picks[lane] = place % count == field ? width + (place / count) : lane;
    }
    vector = vector.emitter->shuffle(vector, fields[field], picks);
  }
  return vector;
}

void emit_step(Scope& scope, const Stage& stage, const Axis& fields, const Lanes& lanes) {
  Emitter& e = scope.emitter();
  const Instruction& store = stage.store();
  const loop::Body computation(stage.body.begin(), stage.body.end() - 1);
  std::vector<Value> values;
  scope.write_out({&fields, 1}, [&] {
    const Value value = *emit_body(scope, computation, {}, &lanes)[store.operands[0]];
    values.push_back(e.broadcast(to_memory(value, store.dtype), lanes.width));
  });
  const Expr start = sym::substitute(
      store.index[0], {{fields.index, 0}, {lanes.axis, Expr(lanes.step) * lanes.width}});
  for (int part = 0; part < count_of(values); ++part) {
    Mask mask;
    if (lanes.mask) mask = interleaved(std::vector(values.size(), *lanes.mask), part);
    e.store(scope.address(store.ref, start + (int64_t{part} * lanes.width)),
            interleaved(values, part), mask);
  }
}

}  // namespace

bool emit_interleaving(Scope& scope, const Stage& stage) {
  const std::optional<Records> records = find_records(scope, stage);
  if (!records) return false;
  scope.for_each(without(without(stage.axes, records->fields), records->along), [&] {
    vector_loop(scope, records->along, 1,
                [&](const Lanes& lanes) { emit_step(scope, stage, records->fields, lanes); });
  });
  return true;
}

}  // namespace frit::cpu
