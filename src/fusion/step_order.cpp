// Finding the best order is NP-hard, so two orders are tried. Each order is a list schedule: of the
// steps whose operands are ready, the step with the lowest priority runs next.
#include "fusion/step_order.h"

#include <algorithm>
#include <queue>
#include <tuple>

#include "base/checked.h"
#include "base/ranges.h"
#include "fusion/access_cost.h"
#include "loop/ir.h"

namespace frit::fusion {
namespace {

using graph::ValueId;

// The graph's own order tends to find its data in the cache. Another order has to need less than
// this share of the memory that the graph's own order needs.
constexpr double kWorthwhileShare = 0.8;

class StepOrderer {
 public:
  StepOrderer(std::span<const UnorderedStep> steps, const graph::Graph& graph)
      : steps_(steps),
        before_(steps.size()),
        after_(steps.size()),
        bytes_(graph.values.size()),
        reader_counts_(graph.values.size()) {
    link_steps();
    for (const UnorderedStep& step : steps) {
      for (const ValueId id : step.reads) ++reader_counts_[id];
      for (const ValueId id : step.writes) {
        bytes_[id] = static_cast<double>(dtype_size(graph[id].type.dtype));
        for (const sym::Expr& size : graph[id].type.shape)
          bytes_[id] *= std::max(likely(size), 1.0);
      }
    }
    // An output takes its memory in any order, and never gives it back.
    for (const graph::Port& output : graph.outputs) bytes_[output.value] = 0;
  }

  std::vector<int> best_order() const {
    std::vector<int> as_written = list_schedule(
        [&](int i) { return std::pair(steps_[i].action == nullptr, steps_[i].position); });
    const std::vector<int> ranks = depth_first_ranks();
    std::vector<int> by_demand =
        list_schedule([&](int i) { return std::pair(!shrinks_memory(steps_[i]), ranks[i]); });
    return peak_bytes(by_demand) < kWorthwhileShare * peak_bytes(as_written) ? by_demand
                                                                             : as_written;
  }

 private:
  // Nodes of one name share a count of their random keys, so random steps keep their order.
  void link_steps() {
    std::vector<int> writers(bytes_.size(), loop::kNone);
    int last_random_step = loop::kNone;
    for (int i = 0; i < count_of(steps_); ++i) {
      const auto follow = [&](int earlier) {
        if (earlier == loop::kNone) return;
        before_[i].push_back(earlier);
        after_[earlier].push_back(i);
      };
      const UnorderedStep& step = steps_[i];
      for (const ValueId id : step.reads) follow(writers[id]);
      for (const ValueId id : step.writes) follow(std::exchange(writers[id], i));
      if (step.is_random) follow(std::exchange(last_random_step, i));
    }
  }

  // Some steps wait until nothing else is ready. A step can take a buffer over only as the buffer's
  // last reader, and the arena is freed before a cut only if the cut is the last step.
  int lateness(int i) const {
    const UnorderedStep& step = steps_[i];
    if (std::get_if<exec::Continue>(step.action) != nullptr) return 2;
    const auto* native = std::get_if<exec::Native>(step.action);
    const auto is_shared = [&](ValueId id) { return reader_counts_[id] > 1; };
    return native != nullptr && native->takes_buffers && std::ranges::any_of(step.reads, is_shared)
               ? 1
               : 0;
  }

  // Each reader of a value is credited with an equal share of freeing the value.
  bool shrinks_memory(const UnorderedStep& step) const {
    double growth = 0;
    for (const ValueId id : step.writes) growth += bytes_[id];
    for (const ValueId id : step.reads) growth -= bytes_[id] / reader_counts_[id];
    return growth <= 0;
  }

  // Ranks the steps so that all the work for one operand comes before any work for the next
  // operand.
  std::vector<int> depth_first_ranks() const {
    std::vector<int> ranks(steps_.size());
    std::vector<bool> is_seen(steps_.size());
    int next_rank = 0;
    std::vector<std::pair<int, size_t>> path;  // each step, and how many of its operands are done
    for (int last = 0; last < count_of(steps_); ++last) {
      if (after_[last].empty()) path.emplace_back(last, 0);
      while (!path.empty()) {
        const auto [step, done] = path.back();
        if (done == before_[step].size()) {
          ranks[step] = next_rank++;
          path.pop_back();
          continue;
        }
        ++path.back().second;
        const int earlier = before_[step][done];
        if (!is_seen[earlier]) path.emplace_back(earlier, 0);
        is_seen[earlier] = true;
      }
    }
    return ranks;
  }

  template <typename Priority>
  std::vector<int> list_schedule(const Priority& priority) const {
    using Key = std::tuple<int, std::pair<bool, int>, int>;
    std::priority_queue<Key, std::vector<Key>, std::greater<>> ready;
    std::vector<size_t> awaited =
        map_to_vector(before_, [](const auto& all) { return all.size(); });
    const auto offer = [&](int i) {
      if (awaited[i] == 0) ready.emplace(lateness(i), priority(i), i);
    };
    for (int i = 0; i < count_of(steps_); ++i) offer(i);
    std::vector<int> order;
    while (!ready.empty()) {
      order.push_back(std::get<2>(ready.top()));
      ready.pop();
      for (const int later : after_[order.back()]) {
        --awaited[later];
        offer(later);
      }
    }
    return order;
  }

  double peak_bytes(std::span<const int> order) const {
    std::vector<int> readers = reader_counts_;
    std::vector<bool> is_alive(bytes_.size());
    double alive = 0;
    double peak = 0;
    for (const int i : order) {
      for (const ValueId id : steps_[i].writes) {
        alive += is_alive[id] ? 0 : bytes_[id];
        is_alive[id] = true;
      }
      peak = std::max(peak, alive);
      for (const ValueId id : steps_[i].reads) alive -= --readers[id] == 0 ? bytes_[id] : 0;
      for (const ValueId id : steps_[i].writes) alive -= reader_counts_[id] == 0 ? bytes_[id] : 0;
    }
    return peak;
  }

  std::span<const UnorderedStep> steps_;
  /// For each step, the steps that it waits for and the steps that wait for it, once for each
  /// reason.
  std::vector<std::vector<int>> before_;
  std::vector<std::vector<int>> after_;
  /// The likely bytes of each value. An input, an output and a constant count as 0.
  std::vector<double> bytes_;
  std::vector<int> reader_counts_;
};

}  // namespace

std::vector<int> order_steps(std::span<const UnorderedStep> steps, const graph::Graph& graph) {
  return StepOrderer(steps, graph).best_order();
}

}  // namespace frit::fusion
