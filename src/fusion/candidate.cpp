#include "fusion/candidate.h"

#include <algorithm>

#include "base/ranges.h"
#include "loop/contraction.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

bool is_unrolled(const Stage& stage, Symbol index) {
  return std::ranges::count(unrolled_axes(stage), index, &loop::Axis::index) > 0;
}

}  // namespace

Group group_of_one(const StageGraph& stage_graph, int position) {
  const Stage& stage = stage_graph.definitions[position].stage;
  Group group{.members = {position}};
  for (const auto& [index, extent] : stage.axes) {
    if (!is_unrolled(stage, index)) group.shared.push_back({extent, {index}});
  }
  return group;
}

Candidate::Candidate(const StageGraph& stage_graph, Group group, int position)
    : stage_graph_(stage_graph),
      group_(std::move(group)),
      newcomer_(stage_graph.definitions[position]),
      shared_before_(count_of(group_.shared)),
      links_(find_dependences()),
      is_sibling_(links_.empty()) {
  if (is_sibling_) links_ = find_common_reads();
  narrow_shared_axes();
  group_.members.push_back(position);
}

std::string_view Candidate::why_illegal() const {
  if (newcomer_.stage.is_update() || member(0).stage.is_update()) {
    return "a scan or a scatter changes its result in memory, in a kernel of its own";
  }
  if (newcomer_.role == Definition::Role::kAssembled ||
      member(0).role == Definition::Role::kAssembled) {
    return "the parts of a Concat are written in place, so the Concat needs no kernel";
  }
  for (const Link& link : links_) {
    const auto is_link = [&](const Lookup& lookup) { return &lookup.load == link.newcomer_access; };
    if (std::ranges::any_of(newcomer_.limits.lookups, is_link)) {
      return "a table of limits has to be finished before a kernel that reads it starts";
    }
    if (stage_graph_.is_word(*link.newcomer_access))
      return "an operand that is read as words comes from memory";
    if (newcomer_.stage.is_contraction() && is_on_the_right(link.newcomer_access->ref)) {
      return "a contraction needs its whole right operand before it starts";
    }
  }
  for (int i = 0; i < count_of(group_.members); ++i) {
    if (member(i).stage.is_contraction() &&
        group_.shared.size() + 1 != member(i).stage.axes.size()) {
      return "the two do not share all of a contraction's batch and row axes";
    }
  }
  return links_.empty() ? "the two read no large value in common" : "";
}

bool Candidate::is_broadcast() const {
  if (newcomer_.stage.is_contraction() || newcomer_.stage.axes.size() == group_.shared.size()) {
    return false;
  }
  for (int i = 0; i + 1 < count_of(group_.members); ++i) {
    if (member(i).iterations() == newcomer_.iterations() ||
        stage_graph_.element_count(member(i).result()) == newcomer_.iterations()) {
      return false;
    }
  }
  return true;
}

bool Candidate::is_on_the_right(ValueId value) const {
  return std::ranges::any_of(right_loads(newcomer_.stage),
                             [&](int id) { return newcomer_.stage.inner[id].ref == value; });
}

std::vector<Candidate::Link> Candidate::find_dependences() const {
  std::vector<Link> links;
  for (int i = 0; i < count_of(group_.members); ++i) {
    for (const Instruction* load : newcomer_.loads()) {
      if (load->ref == member(i).result()) links.push_back({i, &member(i).stage.store(), load});
    }
  }
  return links;
}

std::vector<Candidate::Link> Candidate::find_common_reads() const {
  std::vector<Link> links;
  for (const Instruction* newcomer_access : newcomer_.loads()) {
    if (stage_graph_.element_count(newcomer_access->ref) != newcomer_.iterations()) continue;
    for (int i = 0; i < count_of(group_.members); ++i) {
      for (const Instruction* member_access : member(i).loads()) {
        if (member_access->ref == newcomer_access->ref)
          links.push_back({i, member_access, newcomer_access});
      }
    }
  }
  return links;
}

// The newcomer's axis that, in every link, indexes the value just where the shared axis indexes it.
std::optional<Symbol> Candidate::matching_axis(const SharedAxis& shared) const {
  std::optional<Symbol> match;
  for (const auto& [place, member_access, newcomer_access] : links_) {
    const auto where = std::ranges::find(member_access->index, Expr(shared.indices[place]));
    if (where == member_access->index.end()) return std::nullopt;
    const std::optional<Symbol> symbol =
        newcomer_access->index[where - member_access->index.begin()].symbol();
    if (!symbol || match.value_or(*symbol) != *symbol) return std::nullopt;
    match = symbol;
  }
  const auto axis = std::ranges::find(newcomer_.stage.axes, match, &loop::Axis::index);
  if (axis == newcomer_.stage.axes.end() || axis->extent != shared.extent) return std::nullopt;
  if (newcomer_.limits.length(*axis) !=
      member(0).limits.length({shared.indices[0], shared.extent})) {
    return std::nullopt;
  }
  return match;
}

void Candidate::narrow_shared_axes() {
  const auto is_column = [](const Definition& definition, Symbol index) {
    return definition.stage.is_contraction() && definition.stage.axes.back().index == index;
  };
  std::vector<SharedAxis> kept;
  std::vector<Symbol> taken;
  for (SharedAxis shared : group_.shared) {
    const std::optional<Symbol> match = matching_axis(shared);
    if (!match || contains(taken, *match) || is_unrolled(newcomer_.stage, *match)) continue;
    if (is_column(member(0), shared.indices[0]) || is_column(newcomer_, *match)) continue;
    taken.push_back(*match);
    shared.indices.push_back(*match);
    kept.push_back(std::move(shared));
  }
  group_.shared = std::move(kept);
}

}  // namespace frit::fusion
