#include "cpu/cpu_target.h"

#include <map>
#include <mutex>
#include <set>

#include "base/locks.h"
#include "base/ranges.h"
#include "cpu/codegen.h"
#include "cpu/llvm/linker.h"

namespace frit::cpu {
namespace {

using runtime::CallablePtr;

class CompiledKernel : public runtime::Callable {
 public:
  CompiledKernel(std::shared_ptr<Linker> linker, void* entry)
      : linker_(std::move(linker)), entry_(reinterpret_cast<Entry*>(entry)) {}

  int run(const loop::Arguments& arguments) const override {
    return entry_(arguments.buffers, arguments.sizes, arguments.scratch, arguments.begin,
                  arguments.end, arguments.watch);
  }

 private:
  std::shared_ptr<Linker> linker_;  // holds the code
  Entry* entry_;
};

class CpuTarget : public runtime::Target {
 public:
  explicit CpuTarget(Machine machine) : machine_(std::move(machine)) {}

  loop::TargetInfo info() const override { return target_info(machine_); }

  std::vector<CallablePtr> compile(std::span<const loop::Kernel* const> kernels,
                                   const ParallelFor& parallel_for) override {
    struct Missing {
      loop::Kernel kernel;
      std::string name;
      std::string object;
    };
    const auto names =
        map_to_vector(kernels, [](const loop::Kernel* kernel) { return symbol_name(*kernel); });
    const std::scoped_lock lock(mutex_);
    std::set<std::string> seen;
    const auto is_new = [&](const std::string& name) {
      return !compiled_.contains(name) && seen.insert(name).second;
    };
    // A function comes before its callers, so that it is there when they are linked.
    std::vector<Missing> missing;
    for (int i = 0; i < count_of(kernels); ++i) {
      if (!is_new(names[i])) continue;
      for (loop::Kernel& called : called_functions(*kernels[i], machine_)) {
        std::string name = symbol_name(called);
        if (is_new(name)) missing.push_back({std::move(called), std::move(name)});
      }
      missing.push_back({*kernels[i], names[i]});
    }
    parallel_for(count_of(missing), [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        missing[i].object = generate(missing[i].kernel, machine_, Format::kObject);
      }
    });
    for (const auto& [kernel, name, object] : missing) {
      compiled_[name] = std::make_shared<CompiledKernel>(linker_, linker_->load(object, name));
    }
    return map_to_vector(names, [&](const std::string& name) { return compiled_.at(name); });
  }

 private:
  Machine machine_;
  Mutex mutex_;
  std::shared_ptr<Linker> linker_ = std::make_shared<Linker>();
  std::map<std::string, CallablePtr> compiled_;
};

}  // namespace

std::unique_ptr<runtime::Target> make_cpu_target(const Machine& machine) {
  return std::make_unique<CpuTarget>(machine);
}

}  // namespace frit::cpu
