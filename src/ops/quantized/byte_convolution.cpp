// The convolution of bytes less their zero points. choose-algorithms replaces the plain
// frit.ByteConvolve by frit.ByteDotConvolve, which uses dot-product instructions.
#include "ops/quantized/byte_convolution.h"

#include "ops/conv/window.h"
#include "ops/quantized/words.h"

namespace frit::ops {
namespace {

enum ByteOperand : uint8_t { kImage, kImageZero, kFilter, kFilterZero };

Handle padded_as_stated(const Expansion& x, Handle image, Handle fill) {
  return pad(image, fill, x.attribute<Shape>("before"), x.attribute<Shape>("after"));
}

Attributes steps_of(const Expansion& x) {
  return {{"strides", x.attribute<Integers>("strides")},
          {"dilations", x.attribute<Integers>("dilations")}};
}

// A scalar stays as it is, and a vector gets `trailing` axes of size 1.
Handle before_axes(Handle parameter, int trailing) {
  if (parameter.rank() == 0) return parameter;
  Shape shape(1 + trailing, 1);
  shape[0] = parameter.shape()[0];
  return reshape(parameter, shape);
}

// The zero point is subtracted before padding, so that the padding contributes nothing.
Handle convolve_widened(Expansion& x) {
  const Handle image = centered(x.input(kImage), x.input(kImageZero));
  const Handle filter =
      centered(x.input(kFilter), before_axes(x.input(kFilterZero), x.rank(kFilter) - 1));
  Attributes attributes = steps_of(x);
  attributes["group"] = x.integer("group");
  return call("frit.Convolve", {padded_as_stated(x, image, image.like(0)), filter}, attributes);
}

// In both primitives below, operand 1 is the filter as words: [kernel..., words, output channels].
Window words_window(const graph::Call& call) {
  const Shape words = call.shape(1);
  return {{words.begin(), words.end() - 2},
          call.attribute<Integers>("strides"),
          call.attribute<Integers>("dilations")};
}

// The fields are [batch, space..., groups, channels of a group].
loop::Value dot_convolved_element(Element& e) {
  const Window window = words_window(e);
  const Shape words = e.shape(1);
  const Expr groups = e.shape(0)[e.rank(0) - 2];
  const auto [group, column] = e.split_axis(1, groups, sym::floor_div(words.back(), groups));
  const auto factors = [&](const Index& position) {
    Index source = window.source_index(e.index(), position);
    source.erase(source.begin() + 1);
    source.insert(source.end(), {group, position.back() * dtype_size(e.dtype(1))});
    Index weight = position;
    weight.push_back(e.index()[1]);
    return Element::Factors{load_fields(e, source), e.load(1, weight)};
  };
  return e.contract(column, {words.begin(), words.end() - 1}, factors, Op::kDot);
}

// A depthwise convolution has no neighbours to fill a word, so one field of each word is in use.
// That still multiplies and adds in one instruction, where int32 arithmetic would take three.
loop::Value depthwise_element(Element& e) {
  const Window window = words_window(e);
  e.make_innermost(e.index()[1]);
  return e.reduce_window(Op::kAdd, window.kernel, [&](const Index& tap) {
    const loop::Value byte = e.load(0, window.source_index(e.index(), tap));
    const loop::Value field = cast(byte, is_signed(e.dtype(0)) ? DType::kInt32 : DType::kUInt32);
    Index weight = tap;
    weight.insert(weight.end(), {0, e.index()[1]});
    return apply(Op::kDot, field, e.load(1, weight));
  });
}

class DotConvolution {
 public:
  explicit DotConvolution(const Expansion& x)
      : x_(x),
        rank_(x.rank(kImage)),
        terms_(x.integer("terms")),
        groups_(x.integer("group")),
        filter_(shifted_to(x.input(kFilter), DType::kInt8)),
        is_depthwise_(filter_.shape()[0] == groups_ && filter_.shape()[1] == 1),
        p_(shifted_to(x.input(kImageZero), x.attribute<DType>("bytes"))),
        q_(shifted_to(x.input(kFilterZero), DType::kInt8)),
        image_(padded_as_stated(x, shifted_to(x.input(kImage), p_.dtype()), p_)) {
    if (!is_depthwise_) image_ = as_fields(by_groups(image_), terms_);
  }

  Handle result() const {
    Handle sums = convolved_with(x_.input(kFilter));
    if (!is_zero(p_)) {
      const Handle totals =
          centered_sums(filter_, before_axes(q_, rank_ - 1), axis_range(1, rank_));
      sums = sums - (cast(p_, DType::kInt32) * without_axis(totals, 1));
    }
    if (is_zero(q_)) return sums;
    return sums - (before_axes(cast(q_, DType::kInt32), rank_ - 2) * window_sums());
  }

