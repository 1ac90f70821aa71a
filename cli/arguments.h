// What the command line asks for.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "frit/model.h"

namespace frit::cli {

struct Arguments {
  std::string model;
  Options options;
  /// The values of `--input`, each written NAME=FILE.
  std::vector<std::string> inputs;
  /// The values of `--dim`, each written NAME=SIZE or NAME=LEAST..GREATEST.
  std::vector<std::string> dimensions;
  /// The values of `--shape`, each written NAME=SIZE,SIZE,...
  std::vector<std::string> shapes;
  /// The outputs that `--only` names.
  OutputNames outputs;
  /// Shared libraries of operators, to load first.
  std::vector<std::string> plugins;
  bool json = false;

  /// Where `run` writes the outputs; empty for nowhere.
  std::string output_directory;
  /// How many calls `bench` and `profile` time; with 0, the elapsed time decides.
  int runs = 0;
  /// Where `profile` writes its trace; empty for nowhere.
  std::string trace;
  /// The IR that `explain` prints; empty for the report on kernels.
  std::string stage;
  /// Where `explain` writes its web page; empty for text instead.
  std::string page;
  /// How far `verify` lets an element be off; empty for a default that suits the model.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  /// The operator that `ops` describes; empty for a list of all operators.
  std::string op;
};

/// The command line is wrong, as opposed to the model or its data.
class UsageError : public std::runtime_error {
 public:
  explicit UsageError(std::string_view message) : std::runtime_error(printable(message)) {}
};

}  // namespace frit::cli
