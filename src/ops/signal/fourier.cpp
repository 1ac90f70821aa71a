// DFT and STFT. The transform is native, since as a loop nest it would take quadratic time.
#include <algorithm>

#include "ops/common.h"
#include "ops/native.h"
#include "ops/signal/fft.h"

namespace frit::ops {
namespace {

// How many threads share the signals. Preparing a transform costs as much as transforming several
// signals, so a thread needs at least 8 of them. A thread's scratch is as large as 20 signals of
// complex float32, so a thread needs 20 signals unless all the scratch fits in 8 MiB.
Expr share_count(const Expansion& x, const Expr& signals, const Expr& length) {
  const int64_t small_scratch_points = (int64_t{8} << 20) / Fft::kScratchBytesPerPoint;
  const Expr by_memory = sym::max(sym::floor_div(signals, 20),
                                  sym::floor_div(small_scratch_points, sym::max(length, 1)));
  return x.workers(sym::max(sym::min(sym::floor_div(signals, 8), by_memory), 1));
}
constexpr double kNanosecondsPerPoint = 3;

// The last axis holds a real part, and perhaps an imaginary part.
struct Transform {
  int axis;
  bool is_inverse;
  bool is_onesided;

  /// Whether the transform makes a real signal from half of a spectrum.
  bool mirrors() const { return is_inverse && is_onesided; }
};

// One signal of a tensor.
struct Line {
  bool is_complex() const { return tensor.shape.back() == 2; }

  template <typename Real>
  void access_directly(const auto& visit) const {
    Real* first = elements_at<Real>(tensor.data) + start;
    visit([=, step = stride](int64_t point,
                             int part) -> double { return first[(point * step) + part]; },
          [=, step = stride](int64_t point, int part, double value) {
            first[(point * step) + part] = static_cast<Real>(value);
          });
  }

  // Gives `visit` functions that get and set a part of a point. The usual dtypes do not go through
  // Scalar, which is several times slower.
  void access(const auto& visit) const {
    if (tensor.dtype == DType::kFloat32) return access_directly<float>(visit);
    if (tensor.dtype == DType::kFloat64) return access_directly<double>(visit);
    const auto offset = [&](int64_t point, int part) { return start + (point * stride) + part; };
    visit([&](int64_t point, int part) { return tensor.element(offset(point, part)).real(); },
          [&](int64_t point, int part, double value) {
            Scalar::from_real(tensor.dtype, value).store(tensor.data, offset(point, part));
          });
  }

