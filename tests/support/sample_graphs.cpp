#include "support/sample_graphs.h"

#include <algorithm>

#include "ops/common.h"
#include "tensor/dtype.h"

namespace frit::testing {
namespace {

using ops::cast;
using ops::reduce;
using ops::reshape;
using ops::transpose;
using Handles = std::vector<Handle>;

Handles float_functions(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m, n});
  const Handle positive = call("Abs", {x}) + x.like(0.1);
  return {
      call("Gelu", {x + g.input({n})}) + call("Tanh", {x}) + call("Sigmoid", {x * g.input({m, 1})}),
      call("Log", {positive}) + call("Pow", {positive, x}) + call("Floor", {x}) * call("Ceil", {x}),
      call("Sin", {x}) + call("Cos", {x}) * call("Round", {x}),
      call("Mod", {x, g.input({n})}, {{"fmod", 1}})};
}

Handles views(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m, n});
  const Handle reversed = call(
      "Slice", {x, g.integers({-1}), g.integers({INT64_MIN}), g.integers({1}), g.integers({-2})});
  const Handle joined = call("Concat", {x * x, g.input({m, 1}), reversed}, {{"axis", 1}});
  return {transpose(x, {1, 0}) + g.input({n, m}), ops::pad(joined, x.like(7), {1, 2}, {0, 3}),
          reshape(transpose(g.input({m, 3, n}), {2, 1, 0}), {n * 3 * m})};
}

Handles records(TestGraph& g, const Expr& m, const Expr& n) {
  const auto channels_last = [&](DType dtype, int64_t channels) {
    return transpose(g.input(dtype, {m, channels, n}), {0, 2, 1});
  };
  const Handle pixels = channels_last(DType::kFloat32, 3) * g.input({3});
  return {ops::pad(pixels, pixels.like(7), {1, 2, 0}, {0, 1, 0}), channels_last(DType::kInt64, 2),
          channels_last(DType::kBool, 3), channels_last(DType::kFloat16, 4)};
}

Handles repeats(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m + 1, n + 1});
  const auto padded = [&](const std::string& mode) {
    return call("Pad", {x, g.integers({1, 5, 2, 19})}, {{"mode", mode}});
  };
  return {padded("reflect"), padded("edge"), padded("wrap"),
          call("Tile", {g.input({m, n}), g.integers({2, 3})})};
}

Handles gathers(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle signs =
      call("Where", {g.input(DType::kBool, {m, n}), g.scalar_integer(-3), g.scalar_integer(4)});
  const Handle rows = call("Gather", {g.weights({5, 19}), signs});
  const Handle picked = call("Gather", {g.input({3, 5}), signs}, {{"axis", 1}});
  return {rows, ops::pad(picked, picked.like(0), {0, 0, 2}, {0, 0, 1}),
          call("GatherElements", {g.input({m, 5}), signs}, {{"axis", 1}}),
          call("GatherND", {g.input({m, 5, 2}), reshape(signs, {m, n, 1})}, {{"batch_dims", 1}})};
}

Handles updates(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m, n});
  const Handle signs =
      call("Where", {g.input(DType::kBool, {m, n}), g.scalar_integer(-3), g.scalar_integer(4)});
  const Handle rows =
      call("Where", {g.input(DType::kBool, {m, 1}), g.scalar_integer(1), g.scalar_integer(-1)});
  return {call("CumSum", {x * x, g.scalar_integer(0)}) + x,
          call("CumSum", {x, g.scalar_integer(1)}, {{"reverse", 1}, {"exclusive", 1}}),
          call("ScatterElements", {g.input({m, 5}), signs, x}, {{"axis", 1}, {"reduction", "add"}}),
          call("ScatterElements", {g.input({5, n}), signs, x}),
          call("ScatterND", {g.input({3, n}), rows, x}, {{"reduction", "max"}})};
}

Handles reductions(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m, 3, n});
  return {reduce(x, "sum", {2}),    reduce(x, "max", {0}),
          reduce(x, "min", {0, 2}), reduce(x * x, "mean", {0, 1, 2}),
          reduce(x, "prod", {1}),   call("ArgMax", {g.input({m, n + 1})}, {{"axis", 1}})};
}

Handles norms(TestGraph& g, const Expr& m, const Expr& n) {
  return {call("Softmax", {g.input({m, n})}), call("LogSoftmax", {g.input({m, n})}, {{"axis", 0}}),
          call("LayerNormalization", {g.input({m, 2, n + 3}), g.input({n + 3})})};
}

