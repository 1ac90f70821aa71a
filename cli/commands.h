// The subcommands. Results go to standard output, notes to standard error, and failures are thrown.
#pragma once

#include "arguments.h"
#include "progress.h"

namespace frit::cli {

void run(const Arguments& arguments);
void bench(const Arguments& arguments);
void explain(const Arguments& arguments);
void profile(const Arguments& arguments);
void verify(const Arguments& arguments);
void compile(const Arguments& arguments);
void ops(const Arguments& arguments);

// The helpers below show a progress line while they work.

/// Loads the model with the options that the arguments give.
Model load_model(const Arguments& arguments);

/// The outputs that `--only` names, with its parts in the place of a container.
OutputNames asked_outputs(const Model& model, const Arguments& arguments);
std::vector<Output> first_call(const Model& model, const Inputs& inputs,
                               const OutputNames& outputs);

/// When to make up a call, if the arguments give none. No data can be made up for an unknown rank.
enum class Seeding : uint8_t { kIfNothingIsCompiled, kIfPossible };
/// Compiles for the call that -i, --dim and --shape describe.
void prepare_for_arguments(const Model& model, const Arguments& arguments, Seeding seeding);

}  // namespace frit::cli
