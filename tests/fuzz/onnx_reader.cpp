// Reads any bytes as an ONNX file, through shape inference. Only Frit's own refusals may result.
#include <cstdint>
#include <span>

#include "base/ranges.h"
#include "containers/tensor_graph.h"
#include "graph/verifier.h"
#include "onnx/import.h"
#include "ops/ops.h"
#include "specialize/specialize.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer gives the name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace frit;
  try {
    const graph::Graph source =
        containers::to_tensor_graph(
            onnx::import_bytes(std::as_bytes(std::span(data, size)), ops::registry()),
            ops::registry())
            .graph;
    const auto has_rank = [](const graph::Port& input) { return input.declared.shape.has_value(); };
    if (!std::ranges::all_of(source.inputs, has_rank)) return 0;
    sym::ShapeEnv env;
    graph::verify(
        specialize::specialize({.source = source, .registry = ops::registry()}, env).graph);
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
