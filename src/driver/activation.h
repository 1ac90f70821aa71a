// A function as one place in one run calls it.
#pragma once

#include <memory>
#include <vector>

#include "driver/function.h"
#include "runtime/frame.h"

namespace frit::driver {

class Activation : public runtime::Activation {
 public:
  Activation(Function& function, runtime::Run& run) : function_(function), run_(run) {}

  void call(const runtime::Arguments& arguments) override;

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

  bool has_same_sizes(const runtime::Arguments& arguments) const;
  bool current_fits(const runtime::Arguments& arguments);
  void select(const runtime::Arguments& arguments);
  void enter(const runtime::Arguments& arguments);

  Function& function_;
  runtime::Run& run_;
  Reading reading_;
  /// One for each variant that has run here, so that a loop may go back and forth between them.
  std::vector<std::unique_ptr<Entry>> entries_;
  Entry* current_ = nullptr;
  /// All that the last call's guards could see, apart from elements.
  std::vector<int64_t> signature_;
};

}  // namespace frit::driver
