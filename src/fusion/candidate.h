// One definition that may join a group, and whether the join is legal.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "fusion/group.h"

namespace frit::fusion {

Group group_of_one(const StageGraph& stage_graph, int position);

class Candidate {
 public:
  /// Adds the definition at `position` to a copy of the group, which keeps only the shared axes
  /// that the definition allows.
  Candidate(const StageGraph& stage_graph, Group group, int position);

  /// Why the join is illegal. The reason is empty if the joined group computes the right results,
  /// and its stages have data in common.
  std::string_view why_illegal() const;

  const StageGraph& stage_graph() const { return stage_graph_; }
  /// The joined group, with the newcomer as its last member.
  const Group& group() const { return group_; }
  const Definition& member(int place) const {
    return stage_graph_.definitions[group_.members[place]];
  }
  const Definition& newcomer() const { return newcomer_; }
  /// Whether the newcomer reads no member's result, only the same data as a member.
  bool is_sibling() const { return is_sibling_; }
  /// Whether the newcomer has axes of its own over a space that no member covers.
  bool is_broadcast() const;
  /// How many axes the group shared without the newcomer.
  int shared_before() const { return shared_before_; }

 private:
  /// An access by a member, and an access to the same value by the newcomer.
  struct Link {
    int member;  // the member's place in the group
    const Instruction* member_access;
    const Instruction* newcomer_access;
  };

  bool is_on_the_right(ValueId value) const;
  std::vector<Link> find_dependences() const;
  std::vector<Link> find_common_reads() const;
  std::optional<Symbol> matching_axis(const SharedAxis& shared) const;
  void narrow_shared_axes();

  const StageGraph& stage_graph_;
  Group group_;
  const Definition& newcomer_;
  int shared_before_;
  std::vector<Link> links_;
  bool is_sibling_;
};

}  // namespace frit::fusion