 private:
  Handle by_groups(Handle image) const {
    Integers order = axis_range(1, rank_);
    order[0] = 0;
    order.push_back(1);
    const Handle channels_last = transpose(image, order);
    Shape shape = channels_last.shape();
    shape.back() = groups_;
    shape.push_back(filter_.shape()[1]);
    return reshape(channels_last, shape);
  }

  Handle convolved_with(Handle filter) const {
    Integers order = axis_range(2, rank_);
    order.insert(order.end(), {1, 0});
    Attributes attributes = steps_of(x_);
    attributes["shape"] = x_.attribute<Shape>("shape");
    return call(is_depthwise_ ? "frit.DotWindows" : "frit.DotConvolve",
                {image_, as_words(filter, order, terms_)}, attributes);
  }

  // For each result, the sum of the bytes in its window and its group.
  Handle window_sums() const {
    const Shape filter = filter_.shape();
    if (is_depthwise_) return convolved_with(expand(filter_.like(1), filter));
    Integers order = axis_range(0, rank_ - 1);
    order.insert(order.begin() + 1, rank_ - 1);
    const Handle of_pixels =
        without_axis(reduce(cast(image_, DType::kInt32), "sum", {rank_}), rank_);
    Attributes attributes = steps_of(x_);
    attributes["kernel_shape"] = *graph::static_sizes({filter.begin() + 2, filter.end()});
    const Handle of_groups = call("frit.WindowSum", {transpose(of_pixels, order)}, attributes);
    if (groups_ == 1) return of_groups;
    Shape split = of_groups.shape();
    split.insert(split.begin() + 2, sym::floor_div(filter[0], groups_));
    return reshape(expand(with_axis(of_groups, 2), split), x_.attribute<Shape>("shape"));
  }

  const Expansion& x_;
  int rank_;
  int64_t terms_;
  int64_t groups_;
  Handle filter_;
  bool is_depthwise_;
  Handle p_;
  Handle q_;
  Handle image_;  // padded, and as fields unless the convolution is depthwise
};

// The image's zero point is a scalar, and the filter's is a scalar or a vector over the output
// channels. "before" and "after" are the padding of each axis.
OpDef byte_convolution(std::string name, std::string summary) {
  return OpDef(std::move(name), std::move(summary))
      .input("X", kByteTypes)
      .input("x_zero_point", kByteTypes)
      .input("W", kByteTypes)
      .input("w_zero_point", kByteTypes)
      .output("Y")
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .required_attribute<Shape>("before")
      .required_attribute<Shape>("after")
      .required_attribute<int64_t>("group");
}

OpDef with_words(OpDef definition, graph::Lowering lowering) {
  return definition.input("words")
      .output("sums")
      .dtypes(kWordTypes)
      .required_attribute<Integers>("strides")
      .required_attribute<Integers>("dilations")
      .required_attribute<Shape>("shape")
      .trait(Trait::kWritesImage)
      .shape([](Inference& call) { return Type{DType::kInt32, call.attribute<Shape>("shape")}; })
      .lower(std::move(lowering));
}

}  // namespace

Handle merge_groups(Handle filter, Handle zero_point, int64_t groups, int64_t count) {
  Shape shape = filter.shape();
  const Handle own_group =
      call("Mod", {call("Div", {iota(*filter.builder, shape[0], 2),
                                size_value(*filter.builder, sym::floor_div(shape[0], groups))}),
                   size_value(*filter.builder, count)});
  const Handle is_own = call("Equal", {own_group, iota(*filter.builder, count, 1)});
  const Handle rows = reshape(filter, {shape[0], 1, sym::product(std::span(shape).subspan(1))});
  shape[1] = shape[1] * count;
  return reshape(where(is_own, rows, before_axes(zero_point, 2)), shape);
}

void add_byte_convolution(Registry& registry) {
  registry.add(byte_convolution("frit.ByteConvolve", "The exact convolution, as int32.")
                   .decompose(convolve_widened));
  registry.add(byte_convolution("frit.ByteDotConvolve",
                                "frit.ByteConvolve with a filter of known sizes, by dot products.")
                   .required_attribute<DType>("bytes")
                   .required_attribute<int64_t>("terms")
                   .required_attribute<Shape>("shape")
                   .decompose([](Expansion& x) { return DotConvolution(x).result(); }));
  registry.add(with_words(OpDef("frit.DotConvolve", "Convolves fields with words.")
                              .input("fields", kFieldTypes)
                              .contiguous(),
                          dot_convolved_element));
  registry.add(with_words(OpDef("frit.DotWindows", "Convolves each channel with its own words.")
                              .input("X", kByteTypes)
                              .trait(Trait::kReadsImage),
                          depthwise_element));
}

}  // namespace frit::ops
