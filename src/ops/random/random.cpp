// Random operators. A host step gives each use a fresh key, and an element is a hash of that key
// and of the element's position. So these operators fuse like any map, and give the same bits on
// any number of threads.
#include <bit>
#include <cmath>
#include <numbers>

#include "base/hash.h"
#include "ops/common.h"
#include "ops/native.h"
#include "tensor/random_keys.h"

namespace frit::ops {
namespace {

// The key identifies the node by its name, which every variant agrees on. Nothing folds or merges a
// host step.
Handle fresh_key(const Expansion& x) {
  Attributes attributes{{"node", static_cast<int64_t>(digest(x.node().origin).low)}};
  if (x.has_attribute("seed")) {
    const Scalar seed = x.number_attribute("seed");
    attributes["seed"] =
        is_float(seed.dtype()) ? std::bit_cast<int64_t>(seed.real()) : seed.integer();
  }
  return x.builder().call("frit.RandomKey", {}, attributes);
}

void write_random_key(const exec::NativeCall& call) {
  std::optional<uint64_t> seed;
  if (call.has_attribute("seed")) seed = call.integer("seed");
  const uint64_t node = mix(call.integer("node"), seed.value_or(0));
  *elements_at<uint64_t>(call.results[0]->view().data) = call.random_keys.next_key(node, seed);
}

OpDef random_key() {
  return OpDef("frit.RandomKey", "A key that the node has not had before in this call.")
      .output("key")
      .required_attribute<int64_t>("node")
      .optional_attribute<int64_t>("seed")
      .trait(Trait::kRandom)
      .native([](Expansion&) { return graph::NativeUse{.results = {Type{DType::kUInt64}}}; },
              write_random_key);
}

loop::Value word(Element& e, uint64_t bits) {
  return e.builder().literal(Scalar::from_integer(DType::kUInt64, static_cast<int64_t>(bits)));
}

// Word `which` of the `count` that this element takes from the key's stream.
loop::Value random_word(Element& e, int which, int count) {
  const Shape& shape = e.result().shape;
  const Expr position = graph::reshape_index(e.index(), shape, {sym::product(shape)})[0];
  const loop::Value counter = cast(e.builder().index((position * count) + which), DType::kUInt64);
  const auto literal = [&](uint64_t bits) { return word(e, bits); };
  return scramble(e.load(0, {}) + (counter * literal(kRandomStride)), literal);
}

// The top `count` bits, as a number in [0, 1). Vectors convert int32 more quickly than int64.
loop::Value fraction(Element& e, loop::Value bits, int count) {
  const loop::Value top = bits >> word(e, 64 - count);
  const loop::Value real =
      cast(cast(top, count < 32 ? DType::kInt32 : DType::kInt64), e.result().dtype);
  return real * real.like(std::ldexp(1.0, -count));
}

constexpr int kFloat32Digits = 24;
constexpr int kFloat64Digits = 53;

loop::Value uniform_element(Element& e) {
  const bool is_wide = e.result().dtype == DType::kFloat64;
  return fraction(e, random_word(e, 0, 1), is_wide ? kFloat64Digits : kFloat32Digits);
}

// Box and Muller's method. For float32 one word gives both radius and angle, and the radius's 31
// bits reach 6.6 deviations.
loop::Value normal_element(Element& e) {
  const bool is_wide = e.result().dtype == DType::kFloat64;
  const int radius_bits = is_wide ? kFloat64Digits : 31;
  const loop::Value first = random_word(e, 0, is_wide ? 2 : 1);
  const loop::Value second = is_wide ? random_word(e, 1, 2) : first << word(e, 32);
  const loop::Value mass = fraction(e, first, radius_bits);
  const loop::Value logarithm = apply(Op::kLog, mass + mass.like(std::ldexp(0.5, -radius_bits)));
  const loop::Value radius = apply(Op::kSqrt, apply(Op::kAbs, logarithm + logarithm));
  const loop::Value turns = fraction(e, second, is_wide ? kFloat64Digits : kFloat32Digits);
  return radius * apply(Op::kCos, turns * turns.like(2 * std::numbers::pi));
}

OpDef noise(std::string name, std::string summary, graph::Lowering element) {
  return OpDef(std::move(name), std::move(summary))
      .input("key", DTypeSet{DType::kUInt64})
      .output("output")
      .required_attribute<Shape>("shape")
      .required_attribute<DType>("dtype")
      .shape([](Inference& call) {
        return Type{call.attribute<DType>("dtype"), call.attribute<Shape>("shape")};
      })
      .lower(std::move(element));
}

// Draws noise of the type's shape, in the dtype in which arithmetic on the type's dtype is done.
Handle draw(const Expansion& x, std::string_view noise, const Type& type) {
  return call(noise, {fresh_key(x)}, {{"shape", type.shape}, {"dtype", compute_type(type.dtype)}});
}

Handle uniform(const Expansion& x, const Type& type) {
  const Handle unit = draw(x, "frit.UnitUniform", type);
  const Handle low = cast(x.number("low"), unit.dtype());
  const Handle high = cast(x.number("high"), unit.dtype());
  // The span is added in halves, since the whole span may overflow.
  const Handle half = unit * ((high * unit.like(0.5)) - (low * unit.like(0.5)));
  const Handle drawn = cast((low + half) + half, type.dtype);
  // A number that rounds up to the end of the range wraps round to the start.
  return where(call("Less", {drawn, cast(high, type.dtype)}), drawn, cast(low, type.dtype));
}

Handle normal(const Expansion& x, const Type& type) {
  const Handle unit = draw(x, "frit.UnitNormal", type);
  const Handle scaled = unit * cast(x.number("scale"), unit.dtype());
  return cast(scaled + cast(x.number("mean"), unit.dtype()), type.dtype);
}

DType wanted_dtype(const graph::Call& call) {
  return call.has_attribute("dtype") ? call.attribute<DType>("dtype") : call.dtype(0);
}

void check_distribution(const graph::Call& call) {
  if (!is_float(wanted_dtype(call))) call.invalid("needs a dtype that is a float");
  if (!call.has_attribute("low")) return;
  if (call.number_attribute("low").real() <= call.number_attribute("high").real()) return;
  call.invalid("needs a low that is at most its high");
}

using Distribution = Handle (*)(const Expansion&, const Type&);

OpDef shaped(std::string name, std::string summary, Distribution distribution) {
  return OpDef(std::move(name), std::move(summary))
      .output("output")
      .dtypes({DType::kFloat32})
      .required_attribute<Integers>("shape")
      .attribute("dtype", DType::kFloat32)
      .check(check_distribution)
      .decompose([distribution](Expansion& x) {
        const auto& sizes = x.attribute<Integers>("shape");
        for (const int64_t size : sizes) {
          if (size < 0 || size > sym::kMaxSize) x.invalid("has an impossible size in its shape");
        }
        return distribution(x, {wanted_dtype(x), graph::to_shape(sizes)});
      });
}

OpDef like(std::string name, std::string summary, Distribution distribution) {
  return OpDef(std::move(name), std::move(summary))
      .input("input")
      .output("output")
      .optional_attribute<DType>("dtype")
      .check(check_distribution)
      .decompose(
          [distribution](Expansion& x) { return distribution(x, {wanted_dtype(x), x.shape(0)}); });
}

OpDef with_range(OpDef op) {
  return op.number("low", 0.0)
      .number("high", 1.0)
      .optional_attribute<double>("seed")
      .trait(Trait::kRandom);
}

OpDef with_moments(OpDef op) {
  return op.number("mean", 0.0)
      .number("scale", 1.0)
      .optional_attribute<double>("seed")
      .trait(Trait::kRandom);
}

OpDef bernoulli() {
  return OpDef("Bernoulli", "1 with the probability that each element gives, and otherwise 0.")
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .optional_attribute<DType>("dtype")
      .optional_attribute<double>("seed")
      .trait(Trait::kRandom)
      .decompose([](Expansion& x) {
        const Handle unit = draw(x, "frit.UnitUniform", {x.dtype(0), x.shape(0)});
        return cast(call("Less", {unit, widen(x.input(0))}), wanted_dtype(x));
      });
}

// A sample's class is the number of running totals that the sample's random number has passed.
Handle draw_classes(Expansion& x) {
  if (x.rank(0) != 2) x.invalid("needs a matrix of [batch, classes]");
  const int64_t samples = x.integer("sample_size");
  if (samples < 0 || samples > sym::kMaxSize) x.invalid("has an impossible sample_size");
  if (!kIndexTypes.contains(wanted_dtype(x))) x.invalid("needs a dtype of int32 or int64");
  const Expr batch = x.shape(0)[0];
  const Expr classes = x.shape(0)[1];
  x.env().require(sym::at_least(classes, 1), "at least one class");
  const Handle logits = reshape(cast(x.input(0), DType::kFloat64), {batch, 1, classes});
  const Handle weights = call("Exp", {logits - reduce(logits, "max", {2})});
  const Handle totals = call("CumSum", {weights, size_value(x.builder(), 2)});
  const Handle drawn = draw(x, "frit.UnitUniform", {DType::kFloat64, {batch, samples, 1}}) *
                       slice(totals, 2, classes - 1, 1);
  const Handle is_passed = call("LessOrEqual", {slice(totals, 2, 0, classes - 1), drawn});
  return reshape(reduce(cast(is_passed, wanted_dtype(x)), "sum", {2}), {batch, samples});
}

OpDef multinomial() {
  return OpDef("Multinomial", "Draws classes, with the softmax of each row for their chances.")
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("dtype", DType::kInt32)
      .attribute("sample_size", 1)
      .optional_attribute<double>("seed")
      .trait(Trait::kRandom)
      .decompose(draw_classes);
}

OpDef drop_rate() {
  return OpDef("frit.DropRate", "The ratio in training, where it is checked, and otherwise 0.")
      .input("ratio")
      .input("is_training", kBoolType)
      .output("rate")
      .shape([](Inference& call) { return Type{call.dtype(0), {}}; })
      .lower([](Element& e) {
        const loop::Value ratio = e.input(0);
        const loop::Value rate = select(e.input(1), ratio, ratio.like(0));
        const loop::Value is_below_one = rate < rate.like(1);
        e.check(is_below_one & (rate.like(0) <= rate), "has a ratio outside [0, 1)");
        return rate;
      });
}

bool may_be_training(const Expansion& x) {
  if (!x.has(2)) return false;
  const ConstantPtr mode = one_element_input(x, 2).value().constant;
  return !mode || mode->element(0).integer() != 0;
}

// At a rate of 0 this decomposition keeps every element exactly, so one variant serves both modes.
std::vector<Handle> drop_out(Expansion& x) {
  if (!may_be_training(x)) {
    return {x.input(0), expand(x.builder().scalar(Scalar::highest(DType::kBool)), x.shape(0))};
  }
  const Handle data = widen(x.input(0));
  const Handle ratio = x.has(1) ? cast(scalar_input(x, 1), data.dtype()) : data.like(0.5);
  const Handle rate = call("frit.DropRate", {ratio, scalar_input(x, 2)});
  const Handle unit = draw(x, "frit.UnitUniform", {data.dtype(), x.shape(0)});
  const Handle is_kept = call("LessOrEqual", {rate, unit});
  const Handle factor = where(is_kept, data.like(1) / (data.like(1) - rate), data.like(0));
  return {cast(data * factor, x.dtype(0)), is_kept};
}

OpDef dropout() {
  return OpDef("Dropout", "In training, zeroes elements at random and scales the rest up.")
      .input("data")
      .optional_input("ratio", kFloatTypes)
      .optional_input("training_mode", kBoolType)
      .output("output")
      .output("mask", Arity::kOptional)
      .dtypes(kFloatTypes)
      .optional_attribute<int64_t>("seed")
      .trait(Trait::kRandom)
      .decompose_all(drop_out);
}

}  // namespace

void add_random_family(Registry& registry) {
  registry.add(random_key());
  registry.add(noise("frit.UnitUniform", "Uniform numbers in [0, 1).", uniform_element));
  registry.add(noise("frit.UnitNormal", "Standard normal numbers.", normal_element));
  registry.add(with_range(shaped("RandomUniform", "Uniform numbers in [low, high).", uniform)));
  registry.add(with_range(
      like("RandomUniformLike", "Uniform numbers in [low, high), in the input's shape.", uniform)));
  registry.add(
      with_moments(shaped("RandomNormal", "Normal numbers, whose deviation is scale.", normal)));
  registry.add(with_moments(like("RandomNormalLike",
                                 "Normal numbers, whose deviation is scale, in the input's shape.",
                                 normal)));
  registry.add(bernoulli());
  registry.add(multinomial());
  registry.add(drop_rate());
  registry.add(dropout());
}

}  // namespace frit::ops
