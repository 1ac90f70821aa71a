// Masks and positions are cheap, and known before the layers that they steer. So a new stage may
// compute such a part of another stage's body again.
#pragma once

#include <optional>
#include <vector>

#include "fusion/stage_graph.h"
#include "loop/builder.h"
#include "sym/substitute.h"

namespace frit::fusion {

/// What a value is computed from. Each kind includes the earlier kinds.
enum class Source : uint8_t {
  kFixed,       // constants, sizes and indices
  kInput,       // the elements of an input or of a host step's result
  kActivation,  // a contraction
};

/// The source of each value of the graph.
std::vector<Source> find_sources(const StageGraph& stage_graph);

/// Copies single instructions of one body, with all that they need, into another body.
class Slicer {
 public:
  /// `body` is one of the stage's bodies. All the arguments outlive the slicer.
  Slicer(const Stage& stage, const loop::Body& body, const std::vector<Source>& sources,
         loop::Builder& builder);

  const loop::Body& body() const { return body_; }
  loop::Builder& builder() const { return builder_; }

  /// An accumulator and a lookup's symbol count as activations.
  Source source(int id) const { return traits_[id].source; }
  Source source(const Expr& index) const { return traits_of(index).source; }
  /// The indices of the stage's loops on which the instruction depends, even through data.
  const std::vector<Symbol>& loops(int id) const { return traits_[id].loops; }

  /// Neither may be an activation. An index that is data brings its checks along.
  loop::Value copy(int id);
  Expr copy(const Expr& index);

 private:
  struct Traits {
    Source source = Source::kFixed;
    std::vector<Symbol> loops;

    void add(const Traits& other);
  };

  Traits traits_of(const Expr& index) const;
  int binder(Symbol symbol) const;
  bool uses(int user, int id) const;
  void copy_bind(int id);

  const loop::Body& body_;
  loop::Builder& builder_;
  std::vector<Symbol> stage_loops_;
  std::vector<Traits> traits_;
  std::vector<std::optional<loop::Value>> copies_;
  sym::Substitution bound_;
};

}  // namespace frit::fusion