  const View& tensor;
  int64_t start;
  int64_t stride;
  int64_t length;
};

// The inverse transform is the forward transform between two conjugations, which `read_signal` and
// `write_result` make. `signal` starts as zeros.
void read_signal(const Transform& transform, const Line& line, std::span<Fft::Point> signal,
                 int lane) {
  const int64_t length = std::ssize(signal);
  const int64_t count = std::min(line.length, transform.mirrors() ? (length / 2) + 1 : length);
  const double sign = transform.is_inverse ? -1 : 1;
  line.access([&](const auto& get, const auto& /*set*/) {
    for (int64_t i = 0; i < count; ++i) signal[i].real[lane] = get(i, 0);
    if (!line.is_complex()) return;
    for (int64_t i = 0; i < count; ++i) signal[i].imaginary[lane] = sign * get(i, 1);
  });
  if (!transform.mirrors()) return;
  for (int64_t i = 1; 2 * i < length; ++i) {
    signal[length - i].real[lane] = signal[i].real[lane];
    signal[length - i].imaginary[lane] = -signal[i].imaginary[lane];
  }
}

void write_result(const Transform& transform, std::span<const Fft::Point> result, int lane,
                  const Line& line) {
  const double scale = transform.is_inverse ? 1 / static_cast<double>(result.size()) : 1;
  const double sign = transform.is_inverse ? -1 : 1;
  const bool is_complex = line.is_complex();
  line.access([&](const auto& /*get*/, const auto& set) {
    for (int64_t i = 0; i < line.length; ++i) {
      set(i, 0, result[i].real[lane] * scale);
      if (is_complex) set(i, 1, result[i].imaginary[lane] * (scale * sign));
    }
  });
}

// Transforms the signals from `begin` to `end` with `fft`, which is an `Fft` or a `RealFft`.
void transform_signals(const exec::NativeCall& call, auto fft, int64_t begin, int64_t end) {
  const Transform transform{*axis_of(call), call.flag("inverse"), call.flag("onesided")};
  const View& input = call.inputs[0];
  const View output = call.results[0]->view();
  const AroundAxis from(input, transform.axis);
  const AroundAxis to(output, transform.axis);
  const int64_t inner = from.inner / input.shape.back();
  const auto line_of = [&](const View& tensor, const AroundAxis& around, int64_t signal) {
    const int64_t start = around.offset(signal / inner, 0, signal % inner * tensor.shape.back());
    return Line{tensor, start, around.inner, around.length};
  };
  for (int64_t first = begin; first < end; first += Fft::kLanes) {
    call.cancellation.check();
    const int64_t lanes = std::min<int64_t>(Fft::kLanes, end - first);
    std::ranges::fill(fft.signal(), Fft::Point{});
    for (int lane = 0; lane < lanes; ++lane) {
      read_signal(transform, line_of(input, from, first + lane), fft.signal(), lane);
    }
    const auto result = fft.transform();
    for (int lane = 0; lane < lanes; ++lane) {
      write_result(transform, result, lane, line_of(output, to, first + lane));
    }
  }
}

void transform_nonempty(const exec::NativeCall& call, int64_t length) {
  const View& input = call.inputs[0];
  const AroundAxis from(input, axis_of(call));
  const int64_t signals = from.outer * (from.inner / input.shape.back());
  const int64_t scratch_bytes = length * Fft::kScratchBytesPerPoint;
  const int64_t shares = call.scratch.view().bytes() / scratch_bytes;
  const auto transform_shares = [&](int64_t begin, int64_t end, int worker) {
    const std::span scratch = scratch_of<std::byte>(call, worker, scratch_bytes);
    const int64_t first = signals * begin / shares;
    const int64_t last = signals * end / shares;
    if (input.shape.back() == 1 && length % 2 == 0) {
      transform_signals(call, RealFft(length, scratch), first, last);
    } else {
      transform_signals(call, Fft(length, scratch), first, last);
    }
  };
  call.parallel_for(shares, kNanosecondsPerPoint * length * signals / shares, transform_shares);
}

// The operands are the signals and the length.
void transform_all(const exec::NativeCall& call) {
  const View output = call.results[0]->view();
  const int64_t length = call.inputs[1].element(0).integer();
  if (output.size() == 0 || length == 0) {
    std::fill_n(output.data, output.bytes(), std::byte{0});
  } else {
    transform_nonempty(call, length);
  }
}

// An operand of one element that gives a size of at least 1.
Expr positive_size(const Expansion& x, int operand) {
  const Expr size = size_input(x, operand);
  x.env().require(sym::at_least(size, 1), "a positive " + x.node().op->inputs()[operand].name);
  return size;
}

int signal_axis(const Expansion& x) {
  if (x.rank(0) < 2) x.invalid("needs an input of rank 2 or more");
  if (!x.has(2)) return x.rank(0) - 2;
  one_element_input(x, 2);
  const int axis = x.axis(x.integers(2)[0], x.rank(0));
  if (axis == x.rank(0) - 1) x.invalid("names the last axis, which holds real and imaginary parts");
  return axis;
}

void require_parts(const Expansion& x, const Transform& transform) {
  const Expr parts = x.shape(0).back();
  if (transform.mirrors()) {
    x.env().require(sym::equal(parts, 2), "a complex input for a onesided inverse");
  } else if (transform.is_onesided) {
    x.env().require(sym::equal(parts, 1), "a real input for a onesided transform");
  } else {
    x.env().require(sym::at_least(parts, 1), "a last axis of 1 or 2");
    x.env().require(sym::at_most(parts, 2), "a last axis of 1 or 2");
  }
}

graph::NativeUse dft(Expansion& x) {
  const Transform transform{signal_axis(x), x.flag("inverse"), x.flag("onesided")};
  require_parts(x, transform);
  Shape shape = x.shape(0);
  Expr& points = shape[transform.axis];
  const Expr own_length = transform.mirrors() ? sym::max(points - 1, 0) * 2 : points;
  const Expr length = x.has(1) ? positive_size(x, 1) : own_length;
  points = transform.is_onesided && !transform.is_inverse ? sym::floor_div(length, 2) + 1 : length;
  shape.back() = transform.mirrors() ? 1 : 2;
  Shape batch(shape.begin(), shape.end() - 1);
  batch[transform.axis] = 1;
  const Expr shares = share_count(x, sym::product(batch), length);
  return {.operands = {x.input(0), size_value(x.builder(), length)},
          .results = {Type{x.dtype(0), shape}},
          .attributes = axis_attribute(transform.axis),
          .scratch_bytes = shares * length * Fft::kScratchBytesPerPoint};
}

OpDef frames() {
  return OpDef("frit.Frames", "[batch, samples, parts] as [batch, frames, frame length, parts].")
      .input("signal")
      .output("frames")
      .required_attribute<Shape>("shape")
      .required_attribute<Shape>("step")
      .trait(Trait::kView)
      .shape(shaped_by_attribute)
      .lower([](Element& e) {
        const Index& at = e.index();
        return e.load(0, {at[0], (at[1] * e.attribute<Shape>("step")[0]) + at[2], at[3]});
      });
}

Expr frame_length(const Expansion& x) {
  if (!x.has(2)) return x.has(3) ? positive_size(x, 3) : x.shape(0)[1];
  if (x.rank(2) != 1) x.invalid("needs a vector for its window");
  const Expr length = x.shape(2)[0];
  if (x.has(3))
    x.env().require(sym::equal(positive_size(x, 3), length), "a window of frame_length");
  return length;
}

// PyTorch exports a real signal without its last axis.
Handle stft(Expansion& x) {
  if (x.rank(0) != 2 && x.rank(0) != 3) x.invalid("needs a signal of rank 3");
  Shape sizes = x.shape(0);
  sizes.resize(3, 1);
  const Expr step = positive_size(x, 1);
  const Expr length = frame_length(x);
  x.env().require(sym::at_most(length, sizes[1]), "a signal of at least one frame");
  const Shape shape{sizes[0], sym::floor_div(sizes[1] - length, step) + 1, length, sizes[2]};
  Handle framed =
      call("frit.Frames", {reshape(x.input(0), sizes)}, {{"shape", shape}, {"step", Shape{step}}});
  // The products are exact in float64. Rounded ones lie on so coarse a grid that a weak bin may be
  // 0.
  if (x.has(2))
    framed =
        cast(framed, DType::kFloat64) * cast(reshape(x.input(2), {length, 1}), DType::kFloat64);
  return cast(call("DFT", {framed}, {{"onesided", x.integer("onesided")}}), x.dtype(0));
}

}  // namespace

void add_fourier(Registry& registry) {
  registry.add(OpDef("DFT", "The discrete Fourier transform. The last axis holds 1 or 2 parts.")
                   .input("input")
                   .optional_input("dft_length", kIndexTypes)
                   .giving_a_size()
                   .optional_input("axis", kInt64Type)
                   .giving_a_size()
                   .output("output")
                   .dtypes(kFloatTypes)
                   .attribute("inverse", 0)
                   .attribute("onesided", 0)
                   .native(dft, transform_all));
  registry.add(frames());
  registry.add(OpDef("STFT", "The Fourier transform of each frame of a signal, times a window.")
                   .input("signal")
                   .input("frame_step", kIndexTypes)
                   .giving_a_size()
                   .optional_input("window")
                   .optional_input("frame_length", kIndexTypes)
                   .giving_a_size()
                   .output("output")
                   .dtypes(kFloatTypes)
                   .attribute("onesided", 1)
                   .decompose(stft));
}

}  // namespace frit::ops
