// NonMaxSuppression, which is native because whether a box stays depends on which earlier boxes
// stayed.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

struct Box {
  // `numbers` holds either two opposite corners, or a centre and two sizes.
  Box(const float* numbers, bool is_centred) {
    for (int axis = 0; axis < 2; ++axis) {
      const float first = numbers[axis];
      const float second = numbers[axis + 2];
      low[axis] = is_centred ? first - (second / 2) : std::min(first, second);
      high[axis] = is_centred ? first + (second / 2) : std::max(first, second);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

float intersection_over_union(const Box& a, const Box& b) {
  float shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float side = std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]);
    if (side <= 0) return 0;
    shared *= side;
  }
  return shared / (a.area() + b.area() - shared);
}

// The boxes that stay for one class of one image, best first. These boxes are at the front of
// `space`.
std::span<int64_t> choose_boxes(const exec::NativeCall& call, int64_t row, int64_t limit,
                                std::span<int64_t> space) {
  const double most_overlap = call.inputs[3].element(0).real();
  if (most_overlap < 0 || most_overlap > 1 || std::isnan(most_overlap)) {
    fail<InputError>("node {} needs an iou_threshold from 0 to 1, not {}", call.origin,
                     most_overlap);
  }
  const View& scores = call.inputs[1];
  const int64_t boxes = std::ssize(space);
  const double least_score = call.inputs[4].element(0).real();
  const bool has_least_score = call.flag("has_score_threshold");
  int64_t candidates = 0;
  for (int64_t i = 0; i < boxes; ++i) {
    const float score = elements_at<float>(scores.data)[(row * boxes) + i];
    if (!has_least_score || score > least_score) space[candidates++] = i;
  }
  std::ranges::sort(space.first(candidates), {},
                    [&](int64_t i) { return std::pair(~sort_key(scores, (row * boxes) + i), i); });

  const float* image =
      elements_at<float>(call.inputs[0].data) + (row / scores.shape[1] * boxes * 4);
  const bool is_centred = call.flag("center_point_box");
  const auto box = [&](int64_t i) { return Box(image + (4 * i), is_centred); };
  Poller poller(call.cancellation);
  int64_t kept = 0;
  for (int64_t i = 0; i < candidates && kept < limit; ++i) {
    const auto hides_it = [&, next = box(space[i])](int64_t other) {
      poller.count_step();
      return intersection_over_union(next, box(other)) > most_overlap;
    };
    if (std::ranges::none_of(space.first(kept), hides_it)) space[kept++] = space[i];
  }
  return space.first(kept);
}

void find_kept_boxes(const exec::NativeCall& call) {
  const View& scores = call.inputs[1];
  const int64_t boxes = scores.shape[2];
  const int64_t limit = std::clamp<int64_t>(call.inputs[2].element(0).integer(), 0, boxes);
  const int64_t rows = limit == 0 ? 0 : scores.shape[0] * scores.shape[1];
  const std::span<int64_t> memory = resize_to_integers(call.scratch, boxes + (rows * limit * 3));
  const std::span<int64_t> triples = memory.subspan(boxes);
  int64_t count = 0;
  for (int64_t row = 0; row < rows; ++row) {
    call.cancellation.check();
    for (const int64_t box : choose_boxes(call, row, limit, memory.first(boxes))) {
      const std::array triple{row / scores.shape[1], row % scores.shape[1], box};
      std::ranges::copy(triple, triples.begin() + (3 * count++));
    }
  }
  std::byte* result = call.results[0]->resize(DType::kInt64, std::array{count, int64_t{3}});
  std::ranges::copy(triples.first(3 * count), elements_at<int64_t>(result));
}

graph::NativeUse suppress(Expansion& x) {
  if (x.rank(0) != 3 || x.rank(1) != 3) x.invalid("needs boxes and scores of rank 3");
  x.env().require(sym::equal(x.shape(0)[2], 4), "four numbers for each box");
  x.env().require(sym::equal(x.shape(0)[0], x.shape(1)[0]), "scores for each image");
  x.env().require(sym::equal(x.shape(0)[1], x.shape(1)[2]), "a score for each box");
  const auto number = [&](int operand) {
    return x.has(operand) ? one_element_input(x, operand)
                          : x.builder().scalar(Scalar::from_integer(DType::kInt64, 0));
  };
  return {.operands = {x.input(0), x.input(1), number(2), number(3), number(4)},
          .results = {Type{DType::kInt64, {x.count(), 3}}},
          .attributes = {{"has_score_threshold", int64_t{x.has(4) ? 1 : 0}}}};
}

}  // namespace

void add_nms(Registry& registry) {
  registry.add(OpDef("NonMaxSuppression", "For each class, the best boxes that overlap little.")
                   .input("boxes", kFloat32Type)
                   .input("scores", kFloat32Type)
                   .optional_input("max_output_boxes_per_class", kInt64Type)
                   .optional_input("iou_threshold", kFloat32Type)
                   .optional_input("score_threshold", kFloat32Type)
                   .output("selected_indices")
                   .attribute("center_point_box", 0)
                   .trait(Trait::kCounts)
                   .native(suppress, find_kept_boxes));
}

}  // namespace frit::ops
