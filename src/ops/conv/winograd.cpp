// A filter and a tile of the image are polynomials. Both are evaluated at a few points, the values
// are multiplied, and the result is interpolated. For a tile of 4 by 4 results the method takes 36
// products in place of 144, and the sum over the channels is an ordinary matrix product.
//
// The points are 0, infinity, and pairs of opposite numbers.
#include "ops/conv/winograd.h"

#include <algorithm>
#include <cmath>

#include "ops/conv/winograd_accuracy.h"

namespace frit::ops {
namespace {

using Line = std::vector<loop::Value>;
using Pairs = std::span<const double>;

constexpr std::array kPairsForTwo{1.0};
// With these points the rounding error is 2.2 times the direct sum's error, on 128 channels of
// random data. The textbook's points, 1 and 2, give 5.2 times the direct sum's error.
constexpr std::array kPairsForFour{11.0 / 16, 3.0 / 2};

// `side` is the side of a tile of results.
Pairs pairs_for(int64_t side) { return side == 2 ? Pairs(kPairsForTwo) : Pairs(kPairsForFour); }

loop::Value times(double factor, loop::Value value) {
  return factor == 1 ? value : value * value.like(factor);
}

loop::Value plus_times(loop::Value sum, double factor, loop::Value value) {
  if (std::abs(factor) == 1) return factor > 0 ? sum + value : sum - value;
  return multiply_add(value, value.like(factor), sum);
}

// Applies the product of x^2 - a^2, over all the pairs but `skipped`, to the line from `start` on.
loop::Value without_pair(const Line& line, Pairs pairs, double skipped, int start) {
  if (pairs.empty()) return line[start];
  const auto rest = [&](int from) { return without_pair(line, pairs.subspan(1), skipped, from); };
  if (pairs[0] == skipped) return rest(start);
  const loop::Value high = rest(start + 2);
  return plus_times(high, -pairs[0] * pairs[0], rest(start));
}

Line image_at_points(const Line& line, Pairs pairs) {
  Line values{without_pair(line, pairs, 0, 0)};
  for (const double point : pairs) {
    const loop::Value even = without_pair(line, pairs, point, 2);
    const loop::Value odd = without_pair(line, pairs, point, 1);
    values.insert(values.end(), {plus_times(even, point, odd), plus_times(even, -point, odd)});
  }
  values.push_back(without_pair(line, pairs, 0, 1));
  return values;
}

// The filter takes all the divisions of the interpolation, since the filter is transformed only
// once.
Line filter_at_points(const Line& taps, Pairs pairs) {
  Reals points{0};
  for (const double point : pairs) points.insert(points.end(), {point, -point});
  Line values = map_to_vector(points, [&](double point) {
    double divisor = 1;
    for (const double other : points) divisor *= other == point ? 1 : point - other;
    const loop::Value low = taps[0] + times(point, taps[1]);
    return times(1 / divisor, low + times(point * point, taps[2]));
  });
  values.push_back(taps[2]);
  return values;
}

Line results_from_points(const Line& values, Pairs pairs) {
  Line results;
  for (int power = 0; power < 2 * count_of(pairs); ++power) {
    std::optional<loop::Value> sum;
    for (int i = 0; i < count_of(pairs); ++i) {
      const Op op = power % 2 == 0 ? Op::kAdd : Op::kSub;
      const loop::Value term = apply(op, values[(2 * i) + 1], values[(2 * i) + 2]);
      const double factor = std::pow(pairs[i], power);
      sum = sum ? plus_times(*sum, factor, term) : times(factor, term);
    }
    results.push_back(*sum);
  }
  results.front() = results.front() + values.front();
  results.back() = results.back() + values.back();
  return results;
}

loop::Value pick(const Line& line, const Expr& position) {
  const loop::Value index = line[0].builder->index(position);
  loop::Value chosen = line[0];
  for (int i = 1; i < count_of(line); ++i)
    chosen = select(equal(index, index.like(i)), line[i], chosen);
  return chosen;
}

// One element of a square of `size` that is transformed down its columns and then along its rows.
loop::Value transformed(const Element& e, Line (*transform)(const Line&, Pairs), int64_t size,
                        const Expr& row, const Expr& column,
                        const std::function<loop::Value(int64_t, int64_t)>& element) {
  const Pairs pairs = pairs_for(e.integer("side"));
  Line across;
  for (int64_t j = 0; j < size; ++j) {
    Line down;
    for (int64_t i = 0; i < size; ++i) down.push_back(element(i, j));
    across.push_back(pick(transform(down, pairs), row));
  }
  return pick(transform(across, pairs), column);
}

// Transforms the filter to [point, point, channels, output channels], by way of float64.
loop::Value filter_element(Element& e) {
  const Index& at = e.index();
  const auto tap = [&](int64_t i, int64_t j) {
    return cast(e.load(0, {at[3], at[2], i, j}), DType::kFloat64);
  };
  return cast(transformed(e, filter_at_points, kTaps, at[0], at[1], tap), DType::kFloat32);
}

// Transforms the image to [batch, tile, tile, point, point, channels].
loop::Value image_element(Element& e) {
  const int64_t side = e.integer("side");
  const Index& at = e.index();
  return transformed(e, image_at_points, side + kTaps - 1, at[3], at[4], [&](int64_t i, int64_t j) {
    return e.load(0, {at[0], at[5], (at[1] * side) + i, (at[2] * side) + j});
  });
}

// Multiplies the channels of each tile by the filter, at each point.
loop::Value products_element(Element& e) {
  const Index& at = e.index();
  e.sum_in_runs(kChannelsInRun);
  e.run_only_if(e.attribute<Shape>("uses_tiles")[0]);
  return e.contract(at[5], {e.shape(0)[5]}, [&](const Index& channel) {
    Index tile = at;
    tile[5] = channel[0];
    return Element::Factors{e.load(0, tile), e.load(1, {at[3], at[4], channel[0], at[5]})};
  });
}

// The operands are the products, the mask of swamped results, and the direct sums of the swamped
// results.
loop::Value result_element(Element& e) {
  const int64_t side = e.integer("side");
  const auto [tile_row, row] = e.tile_axis(2, side);
  const auto [tile_column, column] = e.tile_axis(3, side);
  const Index tile{e.index()[0], tile_row, tile_column, 0, 0, e.index()[1]};
  const loop::Value result =
      transformed(e, results_from_points, side + kTaps - 1, row, column, [&](int64_t i, int64_t j) {
        Index at = tile;
        at[3] = i;
        at[4] = j;
        return e.load(0, at);
      });
  const loop::Value is_swamped = e.load(1, {tile[0], 0, e.index()[2], e.index()[3]});
  return select(is_swamped, e.load(2, e.index(), is_swamped), result);
}

OpDef transform(std::string name, std::string summary, graph::Lowering lowering) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .output("Y")
      .dtypes(kFloat32Type)
      .required_attribute<int64_t>("side")
      .required_attribute<Shape>("shape")
      .shape(shaped_by_attribute)
      .lower(std::move(lowering));
}

// The cost of a convolution, in multiply-adds for each pair of channels. A side of 1 stands for the
// direct sum.
double cost(int64_t side, const Shape& filter, const Shape& result, double dilation,
            const graph::WinogradCosts& costs) {
  // Networks halve an image as they double its channels. So where a size is unknown, a row is taken
  // to hold this many values. A network that dilates does so in place of halving.
  constexpr double kLikelyRow = 4096;
  const auto channels = static_cast<double>(std::max(filter[1].offset(), result[1].offset()));
  const auto tiles = [&](const Expr& size) {
    const double likely =
        size.constant() ? static_cast<double>(size.offset()) / dilation : kLikelyRow / channels;
    return dilation * (side == 1 ? likely : std::ceil(likely / static_cast<double>(side)));
  };
  const double points = std::pow(side + kTaps - 1, 2);
  const double shares =
      (1 / static_cast<double>(filter[1].offset())) + (1 / static_cast<double>(result[1].offset()));
  const double each = side == 1 ? 1 : 1 + (costs.transform * shares);
  return points * std::max(tiles(result[2]) * tiles(result[3]) * each, costs.fetch);
}

// A dilated filter meets only positions that are a multiple of the dilation apart. Each such
// *phase* is an image of its own, on which the filter is dense.
Handle convolve_phases(const Expansion& x, int64_t dilation) {
  const Shape& shape = x.attribute<Shape>("shape");
  const Expr& batch = shape[0];
  const Expr depth = x.shape(1)[1];
  const Expr height = sym::ceil_div(shape[2], dilation);
  const Expr width = sym::ceil_div(shape[3], dilation);
  Padding padding = read_padding(x, filter_window(x, x.shape(1)));
  padding.after[2] = padding.after[2] + (height * dilation) - shape[2];
  padding.after[3] = padding.after[3] + (width * dilation) - shape[3];
  const Handle padded = pad(x.input(0), x.input(0).like(0), padding.before, padding.after);
  const Expr rows = height + kTaps - 1;
  const Expr columns = width + kTaps - 1;
  // A result that is shorter than the dilation has fewer phases.
  const Expr down = x.env().facts().simplify(sym::min(shape[2], dilation));
  const Expr across = x.env().facts().simplify(sym::min(shape[3], dilation));
  const Expr phases = batch * down * across;
  const Handle split = reshape(padded, {batch, depth, rows, dilation, columns, dilation});
  Handles operands = x.inputs();
  operands[0] =
      reshape(transpose(slice(slice(split, 3, 0, down), 5, 0, across), {0, 3, 5, 1, 2, 4}),
              {phases, depth, rows, columns});
  Attributes attributes{{"shape", Shape{phases, shape[1], height, width}}};
  for (const char* name : {"side", "contrast", "least_positions"}) {
    attributes[name] = x.node().attributes.at(name);
  }
  const Handle apart = reshape(call("frit.WinogradConv", operands, attributes),
                               {batch, down, across, shape[1], height, width});
  const Handle whole = reshape(transpose(apart, {0, 3, 4, 1, 5, 2}),
                               {batch, shape[1], height * down, width * across});
  return slice(slice(whole, 2, 0, shape[2]), 3, 0, shape[3]);
}

Handle convolve_in_tiles(Expansion& x) {
  const int64_t dilation = filter_window(x, x.shape(1)).dilations[0];
  if (dilation > 1) return convolve_phases(x, dilation);
  const Handle image = x.input(0);
  const Handle filter = x.input(1);
  const Padding padding = read_padding(x, filter_window(x, filter.shape()));
  const Shape& shape = x.attribute<Shape>("shape");
  const int64_t side = x.integer("side");
  const Expr depth = filter.shape()[1];
  const Integers ones{1, 1};

  const int64_t points = side + kTaps - 1;
  const Expr down = sym::ceil_div(shape[2], side);
  const Expr across = sym::ceil_div(shape[3], side);
  Shape after = padding.after;
  after[2] = after[2] + (down * side) - shape[2];
  after[3] = after[3] + (across * side) - shape[3];
  const Handle padded = pad(image, image.like(0), padding.before, after);
  // The transformed filter is several times as large, and too few positions do not pay for its
  // fetch.
  const Expr uses_tiles =
      sym::indicator(sym::at_least(shape[0] * shape[2] * shape[3], x.integer("least_positions")));
  const Handle swamped =
      find_swamped(padded, side, x.attribute<double>("contrast"), shape, uses_tiles);
  const Handle direct = call("frit.ConvolveWhere", {padded, filter, swamped},
                             {{"strides", ones}, {"dilations", ones}});

  const auto transformed_to = [&](std::string_view op, const Handles& operands, Shape sizes) {
    return call(op, operands, {{"side", side}, {"shape", std::move(sizes)}});
  };
  const Handle tiles = transformed_to("frit.WinogradImage", {padded},
                                      {shape[0], down, across, points, points, depth});
  const Handle weights =
      transformed_to("frit.WinogradFilter", {filter}, {points, points, depth, shape[1]});
  // A row of tiles is one piece of memory, so that a sweep can take the image band by band.
  const Handle products =
      call("frit.WinogradProducts", {tiles, weights},
           {{"side", side},
            {"uses_tiles", Shape{uses_tiles}},
            {"shape", Shape{shape[0], down, across, points, points, shape[1]}}});
  const Handle result = transformed_to("frit.WinogradResult", {products, swamped, direct}, shape);
  return x.has(2) ? result + per_channel(x, 2, result) : result;
}

}  // namespace

