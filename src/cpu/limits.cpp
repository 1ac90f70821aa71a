#include "cpu/limits.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>

#include "codegen/arithmetic.h"
#include "cpu/codegen.h"
#include "cpu/llvm/emitter.h"
#include "cpu/llvm/linker.h"
#include "cpu/schedule/tuning.h"
#include "os/memory.h"

namespace frit::cpu {
namespace {

// Enough sums side by side to hide the latency of two or four pipes.
constexpr int kChains = 12;
// Each thread's part: some milliseconds of arithmetic, and more memory than a core's caches hold.
constexpr int64_t kSteps = 1'000'000;
constexpr int64_t kBytes = int64_t{96} << 20;
// The best of a few trials counts, since a disturbance can only slow a trial down.
constexpr int kTrials = 4;

// Loads a function in which each item replaces each sum by the result of `step`. `step` gets the
// emitter, the address of the item's vector for that sum, the sum and the number of lanes. The sums
// end up in the function's scratch, so that no sum is dropped.
Entry* load_loop(Linker& linker, const Machine& machine, const std::string& name,
                 const std::function<Value(Emitter&, Pointer, Value, int)>& step) {
  const int lanes = machine.blocking.lanes;
  Emitter e(name, machine);
  const Pointer data = e.buffer_argument(0, DType::kFloat32);
  const auto vector_at = [&](Pointer start, int i) {
    return e.offset(start, e.integer(int64_t{i} * lanes));
  };
  std::vector<Variable> sums(kChains);
  for (int i = 0; i < kChains; ++i) sums[i] = e.variable(e.load(vector_at(data, i), lanes));
  e.loop(e.begin_argument(), e.end_argument(), [&](Value item) {
    const Pointer row = e.offset(data, item * e.integer(int64_t{kChains} * lanes));
    for (int i = 0; i < kChains; ++i)
      e.set(sums[i], step(e, vector_at(row, i), e.get(sums[i]), lanes));
  });
  const Pointer results{e.scratch_argument().address, DType::kFloat32};
  for (int i = 0; i < kChains; ++i) e.store(vector_at(results, i), e.get(sums[i]));
  return reinterpret_cast<Entry*>(
      linker.load(translate(e.finish(0), machine, Format::kObject), name));
}

double best_seconds(Entry* entry, std::byte* data, int64_t items, const ParallelFor& parallel_for) {
  double best = INFINITY;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    parallel_for(items, [&](int64_t begin, int64_t end, int) {
      std::array<std::byte, kChains * kAlignment> scratch{};
      entry(&data, nullptr, scratch.data(), begin, end, nullptr);
    });
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

Limits measure_limits(const Machine& machine, const ParallelFor& parallel_for, int threads) {
  Linker linker;
  Entry* multiply = load_loop(linker, machine, "multiply", [](Emitter& e, Pointer, Value sum, int) {
    return e.multiply_add(sum, sum.like(0.5), sum.like(1));
  });
  const graph::TargetInfo target = target_info(machine);
  const int64_t terms = target.dot_terms;
  Entry* multiply_bytes =
      load_loop(linker, machine, "dot", [&](Emitter& e, Pointer, Value sum, int) {
        const Value total = e.bitcast(sum, DType::kInt32);
        const Value fields = is_signed(target.dot_bytes) ? total : e.bitcast(sum, DType::kUInt32);
        const Value bytes =
            e.constant(Scalar::from_integer(terms == 4 ? DType::kInt32 : DType::kInt16, 0x0305));
        return e.bitcast(emit_dot(loop::Op::kDot, fields, bytes, total), DType::kFloat32);
      });
  Entry* read = load_loop(
      linker, machine, "read",
      [](Emitter& e, Pointer at, Value sum, int lanes) { return sum + e.load(at, lanes); });

  const int64_t bytes = kBytes * std::min(threads + 1, 8);
  const Memory data = allocate(bytes);
  // Pages that were never written to would all be one page of zeros.
  parallel_for(bytes / kAlignment, [&](int64_t begin, int64_t end, int) {
    std::memset(data.get() + (begin * kAlignment), 0, (end - begin) * kAlignment);
  });
  const int64_t floats = int64_t{kChains} * machine.blocking.lanes;
  const int64_t steps = kSteps * threads;
  const int64_t rows = bytes / floats / dtype_size(DType::kFloat32);
  return {.flops = static_cast<double>(2 * floats * steps) /
                   best_seconds(multiply, data.get(), steps, parallel_for),
          .bytes = static_cast<double>(bytes) / best_seconds(read, data.get(), rows, parallel_for),
          .byte_flops = static_cast<double>(2 * terms * floats * steps) /
                        best_seconds(multiply_bytes, data.get(), steps, parallel_for)};
}

}  // namespace frit::cpu
