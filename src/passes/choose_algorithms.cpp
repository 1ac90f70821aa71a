#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "ops/conv/window_algorithms.h"
#include "ops/conv/winograd.h"
#include "ops/conv/winograd_accuracy.h"
#include "ops/linalg/grouped_products.h"
#include "ops/quantized/block_products.h"
#include "ops/quantized/byte_convolution.h"
#include "ops/quantized/packed_formats.h"
#include "ops/reduce/histc_primitives.h"
#include "ops/reduce/parts.h"
#include "passes/rewriter.h"
#include "tensor/tensor.h"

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
  graph::Attributes attributes{
      {"side", *side},
      {"contrast", *contrast},
      {"least_positions", ops::winograd_least_positions(*side, *conv.target().winograd)},
      {"shape", shape}};
  attributes.insert(conv.node().attributes.begin(), conv.node().attributes.end());
  return call("frit.WinogradConv", conv.inputs(), attributes);
}

// A tap that meets only padding adds nothing, unless its weight is infinite or NaN.
std::optional<graph::Handle> skip_padding_taps(const Match& conv) {
  if (conv.target().is_accelerator || !ops::has_wide_padding(conv)) return std::nullopt;
  const ConstantPtr filter = conv.constant(1);
  if (!filter) return std::nullopt;
  const Memory memory = filter->data();
  const std::span weights(reinterpret_cast<const float*>(memory.get()), filter->size());
  if (!std::ranges::all_of(weights, [](float weight) { return std::isfinite(weight); })) {
    return std::nullopt;
  }
  return ops::convolve_tap_by_tap(conv, conv.result_type().shape);
}

std::optional<graph::Handle> slide_windows(const Match& convolve) {
  const graph::TargetInfo& target = convolve.target();
  return target.is_accelerator ? std::nullopt : ops::convolve_as_window(convolve, target.lanes);
}

std::optional<graph::Handle> separate_pool(const Match& pool) {
  return pool.target().is_accelerator ? std::nullopt : ops::pool_axis_by_axis(pool);
}

// Exporters spell GroupNormalization as InstanceNormalization between two reshapes. The first
// reshape merges channels with positions, which no layout but the row-major one survives.
std::optional<graph::Handle> normalize_groups(const Match& norm) {
  const std::optional<Match> view = norm.producer(0, "frit.Reinterpret");
  if (!view || norm.rank(0) != 3 || view->rank(0) < 3) return std::nullopt;
  const graph::Shape image = view->shape(0);
  const int64_t groups = norm.shape(0)[1].constant().value_or(0);
  const int64_t channels = image[1].constant().value_or(0);
  if (groups == 0 || channels == 0 || channels % groups != 0 || image[0] != norm.shape(0)[0] ||
      norm.shape(1) != graph::Shape{groups} || norm.shape(2) != graph::Shape{groups}) {
    return std::nullopt;
  }
  return ops::reshape(
      graph::call("GroupNormalization", {view->input(0), norm.input(1), norm.input(2)},
                  {{"num_groups", groups}, {"epsilon", norm.attribute<double>("epsilon")}}),
      norm.shape(0));
}

constexpr int kRightBytes = 2;
constexpr int kRightZeroPoint = 3;

// The operands of a product of bytes. Quantisers often write one zero point for each column
// although all are equal, and a product can leave out a term only if it sees a scalar zero point.
std::vector<graph::Handle> byte_operands(const Match& product) {
  std::vector<graph::Handle> operands = product.inputs();
  const ConstantPtr zero_points = product.constant(kRightZeroPoint);
  if (!zero_points || zero_points->size() == 0) return operands;
  for (int64_t i = 1; i < zero_points->size(); ++i) {
    if (zero_points->element(i).integer() != zero_points->element(0).integer()) return operands;
  }
  operands[kRightZeroPoint] = product.builder().scalar(zero_points->element(0));
  return operands;
}

