#include "ops/text/pieces.h"

#include <algorithm>

namespace frit::ops {

Type Pieces::result_type(const Expansion& call) {
  Shape shape = call.shape(0);
  shape.push_back(call.count());
  return {DType::kString, shape};
}

void Pieces::add(std::string_view piece) {
  poller_.count_step();
  ids_.push_back(call_.strings.add(piece));
}

int64_t Pieces::end_string() {
  const int64_t count = std::ssize(ids_) - starts_.back();
  starts_.push_back(std::ssize(ids_));
  most_ = std::max(most_, count);
  return count;
}

void Pieces::write(std::string_view filler) const {
  Integers shape(call_.inputs[0].shape.begin(), call_.inputs[0].shape.end());
  shape.push_back(most_);
  auto* row = elements_at<StringId>(call_.results[0]->resize(DType::kString, shape));
  const StringId filling = call_.strings.add(filler);
  for (size_t i = 0; i + 1 < starts_.size(); ++i, row += most_) {
    std::fill(std::copy(ids_.begin() + starts_[i], ids_.begin() + starts_[i + 1], row), row + most_,
              filling);
  }
}

}  // namespace frit::ops
