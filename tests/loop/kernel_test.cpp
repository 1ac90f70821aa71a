// The interpreter, verifier and printer on a kernel that is written out by hand.
#include <gtest/gtest.h>

#include "frit/error.h"
#include "loop/builder.h"
#include "loop/interpreter.h"
#include "loop/printer.h"
#include "loop/verifier.h"

namespace frit::loop {
namespace {

// out[row] = scale * the sum of a row of three.
Kernel row_sums(double scale) {
  sym::Facts facts;
  const Expr rows = Symbol{Symbol::Kind::kSize, 0};
  const Axis row{facts.new_index(rows), rows};
  const Axis column{facts.new_index(3), 3};
  Builder inner(facts);
  const Value term = inner.load(0, DType::kFloat32, {(Expr(row.index) * 3) + column.index});
  Builder body(facts);
  const Value sum = body.accumulator(0, DType::kFloat32);
  body.store(1, DType::kFloat32, {row.index}, sum * sum.like(scale));
  return {.size_count = 1,
          .buffers = {{Buffer::Role::kInput, DType::kFloat32, rows * 3},
                      {Buffer::Role::kOutput, DType::kFloat32, rows}},
          .outer = {row},
          .stages = {{.kind = Stage::Kind::kReduce,
                      .reduced = {column},
                      .inner = inner.body(),
                      .accumulators = {{Op::kAdd, term.id}},
                      .body = body.body(),
                      .level = 1}}};
}

std::array<float, 2> run(const Kernel& kernel, int64_t begin, int64_t end) {
  std::array<float, 6> input{1, 2, 3, 4, 5, 6};
  std::array<float, 2> output{};
  const std::array buffers{reinterpret_cast<std::byte*>(input.data()),
                           reinterpret_cast<std::byte*>(output.data())};
  const int64_t rows = 2;
  EXPECT_EQ(interpret(kernel, {buffers.data(), &rows, nullptr, begin, end}), kSuccess);
  return output;
}

TEST(Interpreter, ComputesJustTheItemsAskedFor) {
  EXPECT_EQ(run(row_sums(2), 0, 2), (std::array<float, 2>{12, 30}));
  EXPECT_EQ(run(row_sums(2), 1, 2), (std::array<float, 2>{0, 30}));
}

TEST(Interpreter, CatchesAnAccessOutOfBounds) {
  Kernel kernel = row_sums(1);
  kernel.stages[0].reduced[0].extent = 4;
  EXPECT_THROW(run(kernel, 0, 2), InternalError);
}

TEST(KernelVerifier, RefusesMalformedKernels) {
  EXPECT_NO_THROW(verify(row_sums(1)));
  const std::array<void (*)(Kernel&), 5> damages{
      [](Kernel& kernel) { kernel.stages[0].level = 0; },
      [](Kernel& kernel) { kernel.size_count = 0; },
      [](Kernel& kernel) { kernel.buffers[0].dtype = DType::kInt32; },
      [](Kernel& kernel) { kernel.buffers[1].role = Buffer::Role::kInput; },
      [](Kernel& kernel) { kernel.stages[0].body[1].dtype = DType::kFloat64; },
  };
  for (const auto damage : damages) {
    Kernel kernel = row_sums(1);
    damage(kernel);
    EXPECT_THROW(verify(kernel), InternalError);
  }
}

TEST(KernelDigest, TellsApartTheLastBitOfALiteral) {
  EXPECT_EQ(digest(row_sums(1)), digest(row_sums(1)));
  EXPECT_NE(digest(row_sums(1)), digest(row_sums(1 + 0x1p-23)));
  EXPECT_NE(digest(row_sums(0.0)), digest(row_sums(-0.0)));
}

}  // namespace
}  // namespace frit::loop
