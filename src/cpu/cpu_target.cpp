#include "cpu/cpu_target.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <variant>

#include "base/ranges.h"
#include "cpu/codegen.h"
#include "cpu/cpu_device.h"
#include "cpu/llvm/linker.h"
#include "cpu/schedule/scheduler.h"
#include "os/locks.h"
#include "target/progress.h"

namespace frit::cpu {
namespace {

class CompiledKernel : public Callable {
 public:
  CompiledKernel(std::shared_ptr<Linker> linker, void* entry)
      : linker_(std::move(linker)), entry_(reinterpret_cast<Entry*>(entry)) {}

  int run(const loop::KernelArguments& arguments) const override {
    return entry_(arguments.buffers, arguments.sizes, arguments.scratch, arguments.begin,
                  arguments.end, arguments.cancellation);
  }

 private:
  std::shared_ptr<Linker> linker_;  // holds the code
  Entry* entry_;
};

// A function to generate: a kernel, or a strip that a kernel calls.
struct Unit {
  std::variant<const loop::Kernel*, Strip> function;
  std::string name;

  std::string code(const Machine& machine) const {
    const auto* strip = std::get_if<Strip>(&function);
    return strip != nullptr ? generate(*strip, machine, Format::kObject)
                            : generate(*std::get<0>(function), machine, Format::kObject);
  }
};

std::string entry_name(const Unit& unit, const Machine& machine) {
  return Cache::name("kernels", fmt::format("{} {} {} {} {}", unit.name, machine.triple,
                                            machine.cpu, machine.features, machine.blocking.lanes));
}

// A unit to generate. If the cache has the unit, only the code that runs in its place is missing.
struct Task {
  const Unit* unit = nullptr;
  bool is_cached = false;
};

class CpuTarget : public target::Target {
 public:
  CpuTarget(Machine machine, std::shared_ptr<Cache> cache)
      : machine_(std::move(machine)), scheduler_(tuning_for(machine_)), cache_(std::move(cache)) {
    if (machine_.runs_here()) return;
    stand_in_ = host_machine();
    stand_in_->blocking = machine_.blocking;
  }

  graph::TargetInfo info() const override { return target_info(machine_); }
  const fusion::Scheduler& scheduler() const override { return scheduler_; }
  std::shared_ptr<runtime::Device> device() const override { return device_; }

  runtime::LoadedKernels compile(target::Kernels kernels,
                                 const ParallelFor& parallel_for) override {
    const auto names =
        map_to_vector(kernels, [](const loop::Kernel* kernel) { return symbol_name(*kernel); });
    std::unique_lock lock(mutex_);
    const std::vector<Unit> units = new_units(kernels, names);
    const std::vector<Task> tasks = read_cache(units);
    // Two threads may now generate the same kernel. That is rare, and neither thread waits for the
    // other.
    lock.unlock();
    target::ProgressCount count(std::ssize(tasks));
    parallel_for(std::ssize(tasks), [&](int64_t begin, int64_t end, int) {
      for (const Task& task : std::span(tasks).subspan(begin, end - begin)) {
        generate_object(task);
        count.advance();
      }
    });
    lock.lock();
    for (const Unit& unit : units) link(unit.name);
    return map_to_vector(names, [&](const std::string& name) { return compiled_.at(name); });
  }

  runtime::LoadedKernels interpret(target::Kernels kernels) override {
    runtime::LoadedKernels loaded;
    for (const loop::Kernel* kernel : kernels) loaded.push_back(interpreted(*kernel));
    return loaded;
  }

  std::vector<std::string> list_code(target::Kernels kernels,
                                     target::Listing listing) const override {
    const Format format = listing == target::Listing::kLlvmIr ? Format::kLlvmIr : Format::kAssembly;
    std::set<std::string> listed;
    return map_to_vector(kernels, [&](const loop::Kernel* kernel) {
      std::string code = generate(*kernel, machine_, format);
      for (const Strip& strip : strips_called_by(*kernel, machine_)) {
        if (listed.insert(symbol_name(strip)).second) code += generate(strip, machine_, format);
      }
      return code;
    });
  }

 private:
  // Takes the objects that the cache has, and returns what is left to do.
  std::vector<Task> read_cache(std::span<const Unit> units) {
    std::vector<Task> tasks;
    for (const Unit& unit : units) {
      if (unlinked_.contains(unit.name)) continue;
      const std::optional<std::string> entry = cache_->find(entry_name(unit, machine_));
      if (entry && !stand_in_) {
        unlinked_[unit.name] = *entry;
      } else {
        tasks.push_back({&unit, entry.has_value()});
      }
    }
    return tasks;
  }

  void generate_object(const Task& task) {
    give_way_to_fork();
    const ForkDelay delay;
    const Unit& unit = *task.unit;
    std::string object;
    if (!task.is_cached) {
      object = unit.code(machine_);
      cache_->store(entry_name(unit, machine_), object);
    }
    if (stand_in_) object = unit.code(*stand_in_);
    const std::scoped_lock lock(mutex_);
    if (!compiled_.contains(unit.name)) unlinked_[unit.name] = std::move(object);
  }

  void link(const std::string& name) {
    if (compiled_.contains(name)) return;
    void* entry = linker_->load(unlinked_.at(name), name);
    compiled_[name] = std::make_shared<CompiledKernel>(linker_, entry);
    unlinked_.erase(name);
  }

  // A function comes before its callers, so that the function is there when the callers are linked.
  std::vector<Unit> new_units(target::Kernels kernels, std::span<const std::string> names) const {
    std::set<std::string> seen;
    const auto is_new = [&](const std::string& name) {
      return !compiled_.contains(name) && seen.insert(name).second;
    };
    std::vector<Unit> units;
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (!is_new(names[i])) continue;
      for (Strip& called : strips_called_by(*kernels[i], machine_)) {
        std::string name = symbol_name(called);
        if (is_new(name)) units.push_back({std::move(called), std::move(name)});
      }
      units.push_back({kernels[i], names[i]});
    }
    return units;
  }

  Machine machine_;
  CpuScheduler scheduler_;
  std::shared_ptr<CpuDevice> device_ = std::make_shared<CpuDevice>();
  std::optional<Machine> stand_in_;
  std::shared_ptr<Cache> cache_;
  Mutex mutex_;
  std::shared_ptr<Linker> linker_ = std::make_shared<Linker>();
  /// Object code by name. After a stopped compile, the code waits here for the next attempt.
  std::map<std::string, std::string> unlinked_;
  std::map<std::string, std::shared_ptr<const runtime::LoadedKernel>> compiled_;
};

}  // namespace

std::unique_ptr<target::Target> make_cpu_target(const Machine& machine,
                                                std::shared_ptr<Cache> cache) {
  return std::make_unique<CpuTarget>(machine, std::move(cache));
}

}  // namespace frit::cpu
