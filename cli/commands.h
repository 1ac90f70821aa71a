// The subcommands. Results go to standard output, notes to standard error, and failures are thrown.
#pragma once

#include "arguments.h"

namespace frit::cli {

void run(const Arguments& arguments);
void bench(const Arguments& arguments);
void explain(const Arguments& arguments);
void profile(const Arguments& arguments);
void verify(const Arguments& arguments);
void ops(const Arguments& arguments);

/// Loads the model with the options that the arguments give.
inline Model load_model(const Arguments& arguments) {
  try {
    return load(arguments.model, arguments.options);
  } catch (const InputError& bad_option) {
    throw UsageError(bad_option.what());
  }
}

}  // namespace frit::cli