std::optional<int64_t> winograd_tile_side(const graph::Call& conv, const Shape& result,
                                          const graph::WinogradCosts& costs) {
  const Shape filter = conv.shape(1);
  const Window window = filter_window(conv, filter);
  // With a larger dilation, an image has so few positions in each phase that most of a tile would
  // be idle.
  constexpr int64_t kMaxDilation = 4;
  const int64_t dilation = std::ranges::max(window.dilations);
  if (conv.dtype(1) != DType::kFloat32 || !graph::static_sizes(filter) ||
      window.kernel != Shape{kTaps, kTaps} || window.strides != Integers{1, 1} ||
      window.dilations != Integers{dilation, dilation} || dilation > kMaxDilation ||
      conv.integer("group") != 1 ||
      std::min(filter[0].offset(), filter[1].offset()) < costs.least_channels) {
    return std::nullopt;
  }
  const int64_t side = std::ranges::min({1, 2, 4}, {}, [&](int64_t each) {
    return cost(each, filter, result, static_cast<double>(dilation), costs);
  });
  return side == 1 ? std::nullopt : std::optional(side);
}

int64_t winograd_least_positions(int64_t side, const graph::WinogradCosts& costs) {
  return static_cast<int64_t>(std::pow(side + kTaps - 1, 2) * costs.fetch) / (kTaps * kTaps);
}

