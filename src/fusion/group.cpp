// The greedy walk over the definitions. `Candidate` and the target say whether a definition may
// join a group.
#include "fusion/group.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/candidate.h"
#include "fusion/projections.h"
#include "fusion/scheduler.h"
#include "loop/contraction.h"

namespace frit::fusion {
namespace {

using loop::kNone;

// The definitions that nothing may join, by their positions, and the reason for each.
using Loners = std::map<int, std::string_view>;

class Grouper {
 public:
  Grouper(const StageGraph& stage_graph, const Settings& settings, const Loners& loners)
      : stage_graph_(stage_graph),
        settings_(settings),
        loners_(loners),
        phases_(stage_graph.phases()),
        producing_group_(stage_graph.graph.values.size(), kNone),
        last_reading_group_(stage_graph.graph.values.size(), kNone) {}

  Grouping run() {
    for (int i = 0; i < count_of(stage_graph_.definitions); ++i) place(i);
    std::ranges::sort(entries_, {}, [](const Entry& entry) {
      return std::pair(entry.group.phase, entry.position);
    });
    const std::vector<int> load_counts = stage_graph_.load_counts();
    Grouping grouping{.refusals = std::move(refusals_)};
    for (Entry& entry : entries_) {
      find_internal(entry.group, load_counts);
      entry.group.position = entry.position;
      grouping.groups.push_back(std::move(entry.group));
    }
    return grouping;
  }

 private:
  struct Entry {
    Group group;
    int position = 0;      // kernels run in the order of their positions
    bool is_read = false;  // by another group, which pins this group to its position
  };

  void place(int position) {
    const Definition& definition = stage_graph_.definitions[position];
    std::vector<int> sources;
    std::vector<int> siblings;
    if (definition.stage.is_update()) sources.push_back(producing_group_[definition.result()]);
    for (const Instruction* load : definition.loads()) {
      if (producing_group_[load->ref] != kNone) append_unique(sources, producing_group_[load->ref]);
      const int sibling = last_reading_group_[load->ref];
      if (sibling != kNone && !stage_graph_.graph[load->ref].constant)
        append_unique(siblings, sibling);
    }
    std::ranges::sort(sources, std::greater(), [&](int id) { return entries_[id].position; });

    int home = settings_.fuse ? join_one(position, sources, siblings) : kNone;
    if (home == kNone) {
      home = count_of(entries_);
      entries_.push_back({.group = group_of_one(stage_graph_, position), .position = position});
      entries_.back().group.phase = phases_[definition.result()];
    }
    producing_group_[definition.result()] = home;
    for (const Instruction* load : definition.loads()) last_reading_group_[load->ref] = home;
    for (const int source : sources) entries_[source].is_read |= source != home;
  }

  int join_one(int position, const std::vector<int>& sources, const std::vector<int>& siblings) {
    int home = kNone;
    for (const int source : sources) {
      const std::string_view refusal =
          home == kNone ? try_join(position, source, sources)
                        : "a stage joins only one of the kernels that it reads from";
      if (refusal.empty()) {
        home = source;
      } else {
        refusals_.push_back({origin(entries_[source].group.members.back()), origin(position),
                             std::string(refusal)});
      }
    }
    for (const int sibling : siblings) {
      if (home != kNone || contains(sources, sibling)) continue;
      if (try_join(position, sibling, sources).empty()) home = sibling;
    }
    return home;
  }

  // Adds the definition to the group, or gives the reason for refusing. The group must come to
  // stand after the definition's other sources and before the group's own readers, which rules out
  // any cycle between kernels.
  std::string_view try_join(int position, int id, const std::vector<int>& sources) {
    Entry& entry = entries_[id];
    if (entry.group.phase != phases_[stage_graph_.definitions[position].result()]) {
      return "a branch, a loop or a native kernel runs between the two";
    }
    if (loners_.contains(entry.group.members[0])) return loners_.at(entry.group.members[0]);
    std::optional<Group> joined = settings_.scheduler.joins_projections()
                                      ? with_projection(stage_graph_, entry.group, position)
                                      : std::nullopt;
    if (!joined) {
      const Candidate candidate(stage_graph_, entry.group, position);
      std::string_view refusal = candidate.why_illegal();
      if (refusal.empty()) refusal = settings_.scheduler.why_unprofitable(candidate);
      if (!refusal.empty()) return refusal;
      joined = candidate.group();
    }
    if (!sources.empty() && entries_[sources.front()].position > entry.position) {
      if (entry.is_read) return "another kernel has to run between the two";
      entry.position = position;
    }
    entry.group = std::move(*joined);
    return {};
  }

  void find_internal(Group& group, const std::vector<int>& load_counts) const {
    std::vector<ValueId> loaded;
    for (const int member : group.members) {
      for (const Instruction* load : stage_graph_.definitions[member].loads())
        loaded.push_back(load->ref);
    }
    for (const int member : group.members) {
      const ValueId result = stage_graph_.definitions[member].result();
      if (std::ranges::count(loaded, result) == load_counts[result])
        group.internal.push_back(result);
    }
  }

  const std::string& origin(int position) const {
    return stage_graph_.graph.nodes[stage_graph_.definitions[position].main_node].origin;
  }

  const StageGraph& stage_graph_;
  const Settings& settings_;
  const Loners& loners_;
  std::vector<int> phases_;
  std::vector<Entry> entries_;
  std::vector<int> producing_group_;
  std::vector<int> last_reading_group_;
  std::vector<Refusal> refusals_;
};

// The first member's index for each shared axis of the member at `place`.
sym::Substitution shared_indices(const Group& group, int place) {
  sym::Substitution common;
  for (const SharedAxis& axis : group.shared) common[axis.indices[place]] = axis.indices[0];
  return common;
}

}  // namespace

// The walk cannot see whether a group will get the members that it still needs. So where a group
// did not get them, the walk starts again, and nothing joins that group's first member.
Grouping form_groups(const StageGraph& stage_graph, const Settings& settings) {
  Loners loners;
  while (true) {
    Grouping grouping = Grouper(stage_graph, settings, loners).run();
    const size_t before = loners.size();
    for (const Group& group : grouping.groups) {
      const std::string_view reason = settings.scheduler.why_incomplete(stage_graph, group);
      if (!reason.empty()) loners[group.members[0]] = reason;
    }
    if (loners.size() == before) return grouping;
  }
}

std::vector<Stage> stages_on_shared_axes(const StageGraph& stage_graph, const Group& group) {
  std::vector<Stage> stages;
  for (int i = 0; i < count_of(group.members); ++i) {
    Stage& stage = stages.emplace_back(stage_graph.definitions[group.members[i]].stage);
    rename(stage, shared_indices(group, i));
    if (stage.is_contraction()) separate_operands(stage);
  }
  return stages;
}

Limits limits_on_shared_axes(const StageGraph& stage_graph, const Group& group) {
  Limits limits;
  for (int i = 0; i < count_of(group.members); ++i) {
    limits.add(stage_graph.definitions[group.members[i]].limits, shared_indices(group, i));
  }
  return limits;
}

}  // namespace frit::fusion
