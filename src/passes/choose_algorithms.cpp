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

// The operands of a product of bytes. Quantisers often write one zero point for each column
// although all are equal, and a product can leave out a term only if it sees a scalar zero point.
std::vector<graph::Handle> byte_operands(const Match& product) {
  constexpr int kRightZeroPoint = 3;
  std::vector<graph::Handle> operands = product.inputs();
  const ConstantPtr zero_points = product.constant(kRightZeroPoint);
  if (!zero_points || zero_points->size() == 0) return operands;
  for (int64_t i = 1; i < zero_points->size(); ++i) {
    if (zero_points->element(i).integer() != zero_points->element(0).integer()) return operands;
  }
  operands[kRightZeroPoint] = product.builder().scalar(zero_points->element(0));
  return operands;
}

// A product of bytes takes the target's dot-product instructions.
std::optional<graph::Handle> use_dot_products(const Match& product) {
  if (product.target().dot_terms == 0) return std::nullopt;
  return call("frit.ByteDotProduct", byte_operands(product),
              {{"terms", product.target().dot_terms}});
}

std::optional<graph::Handle> convolve_by_dot_products(const Match& conv) {
  if (conv.target().dot_terms == 0 || !graph::static_sizes(conv.shape(2))) return std::nullopt;
  graph::Attributes attributes = conv.node().attributes;
  attributes.insert({{"terms", conv.target().dot_terms}, {"shape", conv.result_type().shape}});
  return call("frit.ByteDotConvolve", byte_operands(conv), attributes);
}

constexpr std::array kAlgorithmRules{
    Rule{"Conv", use_winograd},
    Rule{"frit.ByteProduct", use_dot_products},
    Rule{"frit.ByteConvolve", convolve_by_dot_products},
};

}  // namespace

void choose_algorithms(graph::Graph& graph, const Context& context) {
  rewrite(graph, kAlgorithmRules, context);
}

}  // namespace frit::passes
