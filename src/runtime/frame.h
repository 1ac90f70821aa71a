// A program as one place in one run runs it: its arena, its addresses and its routines' state.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/program.h"
#include "runtime/routine.h"

namespace frit::runtime {

class Frame {
 public:
  /// The program outlives the frame.
  Frame(const Program& program, Run& run);
  /// A frame whose sizes are set for good, and whose arena is the caller's.
  Frame(const Program& program, Run& run, const Schedule& schedule, std::byte* arena);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  /// Comes before the first `execute`, and whenever the sizes may have changed.
  void set_sizes(const sym::Bindings& sizes);
  /// The inputs have the shapes that the plan gives for the sizes. A kernel's fault is an
  /// InputError.
  void execute(std::span<const View> inputs, std::span<Slot* const> results);

 private:
  struct RoutineState {
    std::vector<Slot> slots;
    std::vector<Slot*> results;
    std::unique_ptr<Runner> runner;
  };

  void place_arrays();
  void launch(int position);
  void run_routine(int position, std::span<Slot* const> outputs);

  const Program& program_;
  const loop::Plan& plan_;
  Run& run_;
  std::unique_ptr<Schedule> own_schedule_;
  const Schedule* schedule_ = nullptr;
  Block own_arena_;
  std::byte* arena_ = nullptr;
  std::vector<View> arrays_;
  std::vector<std::byte*> buffers_;  // of one launch
  std::vector<RoutineState> routines_;
};

}  // namespace frit::runtime
