// Reading an image at points that are data, and making a grid of such points.
#include "ops/conv/window.h"
#include "ops/image/interpolation.h"

namespace frit::ops {
namespace {

// GridSample has no attribute for the cubic filter's coefficient.
constexpr double kCubicCoefficient = -0.75;
// From this many channels on, it pays to put the channels last, so that a point is no gather.
constexpr int64_t kLeastChannelsLast = 8;

// Mirrors a whole position into an axis, about the end elements or about their outer edges.
loop::Value reflect(loop::Value position, loop::Value length, bool about_elements) {
  const loop::Value one = length.like(1);
  const loop::Value half_period = about_elements ? length - one : length;
  const loop::Value period = apply(Op::kMax, half_period + half_period, one);
  const loop::Value phase = position - (apply(Op::kFloor, position / period) * period);
  const loop::Value mirrored = period - phase;
  return apply(Op::kMin, phase, about_elements ? mirrored : mirrored - one);
}

// The image's element at whole positions, one for each spatial axis, times `weight` if a weight is
// given.
loop::Value padded_element(Element& e, const std::vector<loop::Value>& positions,
                           std::optional<loop::Value> weight) {
  loop::Builder& builder = e.builder();
  const auto& padding = e.attribute<std::string>("padding_mode");
  loop::Value inside = builder.literal(Scalar::from_integer(DType::kBool, 1));
  Index source{e.index()[0], e.index()[e.integer("channel_axis")]};
  for (loop::Value position : positions) {
    const Expr size = e.shape(0)[source.size()];
    const loop::Value length = cast(builder.index(size), position.type());
    if (padding == "reflection") position = reflect(position, length, e.flag("align_corners"));
    if (padding == "zeros") {
      inside = inside & (position.like(0) <= position);
      inside = inside & (position < length);
    }
    source.push_back(nearest_inside(position, size));
  }
  const loop::Value element = e.load(0, source);
  const loop::Value term = weight ? element * *weight : element;
  return select(inside, term, term.like(0));
}

std::vector<loop::Value> load_point(Element& e) {
  Index index = e.index();
  index.erase(index.begin() + e.integer("channel_axis"));
  std::vector<loop::Value> point;
  for (int operand = 1; operand < e.operand_count(); ++operand) {
    point.push_back(e.load(operand, index));
  }
  return point;
}

loop::Value sampled_element(Element& e) {
  const auto& mode = e.attribute<std::string>("mode");
  if (mode == "nearest") {
    const auto round = [](loop::Value coordinate) { return apply(Op::kRound, coordinate); };
    return padded_element(e, map_to_vector(load_point(e), round), std::nullopt);
  }
  const Interpolation interpolation{mode == "cubic", kCubicCoefficient};
  const int radius = interpolation.radius();
  const auto term = [&](const Index& tap) {
    std::vector<loop::Value> positions;
    std::optional<loop::Value> weight;
    for (const loop::Value coordinate : load_point(e)) {
      const loop::Value below = apply(Op::kFloor, coordinate);
      const loop::Value step =
          cast(e.builder().index(tap[positions.size()] + 1 - radius), below.type());
      const loop::Value fraction = coordinate - below;
      const loop::Value factor = interpolation.weight(apply(Op::kAbs, fraction - step));
      weight = weight ? *weight * factor : factor;
      positions.push_back(below + step);
    }
    return padded_element(e, positions, weight);
  };
  const Shape taps(e.rank(0) - 2, 2 * radius);
  if (!e.node().op->has(Trait::kReadsImage)) return e.reduce(Op::kAdd, taps, term);
  e.make_innermost(e.index()[1]);
  return e.reduce_window(Op::kAdd, taps, term);
}

// X is [batch, channels, space...]. For each axis of that space an operand [batch, points...] has
// the coordinates, counted in elements. The result has the coordinates' shape, with the channels
// inserted at "channel_axis".
OpDef sample(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .variadic_input("coordinates", Arity::kVariadic, kFloatTypes)
      .output("Y")
      .attribute("mode", "linear")
      .attribute("padding_mode", "zeros")
      .attribute("align_corners", 0)
      .attribute("channel_axis", 1)
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) {
        for (int axis = 2; axis < call.rank(0); ++axis) {
          call.env().require(sym::at_least(call.shape(0)[axis], 1), "an image that is not empty");
        }
        Shape shape = call.shape(1);
        shape.insert(shape.begin() + call.integer("channel_axis"), call.shape(0)[1]);
        return Type{call.dtype(0), shape};
      })
      .lower(sampled_element);
}

