// Gives a variant's inputs their types, with a symbol for each size that is not known.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "specialize/specialize.h"

namespace frit::specialize {

class Signature {
 public:
  /// The builder and its `ShapeEnv` must both be empty.
  Signature(const Request& request, graph::Builder& builder);

  /// Gives an input's handle, and is to be called when an input is first used. Sizes that share a
  /// name are then taken to be equal, under a guard, since files often give one name to sizes that
  /// differ. An input that only an untaken branch reads costs no guard.
  graph::Handle use(int position);

 private:
  graph::Handle declare(int position);
  sym::Expr new_size(const sym::Source& source);

  const Request& request_;
  graph::Builder& builder_;
  sym::ShapeEnv& env_;
  std::vector<graph::Handle> inputs_;
  std::vector<std::string> taken_names_;
  std::map<std::string, sym::Expr> used_sizes_;  // by name
};

}  // namespace frit::specialize
