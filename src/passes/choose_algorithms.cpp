#include <array>

#include "ops/conv/winograd.h"
#include "ops/conv/winograd_accuracy.h"
#include "passes/rewriter.h"

namespace frit::passes {
namespace {

// A 3 by 3 convolution takes Winograd's method if the method is faster, and is accurate for the
// convolution's filter.
std::optional<graph::Handle> use_winograd(const Match& conv) {
  if (!conv.target().winograd) return std::nullopt;
  const graph::Shape shape = conv.result_type().shape;
  const std::optional<int64_t> side = ops::winograd_tile_side(conv, shape, *conv.target().winograd);
  const ConstantPtr filter = side ? conv.constant(1) : nullptr;
  const std::optional<double> contrast =
      filter ? ops::allowed_contrast(*filter, *side) : std::nullopt;
  if (!contrast) return std::nullopt;
  graph::Attributes attributes{{"side", *side}, {"contrast", *contrast}, {"shape", shape}};
  attributes.insert(conv.node().attributes.begin(), conv.node().attributes.end());
  return call("frit.WinogradConv", conv.inputs(), attributes);
}

// A product of bytes takes the target's dot-product instructions.
std::optional<graph::Handle> use_dot_products(const Match& product) {
  if (product.target().dot_terms == 0) return std::nullopt;
  return call("frit.ByteDotProduct", product.inputs(), {{"terms", product.target().dot_terms}});
}

constexpr std::array kAlgorithmRules{
    Rule{"Conv", use_winograd},
    Rule{"frit.ByteProduct", use_dot_products},
};

}  // namespace

void choose_algorithms(graph::Graph& graph, const Context& context) {
  rewrite(graph, kAlgorithmRules, context);
}

}  // namespace frit::passes
