// NonMaxSuppression, which is native because whether a box stays depends on which earlier boxes
// stayed.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/checked.h"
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

// A few boxes that have stayed, laid out so that one loop of vectors tests a box against them all.
// A place that is not taken has an empty box, which overlaps nothing.
struct KeptBoxes {
  static constexpr int kCount = 8;

  void put(int64_t place, const Box& box) {
    for (int axis = 0; axis < 2; ++axis) {
      low[axis][place] = box.low[axis];
      high[axis][place] = box.high[axis];
    }
    area[place] = box.area();
  }

  bool hide(const Box& box, float most_overlap) const {
    int hiding = 0;
    for (int i = 0; i < kCount; ++i) {
      const auto side = [&](int axis) {
        const float start = box.low[axis] < low[axis][i] ? low[axis][i] : box.low[axis];
        return (high[axis][i] < box.high[axis] ? high[axis][i] : box.high[axis]) - start;
      };
      const float shared = side(0) * side(1);
      hiding += static_cast<int>(side(0) > 0) & static_cast<int>(side(1) > 0) &
                static_cast<int>(shared / (box.area() + area[i] - shared) > most_overlap);
    }
    return hiding > 0;
  }

  std::array<std::array<float, kCount>, 2> low{};
  std::array<std::array<float, kCount>, 2> high{};
  std::array<float, kCount> area{};
};

struct Candidate {
  uint64_t key;
  int64_t box;

  friend auto operator<=>(const Candidate&, const Candidate&) = default;
};

// Chooses boxes for one class of one image at a time.
class BoxChooser {
 public:
  /// In units of int64.
  static int64_t scratch_size(int64_t boxes, int64_t limit) {
    const int64_t groups = round_up(limit, KeptBoxes::kCount) / KeptBoxes::kCount;
    return ((boxes * int64_t{sizeof(Candidate)}) + (groups * int64_t{sizeof(KeptBoxes)})) /
           int64_t{sizeof(int64_t)};
  }

  BoxChooser(const exec::NativeCall& call, int64_t* scratch)
      : call_(call),
        scores_(call.inputs[1]),
        boxes_(scores_.shape[2]),
        candidates_(reinterpret_cast<Candidate*>(scratch)),
        kept_(reinterpret_cast<KeptBoxes*>(candidates_ + boxes_)),
        poller_(call.cancellation) {}

  /// Writes the boxes that stay to the front of `chosen`, best first, and returns their count.
  /// Most candidates are never reached, so they are sorted a growing batch at a time.
  int64_t choose(int64_t row, std::span<int64_t> chosen) {
    const float* image =
        elements_at<float>(call_.inputs[0].data) + (row / scores_.shape[1] * boxes_ * 4);
    const bool is_centred = call_.flag("center_point_box");
    const auto most_overlap = static_cast<float>(call_.inputs[3].element(0).real());
    const std::span<Candidate> candidates = find_candidates(row);
    size_t sorted = 0;
    int64_t count = 0;
    for (size_t i = 0; i < candidates.size() && count < std::ssize(chosen); ++i) {
      if (i == sorted) {
        sorted = std::min(4 * (sorted + chosen.size()), candidates.size());
        std::nth_element(candidates.begin() + i, candidates.begin() + sorted, candidates.end());
        std::ranges::sort(candidates.subspan(i, sorted - i));
      }
      const Box box(image + (4 * candidates[i].box), is_centred);
      if (is_hidden(box, count, most_overlap)) continue;
      KeptBoxes& group = kept_[count / KeptBoxes::kCount];
      if (count % KeptBoxes::kCount == 0) group = {};
      group.put(count % KeptBoxes::kCount, box);
      chosen[count++] = candidates[i].box;
    }
    return count;
  }

 private:
  std::span<Candidate> find_candidates(int64_t row) const {
    const auto least_score = static_cast<float>(call_.inputs[4].element(0).real());
    const bool has_least_score = call_.flag("has_score_threshold");
    const float* scores = elements_at<float>(scores_.data) + (row * boxes_);
    size_t count = 0;
    for (int64_t i = 0; i < boxes_; ++i) {
      if (has_least_score && !std::isgreater(scores[i], least_score)) continue;
      candidates_[count++] = {~sort_key(scores_, (row * boxes_) + i), i};
    }
    return {candidates_, count};
  }

  bool is_hidden(const Box& box, int64_t count, float most_overlap) {
    for (int64_t group = 0; group * KeptBoxes::kCount < count; ++group) {
      poller_.count_step();
      if (kept_[group].hide(box, most_overlap)) return true;
    }
    return false;
  }

  const exec::NativeCall& call_;
  const View& scores_;
  int64_t boxes_;
  Candidate* candidates_;
  KeptBoxes* kept_;
  Poller poller_;
};

void check_most_overlap(const exec::NativeCall& call) {
  const double most_overlap = call.inputs[3].element(0).real();
  if (most_overlap < 0 || most_overlap > 1 || std::isnan(most_overlap)) {
    fail<InputError>("node {} needs an iou_threshold from 0 to 1, not {}", call.origin,
                     most_overlap);
  }
}

// A row is one class of one image.
void find_kept_boxes(const exec::NativeCall& call) {
  constexpr double kNanosecondsPerBox = 5;
  const View& scores = call.inputs[1];
  const int64_t boxes = scores.shape[2];
  const int64_t limit = std::clamp<int64_t>(call.inputs[2].element(0).integer(), 0, boxes);
  const int64_t rows = limit == 0 ? 0 : scores.shape[0] * scores.shape[1];
  if (rows > 0) check_most_overlap(call);
  const int64_t for_worker = BoxChooser::scratch_size(boxes, limit);
  const int64_t workers = std::min<int64_t>(rows, call.threads);
  const std::span<int64_t> memory =
      resize_to_integers(call.scratch, (rows * (limit + 1)) + (workers * for_worker));
  const std::span<int64_t> counts = memory.first(rows);
  const auto chosen = [&](int64_t row) { return memory.subspan(rows + (row * limit), limit); };
  call.parallel_for(rows, kNanosecondsPerBox * boxes, [&](int64_t begin, int64_t end, int worker) {
    BoxChooser chooser(call, &memory[(rows * (limit + 1)) + (worker * for_worker)]);
    for (int64_t row = begin; row < end; ++row) {
      call.cancellation.check();
      counts[row] = chooser.choose(row, chosen(row));
    }
  });
  const std::array shape{std::reduce(counts.begin(), counts.end()), int64_t{3}};
  auto* next = elements_at<int64_t>(call.results[0]->resize(DType::kInt64, shape));
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t box : chosen(row).first(counts[row])) {
      next = std::ranges::copy(std::array{row / scores.shape[1], row % scores.shape[1], box}, next)
                 .out;
    }
  }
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
