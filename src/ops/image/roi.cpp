// RoiAlign and MaxRoiPool. Both operators are native because how many elements a bin covers depends
// on its region, which is data, and a loop nest would have to take the whole image for every bin.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "ops/conv/window.h"
#include "ops/image/interpolation.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// The number of channels that are pooled together. These channels' totals stay in registers or the
// nearest cache, and so do the rows of the result that the totals go to.
constexpr int kChannelBlock = 32;

template <typename Real>
struct Tap {
  int64_t position = 0;
  Real weight = 0;
};

// The elements that one bin covers on one axis. An element's weight is the product of its weights
// on the two axes.
template <typename Real>
using Taps = std::vector<Tap<Real>>;

// One bin of a region, on an axis of the image.
template <typename Real>
struct Bin {
  Real region_start;
  Real region_end;
  int64_t number;
  int64_t count;
  int64_t axis_size;
};

struct Pooling {
  double scale = 1;
  bool takes_greatest = true;
  /// Whether bins are sampled evenly, as RoiAlign's are, or take whole elements.
  bool is_sampled = false;
  bool is_half_pixel = false;
  int64_t sampling_ratio = 0;
};

// The nearest whole number from 0 to `limit`. NaN gives 0.
int64_t clamped(double number, int64_t limit) {
  return number > 0 ? static_cast<int64_t>(std::min(number, static_cast<double>(limit))) : 0;
}

template <typename Real>
void find_whole_elements(const Bin<Real>& bin, Taps<Real>& taps) {
  const Real start = std::round(bin.region_start);
  const Real size = std::max<Real>(std::round(bin.region_end) - start + 1, 1) / bin.count;
  const int64_t first = clamped(start + std::floor(bin.number * size), bin.axis_size);
  const int64_t end = clamped(start + std::ceil((bin.number + 1) * size), bin.axis_size);
  for (int64_t position = first; position < end; ++position) taps.push_back({position, 1});
}

// Close samples share their elements, and a sum needs each element only once.
template <typename Real>
void merge_into(Taps<Real>& taps, Tap<Real> tap) {
  const auto recent = taps.end() - std::min(count_of(taps), 3);
  const auto known = std::ranges::find(recent, taps.end(), tap.position, &Tap<Real>::position);
  if (known != taps.end()) {
    known->weight += tap.weight;
  } else {
    taps.push_back(tap);
  }
}

template <typename Real>
void find_samples(const Pooling& pooling, const Bin<Real>& bin, Taps<Real>& taps) {
  const Real shift = pooling.is_half_pixel ? 0.5 : 0;
  const Real region_start = bin.region_start - shift;
  const Real extent = (bin.region_end - shift) - region_start;
  const Real size = (pooling.is_half_pixel ? extent : std::max<Real>(extent, 1)) / bin.count;
  const Real start = region_start + (bin.number * size);
  int64_t samples = pooling.sampling_ratio;
  int64_t first = 0;
  int64_t end = samples;
  if (samples == 0) {
    // A region may be vast, so only the samples near the image are visited. Where a bin has several
    // samples, they are at least half an element apart.
    samples = clamped(std::ceil(size), sym::kMaxSize);
    first = clamped(((-1.0 - start) / size * samples) - 2, samples);
    end = std::min(samples, first + (2 * bin.axis_size) + 8);
  }
  bool has_outside = end - first < samples;
  for (int64_t sample = first; sample < end; ++sample) {
    const Real given = start + ((sample + Real{0.5}) * size / samples);
    const bool is_near = given >= -1 && given <= bin.axis_size;
    has_outside = has_outside || !is_near;
    if (!is_near) continue;
    const int64_t below = clamped(given, bin.axis_size - 1);
    const int64_t above = std::min(below + 1, bin.axis_size - 1);
    const Real fraction = above == below ? 0 : std::max<Real>(given, 0) - below;
    for (const Tap<Real>& tap : {Tap<Real>{below, 1 - fraction}, Tap<Real>{above, fraction}}) {
      if (pooling.takes_greatest) {
        taps.push_back(tap);
      } else {
        merge_into(taps, {tap.position, tap.weight / samples});
      }
    }
  }
  if (has_outside && pooling.takes_greatest) taps.push_back({0, 0});
}

