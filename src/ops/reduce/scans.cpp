// Running sums, products and log-sum-exps along an axis.
#include "ops/common.h"

namespace frit::ops {
namespace {

// log(exp(a) + exp(b)). Equal infinities have no difference, and so are taken apart.
loop::Value log_of_summed_exps(loop::Value a, loop::Value b) {
  const loop::Value greater = apply(Op::kMax, a, b);
  const loop::Value difference = apply(Op::kMin, a, b) - greater;
  const loop::Value zero = a.like(0);
  const loop::Value gap = select(equal(a, b), zero, difference);
  return greater + apply(Op::kLog1p, apply(Op::kExp, gap));
}

// Each element after the first is combined with the previous element, which is finished by then.
loop::Value running_element(Element& e) {
  const auto axis = static_cast<int>(e.integer("axis"));
  const Expr length = e.shape(0)[axis];
  Shape others = e.shape(0);
  others[axis] = 1;
  auto [here, step] = e.update(others, {sym::max(length - 1, 0)});
  Index before = here;
  before[axis] = e.flag("reverse") ? length - 1 - step[0] : step[0];
  here[axis] = before[axis] + (e.flag("reverse") ? -1 : 1);
  e.move_to(here);
  const loop::Value so_far = e.current(before);
  const auto& how = e.attribute<std::string>("how");
  if (how == "logsumexp") return log_of_summed_exps(so_far, e.current(here));
  return apply(how == "prod" ? Op::kMul : Op::kAdd, so_far, e.current(here));
}

Handle accumulate(const Expansion& x, bool multiplies) {
  one_element_input(x, 1);
  const int axis = x.axis(x.integers(1)[0], x.rank(0));
  Handle terms = widen(x.input(0));
  if (x.flag("exclusive")) {
    Shape before(x.rank(0));
    Shape after(x.rank(0));
    before[axis] = x.flag("reverse") ? -1 : 1;
    after[axis] = -before[axis];
    terms = pad(terms, terms.like(multiplies ? 1 : 0), before, after);
  }
  return cast(call("frit.Accumulate", {terms},
                   {{"axis", int64_t{axis}},
                    {"reverse", x.integer("reverse")},
                    {"how", std::string(multiplies ? "prod" : "sum")}}),
              x.dtype(0));
}

// The nth term moves the logarithm by about 1 / n, which a float32 would round away on a long axis.
Handle log_cum_sum_exp(Expansion& x) {
  const Attributes attributes = {{"axis", int64_t{x.axis(x.integer("axis"), x.rank(0))}},
                                 {"reverse", int64_t{0}},
                                 {"how", std::string("logsumexp")}};
  return cast(call("frit.Accumulate", {cast(x.input(0), DType::kFloat64)}, attributes), x.dtype(0));
}

OpDef cumulative(std::string name, std::string summary, bool multiplies) {
  return OpDef(std::move(name), std::move(summary))
      .input("x")
      .input("axis", kIndexTypes)
      .giving_a_size()
      .output("y")
      .dtypes(kFloatTypes | kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64})
      .attribute("exclusive", 0)
      .attribute("reverse", 0)
      .decompose([multiplies](Expansion& x) { return accumulate(x, multiplies); });
}

}  // namespace

void add_scans(Registry& registry) {
  registry.add(OpDef("frit.Accumulate", "Combines each element with those before it.")
                   .input("x")
                   .output("y")
                   .required_attribute<int64_t>("axis")
                   .required_attribute<int64_t>("reverse")
                   .required_attribute<std::string>("how")
                   .trait(Trait::kKeepsAxes)
                   .shape(broadcast_operands)
                   .lower(running_element));
  registry.add(cumulative("CumSum", "The running sum along an axis.", false));
  registry.add(cumulative("CumProd", "The running product along an axis.", true));
  registry.add(OpDef("LogCumSumExp", "The logarithm of the running sum of exp(X) along an axis.")
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("axis", 0)
                   .decompose(log_cum_sum_exp));
}

}  // namespace frit::ops