Handles products(TestGraph& g, const Expr& m, const Expr& n) {
  return {
      call("Relu", {call("MatMul", {g.input({m, n, 5}), g.weights({5, 37})}) + g.weights({37})}),
      call("MatMul", {g.input({2, m, 3}), g.input({2, 3, n})}),
      call("Gemm", {g.input({n, m}), g.input({19, n})}, {{"transA", 1}, {"transB", 1}}),
      call("MatMul", {g.input({m, n}), g.input({n})})};
}

// The right operands are contiguous along the depth, and along the columns.
Handles products_in_place(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle keys = transpose(g.input({m + 5, n}), {1, 0});
  return {call("MatMul", {g.input({m, n}), keys * keys.like(0.5)}),
          call("MatMul", {g.input({m, 37}), g.input({37, n})})};
}

Handles projections(TestGraph& g, const Expr& m, const Expr& /*n*/) {
  const auto project = [&](Handle x, int64_t columns) {
    return call("MatMul", {x, g.weights({19, columns})});
  };
  const Handle x = g.input({m, 19});
  const Handle y = g.input({m, 19});
  return {project(x, 70), call("Relu", {project(x, 3)}), project(x, 33),
          call("Tanh", {project(y, 70)}) * project(y, 70)};
}

Handles wide_product(TestGraph& g, const Expr& m, const Expr& n) {
  return {call("Softmax", {call("MatMul", {g.input({m, 2}), g.input({2, n + 256})})})};
}

Handles convolutions(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({1, 2, m + 1, n + 1});
  const Integers ones{1, 1, 1, 1};
  const Handle first = call("Conv", {x, g.weights({6, 2, 3, 3}), g.weights({6})},
                            {{"pads", ones}, {"strides", Integers{2, 1}}});
  const Handle pooled =
      call("MaxPool", {call("Relu", {first})},
           {{"kernel_shape", Integers{3, 3}}, {"pads", ones}, {"strides", Integers{2, 2}}});
  const Handle grouped = call("Conv", {pooled, g.weights({6, 3, 1, 1})}, {{"group", 2}});
  return {call("Conv", {grouped, g.weights({6, 1, 1, 3})},
               {{"group", 6}, {"pads", Integers{0, 1, 0, 1}}})};
}

// Enough channels for Winograd's tiles, and an epilogue that reads beyond no edge.
Handles tiled_convolution(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({1, 16, sym::mod(m, 3) + 1, sym::mod(n, 7) + 1});
  const Handle y = call("Conv", {x * x.like(0.125), g.weights({17, 16, 3, 3}), g.weights({17})},
                        {{"pads", Integers{1, 1, 1, 1}}});
  return {y + g.input(y.shape())};
}

// A product whose panels are taken in parts. The dtype is an integer, so that a part that is left
// out shows exactly.
Handles deep_product(TestGraph& g, const Expr& m, const Expr& /*n*/) {
  return {call("MatMul", {g.input(DType::kInt64, {sym::mod(m, 2) + 1, 4101}),
                          g.weights(DType::kInt64, {4101, 2})})};
}

// Weights that the contraction decodes. Nothing is folded here, so the zero points of the last
// weight are unpacked by a kernel, and go through scratch.
Handles decoded_products(TestGraph& g, const Expr& m, const Expr& /*n*/) {
  const Handle x = g.input({m, 42});
  const auto bytes = [&](const Integers& shape) { return g.weights(DType::kUInt8, shape); };
  const auto small = [&](const Integers& shape) {
    const Handle scales = g.weights(shape);
    return scales * scales.like(0x1p-8);
  };
  const Handle by_column = call("DequantizeLinear", {bytes({42, 37}), small({37}), bytes({37})});
  const Handle by_row = call("DequantizeLinear", {bytes({42, 37}), small({42})}, {{"axis", 0}});
  return {call("MatMul", {x, by_column}), call("MatMul", {x, by_row}),
          call("MatMulInteger", {g.input(DType::kInt8, {m, 42}), bytes({42, 37})}),
          call("com.microsoft.MatMulNBits", {x, bytes({37, 3, 8}), small({37, 3}), bytes({37, 2})},
               {{"K", 42}, {"N", 37}, {"block_size", 16}})};
}

