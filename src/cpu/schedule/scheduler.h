// The CPU's part of fusion: which groups pay, and how each group is tiled and packed.
#pragma once

#include "cpu/schedule/tuning.h"
#include "fusion/scheduler.h"

namespace frit::cpu {

class CpuScheduler : public fusion::Scheduler {
 public:
  explicit CpuScheduler(Tuning tuning = {}) : tuning_(std::move(tuning)) {}

  bool takes_limits() const override { return true; }
  bool joins_projections() const override { return true; }
  std::optional<fusion::MemoryModel> memory_model() const override {
    return fusion::MemoryModel{tuning_.tiles.back().columns, tuning_.cache_bytes};
  }
  // profit.cpp
  std::string_view why_unprofitable(const fusion::Candidate& candidate) const override;
  std::string_view why_incomplete(const fusion::StageGraph& stage_graph,
                                  const fusion::Group& group) const override;
  // assemble.cpp
  fusion::UnnumberedKernel schedule(const fusion::StageGraph& stage_graph,
                                    const fusion::Group& group, const sym::Expr& threads,
                                    fusion::ArrayTable& arrays) const override;

 private:
  Tuning tuning_;
};

}  // namespace frit::cpu