// A grid runs from -1 to 1 over the image, and lists a point's innermost axis first.
Handle grid_coordinates(const Expansion& x, int axis, DType type) {
  const int last = x.rank(1) - 1;
  Shape points = x.shape(1);
  points.pop_back();
  const Handle given = cast(reshape(slice(x.input(1), last, last - axis, 1), points), type);
  const Handle one = given.like(1);
  const Handle half = given.like(0.5);
  const Handle length = size_value(x.builder(), x.shape(0)[axis], type);
  const Handle coordinates = x.flag("align_corners") ? (given + one) * half * (length - one)
                                                     : (((given + one) * length) - one) * half;
  if (x.attribute<std::string>("padding_mode") != "border") return coordinates;
  // Beyond these limits a filter sees only the border, and an infinity would have no fraction.
  return call("Clip", {coordinates, one.like(-2), length + one});
}

Handle grid_sample(Expansion& x) {
  const int rank = x.rank(0);
  if (rank < 3 || x.rank(1) != rank) x.invalid("needs an image and a grid of one rank, 3 or more");
  x.env().require(sym::equal(x.shape(1)[0], x.shape(0)[0]), "a grid for each image");
  x.env().require(sym::equal(x.shape(1).back(), rank - 2), "a coordinate for each axis of space");
  const bool is_nearest = x.attribute<std::string>("mode") == "nearest";
  const bool is_wide = x.dtype(1) == DType::kFloat64 ||
                       (!is_nearest && interpolation_type(x.dtype(0)) == DType::kFloat64);
  const DType type = is_wide ? DType::kFloat64 : DType::kFloat32;
  std::vector<Handle> operands{is_nearest ? x.input(0) : cast(x.input(0), type)};
  for (int axis = 2; axis < rank; ++axis) operands.push_back(grid_coordinates(x, axis, type));
  const bool is_deep = !is_nearest && x.shape(0)[1].constant().value_or(0) >= kLeastChannelsLast;
  const Handle samples =
      call(is_deep ? "frit.SampleChannels" : "frit.Sample", operands, x.node().attributes);
  return is_nearest ? samples : from_interpolated(samples, x.dtype(0));
}

// The position of each element of an axis on a scale from -1 to 1, followed by `trailing` axes of
// size 1.
Handle normalized_positions(const Expansion& x, const Expr& size, int trailing, DType type) {
  const Handle position = cast(iota(x.builder(), size, trailing), type);
  const Expr steps = x.flag("align_corners") ? sym::max(size - 1, 1) : size;
  return (position + position - size_value(x.builder(), size - 1, type)) /
         size_value(x.builder(), steps, type);
}

Handle affine_grid(Expansion& x) {
  if (x.rank(0) != 3 || x.rank(1) != 1) x.invalid("needs a theta of rank 3 and a vector of sizes");
  const Shape size = x.sizes(1);
  const int count = count_of(size) - 2;
  if (count != 2 && count != 3) x.invalid("needs the size of an image with 2 or 3 axes of space");
  x.env().require(sym::equal(x.shape(0)[0], size[0]), "a matrix for each image");
  x.env().require(sym::equal(x.shape(0)[1], count), "a row of theta for each axis of space");
  x.env().require(sym::equal(x.shape(0)[2], count + 1), "one more column in theta than rows");

  const Handle theta = widen(x.input(0));
  Shape shape(count + 2, 1);
  shape.front() = size[0];
  shape.back() = count;
  const auto column = [&](int which) { return reshape(slice(theta, 2, which, 1), shape); };
  Handle grid = column(count);
  for (int which = count - 1; which >= 0; --which) {
    const Expr& length = size[count + 1 - which];
    grid = grid + (column(which) * normalized_positions(x, length, which + 1, theta.dtype()));
  }
  return cast(grid, x.dtype(0));
}

void check_grid_sample(const graph::Call& call) {
  check_channels_first(call);
  check_choice(call, "mode", {"linear", "nearest", "cubic"});
  check_choice(call, "padding_mode", {"zeros", "border", "reflection"});
}

}  // namespace

void add_sampling(Registry& registry) {
  registry.add(sample("frit.Sample", "Reads each channel at the same points, as GridSample does."));
  registry.add(sample("frit.SampleChannels", "frit.Sample, on many channels at once.")
                   .trait(Trait::kReadsImage)
                   .trait(Trait::kWritesImage));
  registry.add(OpDef("GridSample", "Reads an image at a grid's points, which span it from -1 to 1.")
                   .check(check_grid_sample)
                   .input("X")
                   .input("grid", kFloatTypes)
                   .output("Y")
                   .attribute("mode", "linear")
                   .attribute("padding_mode", "zeros")
                   .attribute("align_corners", 0)
                   .decompose(grid_sample));
  registry.add(OpDef("AffineGrid", "The grid with which GridSample applies an affine map.")
                   .input("theta")
                   .input("size", kInt64Type)
                   .giving_sizes()
                   .output("grid")
                   .dtypes(kFloatTypes)
                   .attribute("align_corners", 0)
                   .decompose(affine_grid));
}

}  // namespace frit::ops
