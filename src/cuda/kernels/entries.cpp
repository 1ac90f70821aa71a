#include "cuda/kernels/entries.h"

#include <fmt/core.h>

#include "base/fail.h"
#include "base/ranges.h"
#include "cuda/kernels/mapping.h"
#include "cuda/kernels/scope.h"
#include "loop/printer.h"
#include "os/locks.h"

namespace frit::cuda {
namespace {

// The parameters of a launch have 4 KB.
constexpr size_t kMaxParameters = 512;

// A contraction with few rows or columns reuses nothing, and is as well a sum for each element.
loop::Kernel as_reduction(loop::Kernel kernel) {
  loop::Stage& stage = kernel.stages[0];
  kernel.outer.insert(kernel.outer.end(), stage.axes.begin(), stage.axes.end());
  stage.axes.clear();
  stage.kind = loop::Stage::Kind::kReduce;
  return kernel;
}

std::vector<MappingPtr> mappings_of(const loop::Kernel& kernel) {
  std::vector<MappingPtr> mappings;
  if (!kernel.stages[0].is_contraction()) {
    MappingPtr to_threads = map_to_threads(kernel);
    mappings.push_back(to_threads ? std::move(to_threads) : map_to_teams(kernel));
  } else if (kernel.stages.size() > 1) {
    mappings.push_back(map_attention(kernel));
  } else {
    mappings = map_to_tiles(kernel);
    mappings.push_back(map_to_teams(as_reduction(kernel)));
  }
  return mappings;
}

}  // namespace

Entries::Entries(const loop::Kernel& kernel) : kernel_(kernel), mappings_(mappings_of(kernel)) {
  if (const size_t count = entry_parameters(kernel).size(); count > kMaxParameters) {
    fail<UnsupportedError>(
        "a kernel needs {} tensors, sizes and strides, and a launch on a GPU takes at most {}: "
        "pass fewer operands at once, or turn off optimize",
        count, kMaxParameters);
  }
}

Entries::~Entries() = default;

int Entries::count() const { return count_of(mappings_); }

std::string Entries::name(int entry) const {
  return fmt::format("frit_{}_{}", to_string(loop::digest(kernel_)), entry);
}

Geometry Entries::geometry(std::span<const int64_t> sizes) const {
  sym::Bindings bindings;
  for (int id = count_of(sizes) - 1; id >= 0; --id)
    bindings.set({Symbol::Kind::kSize, id}, sizes[id]);
  for (int entry = 0; entry < count(); ++entry) {
    std::optional<Geometry> found = mappings_[entry]->geometry(bindings);
    if (!found) continue;
    found->entry = entry;
    found->threads = mappings_[entry]->bounds().threads;
    return *found;
  }
  bug("a kernel's last mapping takes any sizes");
}

std::string Entries::generate(target::Listing listing) const {
  const ForkDelay delay;  // LLVM has locks of its own
  Emitter emitter;
  for (int entry = 0; entry < count(); ++entry) {
    const Mapping& mapping = *mappings_[entry];
    emitter.define_entry(name(entry), entry_parameters(kernel_), mapping.bounds(),
                         [&] { mapping.emit(emitter); });
  }
  return emitter.finish(listing == target::Listing::kLlvmIr ? codegen::Format::kLlvmIr
                                                            : codegen::Format::kAssembly);
}

}  // namespace frit::cuda
