// A GPU's part of fusion: which groups pay, and how each group becomes a kernel.
#pragma once

#include "fusion/scheduler.h"
#include "graph/target_info.h"

namespace frit::cuda {

graph::TargetInfo target_info();

class CudaScheduler : public fusion::Scheduler {
 public:
  bool multiplies_16_bit_floats() const override { return true; }
  // profit.cpp
  std::string_view why_unprofitable(const fusion::Candidate& candidate) const override;
  std::string_view why_incomplete(const fusion::StageGraph& stage_graph,
                                  const fusion::Group& group) const override;
  // assemble.cpp
  fusion::UnnumberedKernel schedule(const fusion::StageGraph& stage_graph,
                                    const fusion::Group& group, const sym::Expr& threads,
                                    fusion::ArrayTable& arrays) const override;
};

}  // namespace frit::cuda
