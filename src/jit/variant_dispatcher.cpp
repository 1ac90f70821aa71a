#include "jit/variant_dispatcher.h"

#include <algorithm>

namespace frit::jit {
namespace {

// Stops, and returns false, as soon as `visit` returns false.
template <typename Visit>
bool visit_signature(const runtime::CallArguments& arguments, const Visit& visit) {
  for (const View& input : arguments.inputs) {
    if (!visit(static_cast<int64_t>(input.dtype)) || !visit(std::ssize(input.shape))) return false;
    for (const int64_t size : input.shape) {
      if (!visit(size)) return false;
    }
  }
  return std::ranges::all_of(arguments.sizes, visit);
}

}  // namespace

void VariantDispatcher::call(const runtime::CallArguments& arguments) {
  if (current_ == nullptr || !current_->variant->compiled.formulas.empty() ||
      !has_same_sizes(arguments)) {
    enter(arguments);
  } else {
    ++current_->hits;
  }
  current_->frame.execute(arguments);
}

runtime::Invocation::Selection VariantDispatcher::select(const runtime::CallArguments& arguments) {
  const runtime::CallArguments shown{readback_.show(arguments.inputs), arguments.sizes};
  if (!current_fits(shown)) change_variant(shown);
  ++current_->hits;
  return {current_->frame, guards_.sizes};
}

// A rank comes before its sizes, so two unequal signatures differ before either signature ends.
bool VariantDispatcher::has_same_sizes(const runtime::CallArguments& arguments) const {
  const int64_t* next = signature_.data();
  return visit_signature(arguments, [&next](int64_t number) { return *next++ == number; });
}

// A general variant always fits, but is not kept, since a special variant may be quicker.
bool VariantDispatcher::current_fits(const runtime::CallArguments& arguments) {
  if (current_ == nullptr) return false;
  const Variant& variant = *current_->variant;
  if (variant.request.is_general || variant.first_misfit(arguments.inputs)) return false;
  if (!run_.is_on_host) readback_.fetch(variant.unread_inputs(arguments.inputs));
  return variant.check(arguments, guards_) == nullptr;
}

void VariantDispatcher::change_variant(const runtime::CallArguments& arguments) {
  VariantPtr variant = function_.select(arguments, guards_, run_.cancellation,
                                        run_.is_on_host ? nullptr : &readback_);
  const auto runs_it = [&](const auto& entry) { return entry->variant == variant; };
  const auto known = std::ranges::find_if(entries_, runs_it);
  if (known == entries_.end()) {
    // A variant that no one else holds has been evicted.
    std::erase_if(entries_, [](const auto& entry) { return entry->variant.use_count() == 1; });
    current_ = entries_.emplace_back(std::make_unique<Entry>(std::move(variant), run_)).get();
  } else {
    current_ = known->get();
  }
}

void VariantDispatcher::enter(const runtime::CallArguments& arguments) {
  const auto [frame, sizes] = select(arguments);
  frame.set_sizes(sizes);

  signature_.clear();
  visit_signature(arguments, [this](int64_t number) {
    signature_.push_back(number);
    return true;
  });
}

}  // namespace frit::jit