// A product of bytes takes the target's dot-product instructions. Weights that are transposed are
// packed from the constant itself.
std::optional<graph::Handle> use_dot_products(const Match& product) {
  const graph::TargetInfo& target = product.target();
  if (target.dot_terms == 0) return std::nullopt;
  std::vector<graph::Handle> operands = byte_operands(product);
  graph::Integers order = ops::axis_range(0, product.rank(kRightBytes));
  if (const std::optional<Match> view = product.producer(kRightBytes, "frit.Permute")) {
    operands[kRightBytes] = view->input(0);
    order = view->attribute<graph::Integers>("perm");
  }
  return call("frit.ByteDotProduct", operands,
              {{"terms", target.dot_terms}, {"bytes", target.dot_bytes}, {"b_order", order}});
}

// How many groups of a convolution together fill two vectors with their output channels. A narrower
// tile spends more on its loops than this one wastes on zeros.
int64_t groups_to_merge(const Match& conv) {
  const int64_t groups = conv.integer("group");
  const graph::Integers filter = *graph::static_sizes(conv.shape(kRightBytes));
  if (groups == 1 || (filter[0] == groups && filter[1] == 1) || contains(filter, 0)) return 1;
  // Merging multiplies the filter's size, so only small, constant filters are merged.
  constexpr int64_t kMaxTaps = 49;
  const int64_t width = 2 * conv.target().lanes;
  int64_t count = std::min(width / (filter[0] / groups), 2 * width / filter[1]);
  if (count < 2 || element_count(std::span(filter).subspan(2)) > kMaxTaps) return 1;
  if (!conv.constant(kRightBytes) || !conv.constant(kRightZeroPoint)) return 1;
  while (groups % count != 0) --count;
  return count;
}

std::optional<graph::Handle> convolve_by_dot_products(const Match& conv) {
  const graph::TargetInfo& target = conv.target();
  if (target.dot_terms == 0 || !graph::static_sizes(conv.shape(kRightBytes))) return std::nullopt;
  graph::Attributes attributes = conv.node().attributes;
  attributes.insert({{"terms", target.dot_terms},
                     {"bytes", target.dot_bytes},
                     {"shape", conv.result_type().shape}});
  std::vector<graph::Handle> operands = byte_operands(conv);
  const int64_t count = groups_to_merge(conv);
  if (count > 1) {
    operands[kRightBytes] = ops::merge_groups(operands[kRightBytes], operands[kRightZeroPoint],
                                              conv.integer("group"), count);
    attributes["group"] = conv.integer("group") / count;
  }
  return call("frit.ByteDotConvolve", operands, attributes);
}

// How many neighbours of a DequantizeLinear's data share a byte. The importer restates weights of 2
// and 4 bits as a short chain of operators, which starts by shifting each byte by a few places.
int64_t fields_in_a_byte(const Match& reader, int most_steps = 8) {
  const std::optional<Match> source = reader.has(0) ? reader.producer(0) : std::nullopt;
  if (!source || most_steps == 0) return 1;
  if (source->node().op->name() != "BitShift") return fields_in_a_byte(*source, most_steps - 1);
  return sym::product(source->shape(1)) == 4 ? 4 : 2;
}

// Weights with a scale for each block of the inner axis can be decoded as they are read only if
// the blocks are an axis of their own.
std::optional<graph::Handle> multiply_by_blocks(const Match& product) {
  const std::optional<Match> view = product.producer(1, "frit.Permute");
  const std::optional<Match> source =
      view ? view->producer(0, "DequantizeLinear") : product.producer(1, "DequantizeLinear");
  const int64_t size = source ? source->integer("block_size") : 0;
  if (size < 2 || product.rank(1) != 2 || !graph::static_sizes(product.shape(1)))
    return std::nullopt;
  const int64_t fields = std::gcd(size, fields_in_a_byte(*source));
  const int64_t depth = product.shape(1)[0].offset();
  std::optional<graph::Handle> total;
  int64_t start = 0;
  // The whole blocks, then the whole bytes of a short last block, and then what is left.
  for (const int64_t block : {size, depth % size / fields * fields, int64_t{1}}) {
    const int64_t length = block == 0 ? 0 : (depth - start) / block * block;
    if (length == 0) continue;
    const graph::Handle rows = ops::slice(product.input(0), product.rank(0) - 1, start, length);
    const graph::Handle weights =
        ops::transpose(ops::slice(product.input(1), 0, start, length), {1, 0});
    const graph::Handle part =
        ops::product_in_blocks(rows, weights, block, std::min(fields, block));
    total = total ? *total + part : part;
    start += length;
  }
  return total;
}

