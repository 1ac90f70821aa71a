#include "cpu/cpu_target.h"

#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>

#include "base/ranges.h"
#include "cpu/codegen.h"
#include "cpu/llvm/linker.h"
#include "frit/progress.h"
#include "os/locks.h"

namespace frit::cpu {
namespace {

using runtime::CallablePtr;

class CompiledKernel : public runtime::Callable {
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

std::atomic<int64_t> kernels_wanted = 0;
std::atomic<int64_t> kernels_compiled = 0;

// A kernel, or a function that one calls.
struct Unit {
  loop::Kernel kernel;
  std::string name;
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

// Shows tasks in `progress()`. Those that a stopped compile leaves undone are taken back.
class ProgressCount {
 public:
  explicit ProgressCount(int64_t tasks) : left_(tasks) { kernels_wanted += tasks; }
  ProgressCount(const ProgressCount&) = delete;
  ProgressCount& operator=(const ProgressCount&) = delete;
  ~ProgressCount() { kernels_wanted -= left_; }

  void advance() {
    --left_;
    ++kernels_compiled;
  }

 private:
  std::atomic<int64_t> left_;
};

class CpuTarget : public runtime::Target {
 public:
  CpuTarget(Machine machine, std::shared_ptr<Cache> cache)
      : machine_(std::move(machine)), cache_(std::move(cache)) {
    if (machine_.runs_here()) return;
    stand_in_ = host_machine();
    stand_in_->blocking = machine_.blocking;
  }

  graph::TargetInfo info() const override { return target_info(machine_); }

  std::vector<CallablePtr> compile(std::span<const loop::Kernel* const> kernels,
                                   const ParallelFor& parallel_for) override {
    const auto names =
        map_to_vector(kernels, [](const loop::Kernel* kernel) { return symbol_name(*kernel); });
    std::unique_lock lock(mutex_);
    const std::vector<Unit> units = new_units(kernels, names);
    const std::vector<Task> tasks = read_cache(units);
    // Two threads may now generate the same kernel. That is rare, and neither waits for the other.
    lock.unlock();
    ProgressCount count(std::ssize(tasks));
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
      object = generate(unit.kernel, machine_, Format::kObject);
      cache_->store(entry_name(unit, machine_), object);
    }
    if (stand_in_) object = generate(unit.kernel, *stand_in_, Format::kObject);
    const std::scoped_lock lock(mutex_);
    if (!compiled_.contains(unit.name)) unlinked_[unit.name] = std::move(object);
  }

  void link(const std::string& name) {
    if (compiled_.contains(name)) return;
    void* entry = linker_->load(unlinked_.at(name), name);
    compiled_[name] = std::make_shared<CompiledKernel>(linker_, entry);
    unlinked_.erase(name);
  }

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
  /// Object code by name. After a stopped compile it waits here for the next attempt.
  std::map<std::string, std::string> unlinked_;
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