// The operands are the images as [batch, height, width, channels], the regions as [regions, 4] and
// the image that each region is in.
template <typename Real>
class RegionPooler {
 public:
  RegionPooler(const Pooling& pooling, const exec::NativeCall& call)
      : pooling_(pooling),
        origin_(call.origin),
        poller_(call.cancellation),
        images_(call.inputs[0]),
        corners_(call.inputs[1]),
        owners_(call.inputs[2]),
        result_(call.results[0]->view()),
        channels_(images_.shape[3]),
        rows_(result_.shape[2]),
        columns_(result_.shape[3]) {}

  void run(int64_t begin, int64_t end) {
    for (int64_t region = begin; region < end; ++region) {
      const Real* image = image_of(region);
      find_taps(region, 1, rows_);
      find_taps(region, 2, columns_);
      int64_t place = region * channels_ * bins();
      for (const Taps<Real>& rows : rows_) {
        for (const Taps<Real>& columns : columns_) pool_bin(image, rows, columns, place++);
      }
    }
  }

 private:
  int64_t bins() const { return result_.shape[2] * result_.shape[3]; }

  const Real* image_of(int64_t region) const {
    const Scalar owner = owners_.element(region);
    const double number = owner.cast(DType::kFloat64).real();
    if (std::isnan(number) || number < 0 || number >= static_cast<double>(images_.shape[0])) {
      fail<InputError>("node {} has a region in image {}, but its batch has {}", origin_, number,
                       images_.shape[0]);
    }
    const int64_t size = images_.shape[1] * images_.shape[2] * channels_;
    return elements_at<Real>(images_.data) + (static_cast<int64_t>(number) * size);
  }

  // A region is x1, y1, x2, y2.
  void find_taps(int64_t region, int axis, std::vector<Taps<Real>>& all) const {
    const Real* corner = elements_at<Real>(corners_.data) + (region * 4) + (2 - axis);
    const auto scale = static_cast<Real>(pooling_.scale);
    Bin<Real> bin{corner[0] * scale, corner[2] * scale, 0, std::ssize(all), images_.shape[axis]};
    for (Taps<Real>& taps : all) {
      taps.clear();
      if (pooling_.is_sampled) {
        find_samples(pooling_, bin, taps);
      } else {
        find_whole_elements(bin, taps);
      }
      ++bin.number;
    }
  }

  // `place` is where the bin's first channel goes.
  void pool_bin(const Real* image, const Taps<Real>& rows, const Taps<Real>& columns,
                int64_t place) const {
    int64_t channel = 0;
    for (; channel + kChannelBlock <= channels_; channel += kChannelBlock) {
      store(pool_channels<kChannelBlock>(image + channel, rows, columns),
            place + (channel * bins()));
    }
    for (; channel < channels_; ++channel) {
      store(pool_channels<1>(image + channel, rows, columns), place + (channel * bins()));
    }
  }

  // A fixed count lets the C++ compiler use vectors. A bin that covers nothing gives 0.
  template <int kCount>
  std::array<Real, kCount> pool_channels(const Real* image, const Taps<Real>& rows,
                                         const Taps<Real>& columns) const {
    const bool takes_greatest = pooling_.takes_greatest && !rows.empty() && !columns.empty();
    std::array<Real, kCount> totals{};
    if (takes_greatest) totals.fill(-std::numeric_limits<Real>::infinity());
    for (const Tap<Real>& row : rows) {
      poller_.count_step();
      for (const Tap<Real>& column : columns) {
        const int64_t position = (row.position * images_.shape[2]) + column.position;
        const Real weight = row.weight * column.weight;
        std::array<Real, kCount> terms{};
        if (weight != 0) std::copy_n(image + (position * channels_), kCount, terms.begin());
        if (takes_greatest) {
          for (int i = 0; i < kCount; ++i) totals[i] = greater(totals[i], weight * terms[i]);
        } else {
          for (int i = 0; i < kCount; ++i) totals[i] += weight * terms[i];
        }
      }
    }
    return totals;
  }

  static Real greater(Real a, Real b) { return a < b || std::isnan(b) ? b : a; }

  void store(std::span<const Real> totals, int64_t place) const {
    const bool is_wide = result_.dtype == images_.dtype;
    for (const Real total : totals) {
      if (is_wide) {
        elements_at<Real>(result_.data)[place] = total;
      } else {
        Scalar::from_real(result_.dtype, total).store(result_.data, place);
      }
      place += bins();
    }
  }

