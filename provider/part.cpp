#include "part.h"

#include <string>
#include <unordered_set>
#include <utility>

namespace frit::provider {
namespace {

std::vector<Ort::ConstValueInfo> those_present(std::vector<Ort::ConstValueInfo> values) {
  std::erase_if(values, [](const Ort::ConstValueInfo& value) { return value == nullptr; });
  return values;
}

}  // namespace

std::vector<Ort::ConstValueInfo> values_read(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values = those_present(node.GetInputs());
  for (const Ort::ConstValueInfo& captured : node.GetImplicitInputs()) values.push_back(captured);
  return values;
}

std::vector<Ort::ConstValueInfo> values_written(Ort::ConstNode node) {
  return those_present(node.GetOutputs());
}

Part::Part(Host& host, std::vector<Ort::ConstNode> members,
           const std::function<bool(const Ort::ConstValueInfo&)>& is_output)
    : nodes(std::move(members)) {
  std::unordered_set<std::string> seen;
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& value : values_read(node)) {
      if (!seen.insert(value.GetName()).second) continue;
      (host.is_constant(value) ? constants : inputs).push_back(value);
    }
    for (const Ort::ConstValueInfo& value : values_written(node)) {
      seen.insert(value.GetName());
      if (is_output(value)) outputs.push_back(value);
    }
  }
}

}  // namespace frit::provider