// DequantizePacked's blocks lie along its last axis, which is the inner axis once it is transposed.
std::optional<graph::Handle> multiply_by_packed_blocks(const Match& product) {
  const std::optional<Match> view = product.producer(1, "frit.Permute");
  const std::optional<Match> source = view ? view->producer(0, "DequantizePacked") : std::nullopt;
  if (!source || product.rank(1) != 2 || contains(product.shape(1), sym::Expr(0)))
    return std::nullopt;
  const ops::PackedFormat& format = ops::packed_format(*source);
  return ops::product_in_blocks(product.input(0), ops::transpose(product.input(1), {1, 0}),
                                format.group_size, format.codes_per_byte());
}

// Sorting the rows is a host step, which would make an accelerator wait. Dequantised weights get
// their blocks as an axis, as they do in a plain product.
std::optional<graph::Handle> multiply_groups_in_tiles(const Match& products) {
  if (products.target().is_accelerator) return std::nullopt;
  std::array operands{products.input(0), products.input(1)};
  const std::optional<Match> view = products.producer(1, "frit.Permute");
  const std::optional<Match> source =
      view ? view->producer(0, "DequantizeLinear") : products.producer(1, "DequantizeLinear");
  const int64_t size = source && products.rank(1) == 3 ? source->integer("block_size") : 0;
  const int64_t depth = products.shape(1)[2].constant().value_or(0);
  if (size > 1 && depth > 0 && depth % size == 0) {
    const int64_t fields = std::gcd(size, fields_in_a_byte(*source));
    for (graph::Handle& operand : operands) {
      operand = ops::in_blocks_of_fields(operand, depth / size, size / fields, fields);
    }
  }
  return ops::grouped_products_in_tiles(operands[0], operands[1], products.input(2));
}

std::optional<graph::Handle> count_with_kernels(const Match& histc) {
  return histc.target().is_accelerator ? std::optional(ops::histc_of_primitives(histc))
                                       : std::nullopt;
}

std::optional<graph::Handle> split_long_reduction(const Match& reduction) {
  return reduction.target().is_accelerator
             ? ops::reduce_in_parts(reduction.input(0), reduction.attribute<std::string>("how"),
                                    reduction.attribute<graph::Integers>("axes"))
             : std::nullopt;
}

constexpr std::array kAlgorithmRules{
    Rule{"Conv", use_winograd},
    Rule{"Conv", skip_padding_taps},
    Rule{"frit.Convolve", slide_windows},
    Rule{"frit.WindowMax", separate_pool},
    Rule{"frit.WindowSum", separate_pool},
    Rule{"InstanceNormalization", normalize_groups},
    Rule{"frit.MatrixProduct", multiply_by_blocks},
    Rule{"frit.MatrixProduct", multiply_by_packed_blocks},
    Rule{"frit.GroupedProducts", multiply_groups_in_tiles},
    Rule{"frit.ByteProduct", use_dot_products},
    Rule{"frit.ByteConvolve", convolve_by_dot_products},
    Rule{"frit.Histc", count_with_kernels},
    Rule{"frit.Reduce", split_long_reduction},
};

}  // namespace

void choose_algorithms(graph::Graph& graph, const Context& context) {
  rewrite(graph, kAlgorithmRules, context);
}

}  // namespace frit::passes