// Each width of field, with one block, several, a short last one, and more than one part holds.
Handles block_products(TestGraph& g, const Expr& m, const Expr& /*n*/) {
  const auto product = [&](int64_t bits, int64_t size, int64_t depth, bool has_zero_points) {
    const int64_t blocks = (depth + size - 1) / size;
    const Handle scales = g.weights({21, blocks});
    Handles operands{g.input({m, depth}), g.weights(DType::kUInt8, {21, blocks, size * bits / 8}),
                     scales * scales.like(0x1p-12)};
    if (has_zero_points)
      operands.push_back(g.weights(DType::kUInt8, {21, ((blocks * bits) + 7) / 8}));
    return call("frit.ByteMatMulNBits", operands,
                {{"K", depth}, {"N", 21}, {"bits", bits}, {"block_size", size}});
  };
  return {product(4, 32, 70, false), product(4, 128, 1152, true), product(2, 16, 16, false),
          product(2, 64, 128, true), product(8, 16, 48, true)};
}

// The steps pass both ends of either dtype.
Handles rounded_bytes(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle x = g.input({m, n});
  const auto rounded = [&](DType dtype, double factor) {
    return call("frit.RoundToBytes", {x * x.like(factor)}, {{"zero_point", 3}, {"dtype", dtype}});
  };
  return {rounded(DType::kInt8, 100), rounded(DType::kUInt8, 200), rounded(DType::kUInt8, 0x1p25)};
}

// Loads whose lanes lie 2, 3 and 4 elements apart, up to the last element of their input.
Handles short_strides(TestGraph& g, const Expr& m, const Expr& n) {
  Handles results;
  for (const int64_t stride : {2, 3, 4}) {
    const Handle x = g.input(stride == 2 ? DType::kInt8 : DType::kFloat32, {m, n, stride});
    results.push_back(ops::slice(x, 2, stride - 1, 1));
  }
  return results;
}

// Runs of known lengths along the vectors, and windows that are too large to write out.
Handles segments_and_windows(TestGraph& g, const Expr& m, const Expr& n) {
  const Handle parts =
      ops::concat({g.input({m, 70}), g.input({m, 1}), g.input({m, 0}), g.input({m, 37})}, 1);
  const Handle image = g.input({1, 19, sym::mod(m, 5) + 3, n + 1});
  return {ops::pad(parts, parts.like(7), {1, 3}, {0, -2}),
          call("Conv", {image, g.weights({19, 1, 5, 4})},
               {{"group", 19}, {"pads", Integers{1, 2, 1, 1}}})};
}

// Three channels, groups whose channels fill no word, and a depthwise layer, all with zero points.
Handles byte_convolutions(TestGraph& g, const Expr& m, const Expr& n) {
  const auto convolved = [&](DType dtype, int64_t groups, const Integers& filter) {
    const Handle x = g.input(dtype, {1, groups * filter[1], sym::mod(m, 5) + 1,
                                     n + std::max<int64_t>(filter[3] - 2, 1)});
    return call("ConvInteger",
                {x, g.weights(dtype, filter), g.weights(dtype, {}), g.weights(dtype, {filter[0]})},
                {{"group", groups}, {"pads", Integers{1, 1, 1, 1}}});
  };
  return {convolved(DType::kUInt8, 1, {19, 3, 3, 3}), convolved(DType::kInt8, 2, {6, 5, 1, 3}),
          convolved(DType::kInt8, 19, {19, 1, 3, 3}), convolved(DType::kUInt8, 2, {10, 8, 2, 1}),
          convolved(DType::kUInt8, 70, {70, 1, 2, 5})};
}

// A table has as many words as AVX-512 permutes.
Handles table_lookup(TestGraph& g, const Expr& m, const Expr& n) {
  return {call("frit.LookUp", {g.input(DType::kInt8, {m, n}), g.weights(DType::kUInt32, {64})},
               {{"dtype", DType::kUInt8}})};
}

// Everything that is exact for this dtype, and a cast to each of the others.
SampleGraph exact_arithmetic(DType dtype) {
  const auto build = [dtype](TestGraph& g, const Expr& m, const Expr& n) {
    const Handle a = g.input(dtype, {m, n});
    const Handle b = g.input(dtype, {n});
    Handles results{call("Where", {call("Equal", {a, b}), a, b}), reduce(a, "max", {1})};
    if (dtype != DType::kBool) {
      results.push_back(call("Where", {call("Less", {a, b}), a * b, call("Abs", {a / b})}));
      results.push_back(call("Min", {a + b, a - b}));
      results.push_back(call("Mod", {a, b}, {{"fmod", is_float(dtype) ? 1 : 0}}));
    }
    if (kIndexTypes.contains(dtype)) results.push_back(call("Pow", {a, b}));
    for (const DType other : kDTypes) {
      if (!is_coded(other)) results.push_back(cast(a, other));
    }
    return results;
  };
  return {"arithmetic_" + std::string(dtype_name(dtype)), build, 0};
}

