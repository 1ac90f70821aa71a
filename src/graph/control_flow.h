// The typing rules of branches and loops. The compiler applies the rules to closed bodies, and the
// graph builder applies them to the scopes of a draft. Each of the two callers types the inside of
// a body in its own way.
#pragma once

#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "graph/partial_type.h"
#include "sym/facts.h"

namespace frit::graph {

/// What a body takes and gives, without its captures.
struct BodyPorts {
  std::vector<TensorInfo> inputs;
  int output_count = 0;
};
BodyPorts ports_of(const Body& body);
/// Refuses a body of the node that does not take and give this many values.
void check_ports(const Node& node, int body, const BodyPorts& ports, int inputs, int outputs);

/// What is known at the end of a body.
struct BodyEnd {
  std::vector<PartialType> results;
  const sym::Facts& facts;
  /// Only the size symbols with ids below this number exist outside the body.
  int outer_symbols = std::numeric_limits<int>::max();
};

/// Makes a symbol for a size that no rule can tell: one axis of the value at a position.
using NewSize = std::function<Expr(int position, int axis)>;

/// What holds of one result of a branch, whichever body runs.
PartialType branch_result(std::span<const BodyEnd> bodies, int position, const NewSize& new_size);

/// Types a loop by induction. The first guess is that an iteration keeps the types of the carried
/// values. `widen` gives up what an iteration does not keep, and once `widen` changes nothing, the
/// guess holds in every iteration.
class LoopTypes {
 public:
  /// The node's operator has a loop signature, and the node outlives this object. An invalid node
  /// is a ModelError.
  LoopTypes(const Node& node, std::vector<PartialType> operands, std::span<const BodyPorts> bodies);

  const exec::Repeat& signature() const { return signature_; }
  /// Where the carried values begin among the node's operands, and among the body's inputs.
  int first_carried() const { return signature_.counter_rank ? 2 : 0; }

  /// The inputs of one of the bodies, under the present guess.
  std::vector<PartialType> parameters(int body, const NewSize& new_size) const;
  /// Takes the end of an iteration that began with the types that `parameters` gave. Returns
  /// whether the guess changed.
  bool widen(const BodyEnd& iteration);
  /// `forget_sizes` and `forget_types` skip the search. The first gives up every size of the
  /// carried values, and the second gives up the carried values' whole types.
  void forget_sizes();
  void forget_types();
  /// The types of the node's results. `iteration` must be an iteration that did not change the
  /// guess.
  std::vector<PartialType> results(const BodyEnd& iteration, const NewSize& new_size) const;
  /// The shape of a stack that has `length` entries.
  Shape stack_shape(int stack, Shape entry, const Expr& length) const;

 private:
  struct Carried {
    PartialType initial;
    std::vector<bool> changes;  // for each axis, whether an iteration may change the size

    PartialType type(int position, const NewSize& new_size) const;
    bool widen(const PartialType& next, const sym::Facts& facts);
  };

  PartialType entry_of(int sequence) const;
  PartialType stack_of(int stack, const BodyEnd& iteration, const NewSize& new_size) const;

  const Node* node_;
  exec::Repeat signature_;
  std::vector<PartialType> leading_;  // the body's counter and condition
  std::vector<Carried> carried_;
  std::vector<PartialType> sequences_;
};

}  // namespace frit::graph
