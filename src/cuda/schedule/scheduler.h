// A GPU's part of fusion: which groups pay, and how each group becomes a kernel.
#pragma once

#include "fusion/scheduler.h"
#include "graph/target_info.h"

namespace frit::cuda {

graph::TargetInfo target_info();

class CudaScheduler : public fusion::Scheduler {
 public:
  std::string_view why_unprofitable(const fusion::Candidate& candidate) const override;
  fusion::UnnumberedKernel schedule(const fusion::StageGraph& stage_graph,
                                    const fusion::Group& group, const sym::Expr& threads,
                                    fusion::ArrayTable& arrays) const override;
};

}  // namespace frit::cuda