void add_winograd(Registry& registry) {
  registry.add(with_window_attributes(OpDef("frit.WinogradConv", "Conv, in tiles of results."))
                   .input("X")
                   .input("W")
                   .optional_input("B")
                   .output("Y")
                   .dtypes(kFloat32Type)
                   .attribute("group", 1)
                   .required_attribute<int64_t>("side")
                   .required_attribute<double>("contrast")
                   .required_attribute<int64_t>("least_positions")
                   .required_attribute<Shape>("shape")
                   .decompose(convolve_in_tiles));
  registry.add(transform("frit.WinogradFilter", "A 3 by 3 filter at each point.", filter_element)
                   .trait(Trait::kPrecomputed));
  registry.add(
      transform("frit.WinogradImage", "Each tile of an image at each point.", image_element)
          .detail([](const graph::Call&) { return "to Winograd's tiles"; })
          .trait(Trait::kReadsImage));
  registry.add(transform("frit.WinogradProducts", "The tiles times the filter, at each point.",
                         products_element)
                   .detail([](const graph::Call&) { return "Winograd's products"; })
                   .input("W")
                   .required_attribute<Shape>("uses_tiles")
                   .trait(Trait::kPartial));
  registry.add(transform("frit.WinogradResult",
                         "The image whose tiles have these values at the points.", result_element)
                   .detail([](const graph::Call&) { return "from Winograd's tiles"; })
                   .input("swamped", kBoolType)
                   .input("direct")
                   .trait(Trait::kWritesImage));
  add_winograd_accuracy(registry);
}

}  // namespace frit::ops
