// Adds to a draft the statements that stand for one node of a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/draft.h"

namespace frit::graph {

using Ids = std::vector<graph::ValueId>;

class DraftWriter {
 public:
  /// Errors in the statements blame `origin`, and the statements' results are called `name`.
  DraftWriter(graph::Draft& draft, const graph::Registry& registry, int scope, std::string origin,
              std::string name);

  /// Puts a call last in the scope, and returns its one result.
  graph::ValueId add(std::string_view op, Ids operands, graph::Attributes attributes = {}) const;
  Ids add_all(std::string_view op, Ids operands, graph::Attributes attributes, int result_count,
              std::vector<int> bodies = {}) const;

  graph::ValueId scalar(DType dtype, int64_t number) const;
  graph::ValueId integer(int64_t number) const { return scalar(DType::kInt64, number); }
  graph::ValueId integers(const graph::Integers& numbers) const;
  graph::ValueId no_elements(DType dtype, const graph::Integers& shape = {0}) const;

  /// A writer for a new body inside the scope.
  DraftWriter body() const { return in(draft_->add_scope(scope_)); }
  DraftWriter in(int scope) const { return {*draft_, *registry_, scope, origin_, name_}; }
  /// `add_input` and `add_output` give the scope one more port, of no declared type.
  graph::ValueId add_input() const;
  graph::Draft::Port& add_output(graph::ValueId value) const;

  graph::Draft& draft() const { return *draft_; }
  const graph::Registry& registry() const { return *registry_; }
  int scope() const { return scope_; }
  const std::string& origin() const { return origin_; }

 private:
  graph::Draft* draft_;
  const graph::Registry* registry_;
  int scope_;
  std::string origin_;
  std::string name_;
};

}  // namespace frit::graph
