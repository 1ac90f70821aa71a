#include "cpu/cpu_target.h"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/locks.h"
#include "base/ranges.h"
#include "cpu/codegen.h"
#include "cpu/llvm/linker.h"
#include "frit/progress.h"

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

std::atomic<int64_t> kernels_wanted = 0;
std::atomic<int64_t> kernels_compiled = 0;

// A kernel, or a function that one calls.
struct Unit {
  loop::Kernel kernel;
  std::string name;
};

std::string entry_name(const Unit& unit, const Machine& machine) {
  return Cache::name("kernels", fmt::format("{} {} {} {} {}", unit.name, machine.triple,
                                            machine.cpu, machine.features, machine.schedule.lanes));
}

std::vector<std::string> objects_of(std::span<const Unit> units, const Machine& machine,
                                    Cache& cache, const ParallelFor& parallel_for) {
  std::vector<std::string> objects(units.size());
  std::vector<size_t> missing;
  for (size_t i = 0; i < units.size(); ++i) {
    if (const std::optional<Cache::Entry> entry = cache.find(entry_name(units[i], machine))) {
      objects[i] = entry->bytes;
    } else {
      missing.push_back(i);
    }
  }
  kernels_wanted += std::ssize(missing);
  parallel_for(std::ssize(missing), [&](int64_t begin, int64_t end, int) {
    for (const size_t i : std::span(missing).subspan(begin, end - begin)) {
      objects[i] = generate(units[i].kernel, machine, Format::kObject);
      cache.store(entry_name(units[i], machine), objects[i]);
      ++kernels_compiled;
    }
  });
  return objects;
}

class CpuTarget : public runtime::Target {
 public:
  CpuTarget(Machine machine, std::shared_ptr<Cache> cache)
      : machine_(std::move(machine)), cache_(std::move(cache)) {
    if (machine_.runs_here()) return;
    stand_in_ = host_machine();
    stand_in_->schedule = machine_.schedule;
  }

  loop::TargetInfo info() const override { return target_info(machine_); }

  std::vector<CallablePtr> compile(std::span<const loop::Kernel* const> kernels,
                                   const ParallelFor& parallel_for) override {
    const auto names =
        map_to_vector(kernels, [](const loop::Kernel* kernel) { return symbol_name(*kernel); });
    const std::scoped_lock lock(mutex_);
    const std::vector<Unit> units = new_units(kernels, names);
    std::vector<std::string> objects = objects_of(units, machine_, *cache_, parallel_for);
    if (stand_in_) {
      Cache none;
      objects = objects_of(units, *stand_in_, none, parallel_for);
    }
    for (size_t i = 0; i < units.size(); ++i) {
      const std::string& name = units[i].name;
      compiled_[name] = std::make_shared<CompiledKernel>(linker_, linker_->load(objects[i], name));
    }
    return map_to_vector(names, [&](const std::string& name) { return compiled_.at(name); });
  }

 private:
  // A function comes before its callers, so that it is there when they are linked.
  std::vector<Unit> new_units(std::span<const loop::Kernel* const> kernels,
                              std::span<const std::string> names) const {
    std::set<std::string> seen;
    const auto is_new = [&](const std::string& name) {
      return !compiled_.contains(name) && seen.insert(name).second;
    };
    std::vector<Unit> units;
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (!is_new(names[i])) continue;
      for (loop::Kernel& called : called_functions(*kernels[i], machine_)) {
        std::string name = symbol_name(called);
        if (is_new(name)) units.push_back({std::move(called), std::move(name)});
      }
      units.push_back({*kernels[i], names[i]});
    }
    return units;
  }

  Machine machine_;
  std::optional<Machine> stand_in_;
  std::shared_ptr<Cache> cache_;
  Mutex mutex_;
  std::shared_ptr<Linker> linker_ = std::make_shared<Linker>();
  std::map<std::string, CallablePtr> compiled_;
};

}  // namespace

std::unique_ptr<runtime::Target> make_cpu_target(const Machine& machine,
                                                 std::shared_ptr<Cache> cache) {
  return std::make_unique<CpuTarget>(machine, std::move(cache));
}

}  // namespace frit::cpu

frit::Progress frit::progress() {
  const int64_t compiled = cpu::kernels_compiled;
  return {.kernels_wanted = cpu::kernels_wanted, .kernels_compiled = compiled};
}
