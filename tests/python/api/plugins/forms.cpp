// Operators that are particular about their operands' dtypes, layouts and contiguity.
#include <frit/op.h>

#include <stdexcept>

namespace {

using namespace frit::op;
using frit::DType;

Scalar add_bias(Element& e) {
  const Size channel = e.index()[e.layout("x") == "NHWC" ? 3 : 1];
  return e.input("x") + cast(e.load("bias", {channel}), e.dtype("x"));
}

OpDef bias() {
  return OpDef("org.test.ChannelBias", "Adds a number to each channel.")
      .input("x")
      .input("bias")
      .output("y")
      .row({{{{DType::kFloat32}, "NHWC", "NCHW"}, {{DType::kFloat32}, "", ""}}, "NHWC", "NCHW"})
      .row({{{{DType::kInt32}, "NCHW"}, {{DType::kInt8}}}, "NCHW", "", "cpu"})
      .row({.inputs = {{{DType::kFloat64}}, {{DType::kFloat64}}}, .target = "cuda"})
      .shape([](Inference& call) { return Type{call.dtype("x"), call.shape("x")}; })
      .lower(add_bias);
}

OpDef twice(const std::string& name) {
  return OpDef(name, "2 * x.")
      .input("x")
      .output("y")
      .shape(broadcast_operands)
      .lower([](Element& e) { return e.input("x") * 2; });
}

OpDef thrower() {
  return OpDef("org.test.Positive", "Copies a vector, in which it refuses a negative element.")
      .input("x")
      .output("y")
      .dtypes({DType::kInt64})
      .native([](Inference& call) {
        const auto kernel = [](const NativeCall& run) {
          int64_t* next = run.output<int64_t>(0).data();
          for (const int64_t element : run.input<int64_t>("x")) {
            if (element < 0) throw std::domain_error("met " + std::to_string(element));
            *next++ = element;
          }
        };
        return NativeForm{{{DType::kInt64, call.shape("x")}}, 0, kernel};
      });
}

}  // namespace

FRIT_PLUGIN(bias(), twice("org.test.Twice"), twice("org.test.TwiceStored").contiguous(), thrower(),
            twice("org.test.Relu"))