  const Pooling& pooling_;
  const std::string& origin_;
  mutable Poller poller_;
  View images_;
  View corners_;
  View owners_;
  View result_;
  int64_t channels_;
  std::vector<Taps<Real>> rows_;
  std::vector<Taps<Real>> columns_;
};

void require_regions(const Expansion& x, int numbers) {
  if (x.rank(0) != 4 || x.rank(1) != 2) x.invalid("needs images of rank 4 and regions of rank 2");
  x.env().require(sym::equal(x.shape(1)[1], numbers),
                  std::to_string(numbers) + " numbers for each region");
  for (const int axis : {2, 3}) {
    x.env().require(sym::at_least(x.shape(0)[axis], 1), "an image that is not empty");
  }
}

void pool_regions(const exec::NativeCall& call, const Pooling& pooling) {
  // A bin takes a few samples of four elements each.
  constexpr double kNanosecondsPerResult = 4;
  const View result = call.results[0]->view();
  if (result.size() == 0) return;
  const auto pool_range = [&](int64_t begin, int64_t end, int /*worker*/) {
    if (call.inputs[0].dtype == DType::kFloat64) {
      RegionPooler<double>(pooling, call).run(begin, end);
    } else {
      RegionPooler<float>(pooling, call).run(begin, end);
    }
  };
  const int64_t regions = result.shape[0];
  call.parallel_for(regions, kNanosecondsPerResult * result.size() / regions, pool_range);
}

void align_regions(const exec::NativeCall& call) {
  const auto& transformation = call.attribute<std::string>("coordinate_transformation_mode");
  pool_regions(call, {.scale = call.attribute<double>("spatial_scale"),
                      .takes_greatest = call.attribute<std::string>("mode") == "max",
                      .is_sampled = true,
                      .is_half_pixel = transformation == "half_pixel",
                      .sampling_ratio = call.integer("sampling_ratio")});
}

void max_pool_regions(const exec::NativeCall& call) {
  pool_regions(call, {.scale = call.attribute<double>("spatial_scale")});
}

graph::NativeUse use_regions(const Expansion& x, Handle corners, Handle owners,
                             const Integers& bins) {
  return {.operands = {transpose(widen(x.input(0)), {0, 2, 3, 1}), widen(corners), owners},
          .results = {Type{x.dtype(0), {x.shape(1)[0], x.shape(0)[1], bins[0], bins[1]}}}};
}

void check_roi_align(const graph::Call& call) {
  check_channels_first(call);
  check_choice(call, "mode", {"avg", "max"});
  check_choice(call, "coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  // Models take a handful of samples along each side of a bin. Many more samples would only hang a
  // call.
  constexpr int64_t kMostSamples = 1024;
  if (call.integer("sampling_ratio") < 0 || call.integer("sampling_ratio") > kMostSamples) {
    call.invalid("needs a sampling_ratio from 0 to " + std::to_string(kMostSamples));
  }
  if (call.integer("output_height") < 1 || call.integer("output_width") < 1) {
    call.invalid("needs an output_height and an output_width of at least 1");
  }
}

graph::NativeUse roi_align(Expansion& x) {
  require_regions(x, 4);
  require_shape(x, 2, {x.shape(1)[0]});
  return use_regions(x, x.input(1), x.input(2),
                     {x.integer("output_height"), x.integer("output_width")});
}

graph::NativeUse max_roi_pool(Expansion& x) {
  require_regions(x, 5);
  return use_regions(x, slice(x.input(1), 1, 1, 4), slice(x.input(1), 1, 0, 1),
                     per_axis(x, "pooled_shape", 2, 1));
}

}  // namespace

void add_roi(Registry& registry) {
  registry.add(OpDef("RoiAlign", "Pools evenly spaced samples in each bin of each region.")
                   .check(check_roi_align)
                   .input("X")
                   .input("rois")
                   .input("batch_indices", kInt64Type)
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("mode", "avg")
                   .attribute("output_height", 1)
                   .attribute("output_width", 1)
                   .attribute("sampling_ratio", 0)
                   .attribute("spatial_scale", 1.0)
                   .attribute("coordinate_transformation_mode", "half_pixel")
                   .native(roi_align, align_regions));
  registry.add(OpDef("MaxRoiPool", "The greatest element in each bin of each region.")
                   .check(check_channels_first)
                   .input("X")
                   .input("rois")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .required_attribute<Integers>("pooled_shape")
                   .attribute("spatial_scale", 1.0)
                   .native(max_roi_pool, max_pool_regions));
}

}  // namespace frit::ops
