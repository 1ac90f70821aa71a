// A function as one call site in one run calls it: see `runtime::Invocation`.
#pragma once

#include <memory>
#include <vector>

#include "jit/function.h"
#include "runtime/frame.h"

namespace frit::jit {

class VariantDispatcher : public runtime::Invocation {
 public:
  VariantDispatcher(Function& function, runtime::Run& run)
      : function_(function), run_(run), readback_(run) {}

  void call(const runtime::CallArguments& arguments) override;
  Selection select(const runtime::CallArguments& arguments) override;

 private:
  struct Entry {
    Entry(VariantPtr chosen, runtime::Run& run)
        : variant(std::move(chosen)), frame(variant->program, run) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { variant->hits += hits; }

    VariantPtr variant;
    runtime::Frame frame;
    int64_t hits = 0;  // counted here, so that threads in one loop do not fight over a counter
  };

  bool has_same_sizes(const runtime::CallArguments& arguments) const;
  bool current_fits(const runtime::CallArguments& arguments);
  void change_variant(const runtime::CallArguments& arguments);
  void enter(const runtime::CallArguments& arguments);

  Function& function_;
  runtime::Run& run_;
  runtime::Readback readback_;
  GuardState guards_;
  /// One entry for each variant that has run here, so that a loop may go back and forth between
  /// variants.
  std::vector<std::unique_ptr<Entry>> entries_;
  Entry* current_ = nullptr;
  /// All that the last call's guards could see, apart from elements.
  std::vector<int64_t> signature_;
};

}  // namespace frit::jit
