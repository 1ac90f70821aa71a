#include "ops/attention/heads.h"

#include <fmt/core.h>

#include <cfloat>
#include <cmath>

namespace frit::ops {
namespace {

enum GroupedAxis : uint8_t { kBatch, kKeyHeads, kGroup, kQueries, kKeys };

OpDef keep_range_primitive() {
  return OpDef("frit.KeepRange",
               "The data from first up to end on an axis, and the fill elsewhere.")
      .input("data")
      .input("fill")
      .input("first", kInt64Type)
      .input("end", kInt64Type)
      .output("output")
      .required_attribute<int64_t>("axis")
      .shape([](Inference& call) { return Type{call.dtype(0), call.shape(0)}; })
      .lower([](Element& e) {
        const loop::Value position = e.builder().index(e.index()[e.integer("axis")]);
        const loop::Value has_begun = e.input(2) <= position;
        const loop::Value is_inside = has_begun & (position < e.input(3));
        const loop::Value kept = e.input(0);
        return select(is_inside, kept, e.input(1));
      });
}

// The lowering adds each query's position to its origin. Done apart from the scores, that addition
// would be a kernel of its own.
loop::Value banded_element(Element& e) {
  loop::Builder& builder = e.builder();
  const loop::Value key = builder.index(e.index()[kKeys]);
  const auto bound = [&](std::string_view name) {
    const loop::Value origin = e.input(1);
    return origin + builder.index(e.index()[kQueries] + e.attribute<Shape>(name)[0]);
  };
  loop::Value is_inside = builder.literal(Scalar::from_integer(DType::kBool, 1));
  if (e.has_attribute("first")) is_inside = is_inside & (bound("first") <= key);
  if (e.has_attribute("end")) is_inside = is_inside & (key < bound("end"));
  const loop::Value score = e.input(0);
  return select(is_inside, score, score.like(-HUGE_VAL));
}

OpDef keep_band_primitive() {
  return OpDef("frit.KeepBand", "The scores near each query's own key, and -infinity elsewhere.")
      .input("scores")
      .input("origins", kInt64Type)
      .output("kept")
      .optional_attribute<Shape>("first")
      .optional_attribute<Shape>("end")
      .shape([](Inference& call) { return Type{call.dtype(0), call.shape(0)}; })
      .lower(banded_element);
}

// A plain sum would give NaN for a hidden key whose score is +infinity or NaN.
OpDef add_bias_primitive() {
  return binary("frit.AddBias", "A + B, but -infinity wherever B is.", kFloatTypes)
      .lower([](Element& e) {
        const loop::Value bias = e.input(1);
        const loop::Value sum = e.input(0) + bias;
        return select(equal(bias, bias.like(-HUGE_VAL)), bias, sum);
      });
}

Type scores_type(const Inference& call) {
  const Shape queries = call.shape(0);
  const Shape keys = call.shape(1);
  sym::ShapeEnv& env = call.env();
  env.require(sym::equal(queries[0], keys[0]), "queries and keys of one batch size");
  env.require(sym::equal(queries[3], keys[3]), "queries and keys of one head size");
  env.require(sym::at_least(keys[1], 1), "at least one head of keys");
  env.require(sym::equal(sym::mod(queries[1], keys[1]), 0),
              "as many query heads for each head of keys");
  return {compute_type(call.dtype(0)),
          {queries[0], keys[1], sym::floor_div(queries[1], keys[1]), queries[2], keys[2]}};
}

loop::Value score_element(Element& e) {
  const Index at = e.index();
  const Expr head = (at[kKeyHeads] * e.result().shape[kGroup]) + at[kGroup];
  return e.contract(at[kKeys], {e.shape(0)[3]}, [&](const Index& k) {
    return Element::Factors{e.load(0, {at[kBatch], head, at[kQueries], k[0]}),
                            e.load(1, {at[kBatch], at[kKeyHeads], at[kKeys], k[0]})};
  });
}

// The result is written with its heads merged, since a reshape that merged them afterwards would be
// a kernel of its own.
loop::Value weighted_element(Element& e) {
  const Shape sizes = e.shape(0);
  const bool is_merged = e.result().shape.size() == 3;
  const int axis = is_merged ? 2 : 1;
  const Expr width = is_merged ? e.shape(1)[3] : Expr(1);
  const auto [head, rest] = e.split_axis(axis, sizes[kKeyHeads], sizes[kGroup] * width);
  const Index whole = e.index();
  Index partial = whole;
  partial[axis] = rest;
  e.move_to(partial);
  const auto [member, offset] = e.split_axis(axis, sizes[kGroup], width);
  partial[axis] = (((head * sizes[kGroup]) + member) * width) + offset;
  e.move_to(partial);

  const Expr column = is_merged ? offset : whole[3];
  Index row{whole[0], head, member, whole[is_merged ? 1 : 2], 0};
  const loop::Value total = e.load(2, row);
  const loop::Value sum = e.contract(column, {sizes[kKeys]}, [&](const Index& key) {
    row[kKeys] = key[0];
    return Element::Factors{e.load(0, row),
                            e.load(1, {row[kBatch], row[kKeyHeads], key[0], column})};
  });
  const loop::Value mean = sum / total;
  const loop::Value zero = total.like(0);
  return select(equal(total, zero), zero, mean);
}

}  // namespace

int64_t head_count(const graph::Call& call, std::string_view name) {
  if (!call.has_attribute(name) || call.integer(name) < 1) {
    call.invalid(fmt::format("needs a {} of at least 1", name));
  }
  return call.integer(name);
}

Handle attention_scale(const Expansion& x, const Expr& head_size, DType dtype) {
  if (x.has_attribute("scale") && x.attribute<double>("scale") != 0) {
    return x.builder().scalar(Scalar::from_real(dtype, x.attribute<double>("scale")));
  }
  // Heads of size 0 have products of 0, which an infinite scale would turn into NaN.
  const Handle size = size_value(x.builder(), sym::max(head_size, 1), dtype);
  return call("Reciprocal", {call("Sqrt", {size})});
}

Handle split_heads(const Expansion& call, Handle x, const Expr& heads) {
  const Shape shape = x.shape();
  call.env().require(sym::equal(sym::mod(shape[2], heads), 0),
                     "a hidden size that divides into its heads");
  const Expr size = sym::floor_div(shape[2], heads);
  return transpose(reshape(x, {shape[0], shape[1], heads, size}), {0, 2, 1, 3});
}

Handle merge_heads(Handle x) {
  const Shape shape = x.shape();
  return reshape(transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Handle repeat_heads(const Expansion& call, Handle x, const Expr& heads, int64_t wanted) {
  if (heads == wanted) return x;
  const Handle apart = transpose(split_heads(call, x, heads), {0, 2, 1, 3});
  call.env().require(sym::equal(sym::mod(wanted, heads), 0),
                     "as many heads of values for each head of queries and of keys");
  const Shape shape = apart.shape();
  const Handle copies = expand(
      with_axis(apart, 3), {shape[0], shape[1], heads, sym::floor_div(wanted, heads), shape[3]});
  return reshape(copies, {shape[0], shape[1], shape[3] * wanted});
}

Handle after_past(const Expansion& call, int past, Handle entries) {
  if (!call.has(past)) return entries;
  Shape shape = entries.shape();
  shape[2] = ranked_input(call, past, 4).shape()[2];
  return concat({shaped_input(call, past, shape), entries}, 2);
}

Handle keep_range(Handle x, int axis, Handle first, Handle end, double fill) {
  return call("frit.KeepRange", {x, x.like(fill), first, end}, {{"axis", int64_t{axis}}});
}

Attention::Attention(const Expansion& x, Handle queries, Handle keys, std::optional<double> scale)
    : call_(x), result_dtype_(queries.dtype()), scores_(call("frit.ScoreKeys", {queries, keys})) {
  shape_ = queries.shape();
  scores_ = scores_ * (scale ? scores_.like(*scale) : attention_scale(x, shape_[3], dtype()));
  shape_[3] = keys.shape()[2];
}

void Attention::cap(double limit) {
  if (limit > 0) scores_ = call("Tanh", {scores_ / scores_.like(limit)}) * scores_.like(limit);
}

void Attention::add(Handle bias) {
  scores_ = call("frit.AddBias", {scores_, grouped(cast(bias, dtype()), shape_)});
}

void Attention::keep(Handle mask) {
  scores_ = where(grouped(mask, shape_), scores_, scores_.like(-HUGE_VAL));
}

// Comparing with the bounds apart from the scores would make one mask for all of a model's layers,
// and that mask would have to be stored.
void Attention::keep_keys(Handle first, Handle end) {
  scores_ =
      keep_range(scores_, kKeys, grouped(first, row_shape()), grouped(end, row_shape()), -HUGE_VAL);
}

void Attention::keep_band(Handle origins, const std::optional<Expr>& first,
                          const std::optional<Expr>& end) {
  Attributes bounds;
  if (first) bounds["first"] = Shape{*first};
  if (end) bounds["end"] = Shape{*end};
  if (bounds.empty()) return;
  scores_ = call("frit.KeepBand", {scores_, grouped(origins, row_shape())}, bounds);
}

void Attention::set_sink(Handle sink) { sink_ = grouped(cast(sink, dtype()), row_shape()); }

Handle Attention::scores() const { return ungrouped(scores_); }

Handle Attention::probabilities() const {
  const auto [weights, total] = softmax();
  // The highest weight is 1, so the Max changes only the total of a query that sees no key.
  return ungrouped(weights / call("Max", {total, total.like(1)}));
}

// Dividing the results by the total, and not the weights, saves a pass over the scores.
Handle Attention::result(Handle values, Heads heads) const {
  const Shape sizes = values.shape();
  sym::ShapeEnv& env = call_.env();
  env.require(sym::equal(sizes[0], shape_[0]), "queries and values of one batch size");
  env.require(sym::equal(sizes[1], scores_.shape()[kKeyHeads]),
              "as many heads of values as of keys");
  env.require(sym::equal(sizes[2], shape_[3]), "a value for each key");
  const Shape shape = heads == Heads::kMerged ? Shape{shape_[0], shape_[2], shape_[1] * sizes[3]}
                                              : Shape{shape_[0], shape_[1], shape_[2], sizes[3]};
  // A target may round the weights to the values' dtype, which suits only queries of that dtype.
  if (values.dtype() != result_dtype_) values = cast(values, dtype());
  const auto [weights, total] = softmax();
  return cast(call("frit.WeighValues", {weights, values, total}, {{"shape", shape}}),
              result_dtype_);
}

Attention::Softmax Attention::softmax() const {
  // Where every score is -infinity, subtracting a finite number gives weights of 0 and not NaN.
  const Handle lowest = scores_.like(dtype() == DType::kFloat64 ? -DBL_MAX : -FLT_MAX);
  Handle highest = call("Max", {reduce(scores_, "max", {kKeys}), lowest});
  if (sink_) highest = call("Max", {highest, *sink_});
  const Handle weights = call("Exp", {scores_ - highest});
  Handle total = reduce(weights, "sum", {kKeys});
  if (sink_) total = total + call("Exp", {*sink_ - highest});
  return {weights, total};
}

// The slices in `grouped` and `ungrouped` take their whole axis. These slices only restate the
// number of heads as a product, so that the reshape needs no division even where that number is
// unknown.
Handle Attention::grouped(Handle x, const Shape& shape) const {
  if (x.rank() == 0) return x;
  require_fits(call_, x.shape(), shape);
  Shape groups = scores_.shape();
  groups[kKeys] = shape[3];
  return reshape(slice(expand(x, shape), 1, 0, groups[kKeyHeads] * groups[kGroup]), groups);
}

Handle Attention::ungrouped(Handle x) const {
  Shape shape = shape_;
  shape[1] = x.shape()[kKeyHeads] * x.shape()[kGroup];
  return cast(slice(reshape(x, shape), 1, 0, shape_[1]), result_dtype_);
}

void add_heads(Registry& registry) {
  registry.add(keep_range_primitive());
  registry.add(keep_band_primitive());
  registry.add(add_bias_primitive());
  registry.add(OpDef("frit.ScoreKeys", "The product of each query with each key of its group.")
                   .input("queries")
                   .input("keys")
                   .output("scores")
                   .dtypes(kFloatTypes)
                   .shape(scores_type)
                   .lower(score_element));
  registry.add(
      OpDef("frit.WeighValues", "The weighted sums of the values, over the totals that are not 0.")
          .input("weights")
          .input("values", kFloatTypes)
          .input("totals")
          .output("means")
          .dtypes(kFloatTypes)
          .required_attribute<Shape>("shape")
          .shape(shaped_by_attribute)
          .lower(weighted_element));
}

}  // namespace frit::ops
