// What a mask does to attention, however the mask is spelled. Each score is an ordinary number,
// which comes from activations, plus a *bias*, which masks and positions decide alone. The bias is
// computed again in small tables, so the data of each call says which keys are hidden.
#pragma once

#include <optional>
#include <vector>

#include "fusion/demand/attention.h"
#include "fusion/demand/magnitudes.h"
#include "fusion/demand/tables.h"

namespace frit::fusion {

class Masks {
 public:
  /// The masks hold for as long as the stage graph's definitions stay where they are.
  explicit Masks(const StageGraph& stage_graph);
  Masks(const Masks&) = delete;
  Masks& operator=(const Masks&) = delete;

  const std::vector<Source>& sources() const { return sources_; }

  /// The instructions that compute the attention's bias, or nothing if no key can be hidden. The
  /// other functions need an attention that has a bias.
  std::optional<loop::Body> bias_body(const Attention& attention) const;

  /// For each point of `axes`, which are among those of the scores: whether the bias shows some
  /// query a key there.
  Table is_shown(const Attention& attention, const Tables::Axes& axes, Tables& tables) const;
  /// For each row of scores: whether the row has no key that is clearly shown. Hidden keys do have
  /// a weight in such a row.
  Table is_blind(const Attention& attention, Tables& tables) const;
  /// For each row of scores: the first key that has a weight, and the end of those keys.
  Table first_key(const Attention& attention, Tables& tables) const;
  Table end_of_keys(const Attention& attention, Tables& tables) const;

 private:
  class BiasWriter;

  std::optional<loop::Value> bias(const Attention& attention, loop::Builder& builder) const;
  Table key_bound(const Attention& attention, Op combine, Tables& tables) const;

  const StageGraph& stage_graph_;
  std::vector<Source> sources_;
  Magnitudes magnitudes_;
  /// For inputs of zeros and ones. These bounds only tell whether looking for hidden keys can pay.
  Magnitudes likely_magnitudes_;
};

}  // namespace frit::fusion
