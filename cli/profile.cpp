// frit profile: each kernel's time, beside what the machine could do.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "commands.h"
#include "files.h"
#include "input_source.h"
#include "json.h"
#include "stopwatch.h"

namespace frit::cli {
namespace {

// Without --runs, profiling makes enough calls for a median, unless the calls take long.
constexpr double kProfileMilliseconds = 1000;
constexpr int kFewestProfileRuns = 3;
constexpr int kMostProfileRuns = 101;

using Steps = std::vector<ProfiledStep>;

// The launches that do the same work, such as the matching launch in each layer of a model.
struct Row {
  ProfiledStep first;
  int64_t launches = 0;
  double seconds = 0;

  double rate(int64_t each) const { return static_cast<double>(each * launches) / seconds; }
};

double total_seconds(const Steps& steps) {
  double seconds = 0;
  for (const ProfiledStep& step : steps) seconds += step.seconds;
  return seconds;
}

// The calls, fastest first.
std::vector<Steps> timed_calls(const Model& model, const Inputs& inputs, const OutputNames& outputs,
                               int runs) {
  first_call(model, inputs, outputs);
  std::vector<Steps> calls;
  const Stopwatch elapsed;
  while (std::ssize(calls) < (runs > 0 ? runs : kMostProfileRuns)) {
    calls.push_back(model.profile(inputs, outputs));
    const bool has_enough = runs == 0 && std::ssize(calls) >= kFewestProfileRuns;
    if (has_enough && elapsed.milliseconds() > kProfileMilliseconds) break;
  }
  std::ranges::sort(calls, {}, total_seconds);
  return calls;
}

// The median call, in which each step has its own median time. Random operators can send calls down
// different branches, and only the calls that take the same steps count.
Steps median_steps(const std::vector<Steps>& calls) {
  Steps steps = calls[calls.size() / 2];
  std::vector<std::vector<double>> times(steps.size());
  for (const Steps& call : calls) {
    if (!std::ranges::equal(call, steps, {}, &ProfiledStep::name, &ProfiledStep::name)) continue;
    for (size_t i = 0; i < steps.size(); ++i) times[i].push_back(call[i].seconds);
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    std::ranges::sort(times[i]);
    steps[i].seconds = times[i][times[i].size() / 2];
  }
  return steps;
}

// Groups the steps into rows, with the slowest row first.
std::vector<Row> rows_of(const Steps& steps) {
  std::map<std::tuple<std::string, int64_t, int64_t>, size_t> positions;
  std::vector<Row> rows;
  for (const ProfiledStep& step : steps) {
    const auto [found, is_new] =
        positions.try_emplace({step.name, step.flops, step.bytes}, rows.size());
    if (is_new) rows.push_back({step});
    ++rows[found->second].launches;
    rows[found->second].seconds += step.seconds;
  }
  std::ranges::stable_sort(rows, std::greater(), &Row::seconds);
  return rows;
}

// The fraction of the nearer limit that a row reaches, and that limit's name.
std::pair<double, const char*> share_of_limit(const Row& row, const Limits& limits) {
  const ProfiledStep& step = row.first;
  const double of_arithmetic = (row.rate(step.flops - step.byte_flops) / limits.flops) +
                               (row.rate(step.byte_flops) / limits.byte_flops);
  return std::max(std::pair(of_arithmetic, step.byte_flops > 0 ? "byte peak" : "arithmetic"),
                  std::pair(row.rate(step.bytes) / limits.bytes, "memory"),
                  [](const auto& a, const auto& b) { return a.first < b.first; });
}

std::string limit_text(const Row& row, const Limits& limits) {
  const auto [share, limit] = share_of_limit(row, limits);
  return fmt::format("{:3.0f}% of {:<10}  ", 100 * share, limit);
}

void print_as_text(const Steps& steps, const std::optional<Limits>& limits) {
  const double total = total_seconds(steps);
  fmt::print("{:.3f} ms in {} launches.", total * 1e3, steps.size());
  if (limits) {
    fmt::print(" The limits are {:.1f} GFLOP/s, {:.1f} with bytes, and {:.1f} GB/s from memory.",
               limits->flops / 1e9, limits->byte_flops / 1e9, limits->bytes / 1e9);
  }
  fmt::print("\n\n{:>9} {:>5} {:>8} {:>8} {:>7}  {}kernel\n", "ms", "share", "launches", "GFLOP/s",
             "GB/s", limits ? "against its limit   " : "");
  for (const Row& row : rows_of(steps)) {
    const auto& nodes = row.first.nodes;
    fmt::print("{:9.3f} {:4.0f}% {:8} {:8.1f} {:7.1f}  {}{}{}\n", row.seconds * 1e3,
               100 * row.seconds / total, row.launches, row.rate(row.first.flops) / 1e9,
               row.rate(row.first.bytes) / 1e9, limits ? limit_text(row, *limits) : "",
               row.first.name, nodes.empty() ? "" : ", to " + nodes.back());
  }
}

void print_as_json(const Steps& steps, const std::optional<Limits>& limits) {
  Json kernels = Json::array();
  for (const Row& row : rows_of(steps)) {
    kernels.push_back({{"name", row.first.name},
                       {"nodes", row.first.nodes},
                       {"launches", row.launches},
                       {"ms", row.seconds * 1e3},
                       {"flops_per_second", row.rate(row.first.flops)},
                       {"bytes_per_second", row.rate(row.first.bytes)}});
    if (!limits) continue;
    const auto [share, limit] = share_of_limit(row, *limits);
    kernels.back().update({{"limit", limit}, {"share_of_limit", share}});
  }
  Json measured;
  if (limits) {
    measured = {{"flops_per_second", limits->flops},
                {"byte_flops_per_second", limits->byte_flops},
                {"bytes_per_second", limits->bytes}};
  }
  print_json(
      {{"total_ms", total_seconds(steps) * 1e3}, {"limits", measured}, {"kernels", kernels}});
}

// Chrome's trace event format, in which times are microseconds.
void write_trace(const Steps& steps, const std::string& path) {
  Json events = Json::array();
  for (const ProfiledStep& step : steps) {
    const Json details{{"nodes", step.nodes},
                       {"flops", step.flops},
                       {"bytes", step.bytes},
                       {"threads", step.threads}};
    events.push_back({{"name", step.name},
                      {"ph", "X"},
                      {"ts", step.start * 1e6},
                      {"dur", step.seconds * 1e6},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", details}});
  }
  write_text(path, json_text({{"traceEvents", events}}));
}

}  // namespace

void profile(const Arguments& arguments) {
  const Model model = load_model(arguments);
  const std::vector<Steps> calls = with_single_call(model, arguments, [&](const Inputs& inputs) {
    return timed_calls(model, inputs, asked_outputs(model, arguments), arguments.runs);
  });
  if (!arguments.trace.empty()) write_trace(calls[calls.size() / 2], arguments.trace);
  const Steps steps = median_steps(calls);
  std::optional<Limits> limits;  // only the CPU's are measured
  if (arguments.options.device.is_host()) limits = measure_limits(arguments.options.threads);
  arguments.json ? print_as_json(steps, limits) : print_as_text(steps, limits);
}

}  // namespace frit::cli
