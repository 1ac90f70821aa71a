// The inputs of a command's calls: the user's files, and seeded data for the other inputs.
#pragma once

#include <random>
#include <vector>

#include "arguments.h"
#include "containers.h"
#include "dimensions.h"

namespace frit::cli {

class InputSource {
 public:
  /// Reads the files, and says on standard error which inputs will be made up.
  InputSource(const Model& model, const Arguments& arguments);

  /// Whether a dimension was given a range.
  bool varies() const;

  /// One call's inputs, at sizes drawn evenly from their ranges.
  Inputs next();

  /// Runs `work`, which calls the model. If the model refuses inputs of which some were seeded, the
  /// error also says how to choose others.
  template <typename Work>
  auto advising(const Work& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      if (seeded_.empty()) throw;
      advise(error);
    }
  }

 private:
  [[noreturn]] void advise(const InputError& error) const;

  Inputs given_;
  ContainerInputs containers_;
  std::vector<TensorInfo> seeded_;
  Dimensions dimensions_;
  std::mt19937_64 random_;
};

/// Gives `work` the inputs of a command that makes just one call, and so has no use for a range.
template <typename Work>
auto with_single_call(const Model& model, const Arguments& arguments, const Work& work) {
  InputSource source(model, arguments);
  if (source.varies()) throw UsageError("only 'frit bench' takes a range in --dim");
  return source.advising([&] { return work(source.next()); });
}

}  // namespace frit::cli
