// The bodies of `frit::Device`.
#include "frit/device.h"

#include <charconv>

#include "base/fail.h"

namespace frit {

Device::Device(std::string_view name) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name == "cpu") return;
  kind_ = Kind::kCuda;
  if (name == "cuda") return;
  if (name.starts_with(kNumbered)) {
    const auto [end, error] = std::from_chars(name.begin() + kNumbered.size(), name.end(), index_);
    if (error == std::errc() && end == name.end() && index_ >= 0) return;
  }
  fail<InputError>("there is no device '{}'; there are cpu, cuda, and cuda:N for the N-th GPU",
                   name);
}

Device Device::cuda(int index) { return {fmt::format("cuda:{}", index)}; }

std::string Device::name() const { return is_host() ? "cpu" : fmt::format("cuda:{}", index_); }

}  // namespace frit