// To each narrow dtype, and back.
SampleGraph narrow_casts() {
  const auto build = [](TestGraph& g, const Expr& m, const Expr& n) {
    const Handle a = g.input(DType::kFloat32, {m, n});
    Handles results;
    for (const DType narrow : kDTypes) {
      if (kNarrowTypes.contains(narrow)) results.push_back(cast(cast(a, narrow), DType::kFloat32));
    }
    return results;
  };
  return {"narrow_casts", build, 0};
}

SampleGraph typed_product(DType dtype, double tolerance) {
  const auto build = [dtype](TestGraph& g, const Expr& m, const Expr& n) -> Handles {
    return {call("MatMul", {g.input(dtype, {m, n}), g.input(dtype, {n, 18})})};
  };
  return {"product_" + std::string(dtype_name(dtype)), build, tolerance};
}

}  // namespace

Handle attention(TestGraph& g, const Expr& batch, const Expr& length) {
  const auto heads = [&](const Integers& order) {
    return transpose(reshape(g.input({batch, length, 8}), {batch, length, 2, 4}), order);
  };
  const Handle queries = heads({0, 2, 1, 3});
  const Handle scores = call("MatMul", {queries, heads({0, 2, 3, 1})});
  const Handle weights =
      call("Softmax", {scores / scores.like(2) + g.input({batch, 1, 1, length})});
  const Handle safe = call("Where", {call("IsNaN", {weights}), weights.like(0), weights});
  return reshape(transpose(call("MatMul", {safe, heads({0, 2, 1, 3})}), {0, 2, 1, 3}),
                 {batch, length, 8});
}

namespace {

// Two layers of masked attention, of which the results are pooled. So the tokens are packed, and
// with `is_causal` each tile has its own keys as well.
Handle padded_layers(TestGraph& g, const Expr& batch, const Expr& length, bool is_causal) {
  const Handle is_real = g.input(DType::kBool, {batch, length});
  Handle x = g.input({batch, length, 8});
  const Handle shown = reshape(is_real, {batch, 1, 1, length});
  for (int layer = 0; layer < 2; ++layer) {
    const auto project = [&] { return call("MatMul", {x, g.weights({8, 8})}) * x.like(0.25); };
    const Handle mixed =
        call("Attention",
             {project(), project(), project(), ops::expand(shown, {batch, 1, length, length})},
             {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"is_causal", is_causal ? 1 : 0}});
    x = call("Tanh", {x + mixed});
  }
  const Handle kept = ops::where(reshape(is_real, {batch, length, 1}), x, x.like(0));
  return ops::reduce(kept, "max", {1});
}

Handles padded_batches(TestGraph& g, const Expr& m, const Expr& n) {
  return {padded_layers(g, sym::min(m, 3), n, false), padded_layers(g, 1, n, true)};
}

}  // namespace

const std::vector<SampleGraph>& sample_graphs() {
  static const std::vector<SampleGraph> kSamples = [] {
    std::vector<SampleGraph> samples{
        {"float_functions", float_functions},
        {"views", views, 0},
        {"records", records, 0},
        {"repeats", repeats, 0},
        {"gathers", gathers, 0},
        {"updates", updates},
        {"reductions", reductions},
        {"norms", norms},
        {"products", products},
        {"products_in_place", products_in_place},
        {"projections", projections},
        {"wide_product", wide_product},
        {"decoded_products", decoded_products},
        {"block_products", block_products},
        {"rounded_bytes", rounded_bytes, 0},
        {"short_strides", short_strides, 0},
        {"segments_and_windows", segments_and_windows},
        {"table_lookup", table_lookup},
        {"byte_convolutions", byte_convolutions},
        {"tiled_convolution", tiled_convolution},
        {"deep_product", deep_product},
        {"convolutions", convolutions, 1e-4},
        {"attention", [](TestGraph& g, const Expr& m,
                         const Expr& n) { return Handles{attention(g, sym::min(m, 2), n)}; }},
        {"padded_batches", padded_batches},
        typed_product(DType::kFloat64, 1e-13),
        typed_product(DType::kFloat16, 0x1p-10),
        typed_product(DType::kInt64, 0),
        typed_product(DType::kInt32, 0),
        narrow_casts(),
    };
    for (const DType dtype : kDTypes) {
      if (!is_coded(dtype)) samples.push_back(exact_arithmetic(dtype));
    }
    return samples;
  }();
  return kSamples;
}

}  // namespace frit::testing
