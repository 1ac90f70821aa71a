#include "claims.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "onnx_file.h"
#include "values.h"

namespace frit::provider {
namespace {

std::optional<std::string> refusal_of(Host& host, Ort::ConstGraph graph, const Part& part) {
  try {
    const OnnxFile file(host, graph, part, [](const std::string&) { return true; });
    return why_unsupported(file.bytes(), file.weights());
  } catch (const Ort::Exception& error) {
    return error.what();  // a plugin cannot read every attribute and type
  }
}

Part part_of(Host& host, Ort::ConstNode node) {
  return {host, {node}, [](const Ort::ConstValueInfo&) { return true; }};
}

bool has_provider(Ort::ConstNode node) {
  const char* name = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &name));
  return name != nullptr && *name != '\0';
}

bool lacks_captures(Host& host, Ort::ConstNode node) {
  const auto is_constant = [&](const Ort::ConstValueInfo& value) {
    return host.is_constant(value);
  };
  return !host.passes_captures() && !std::ranges::all_of(node.GetImplicitInputs(), is_constant);
}

class Claims {
 public:
  Claims(Ort::ConstGraph graph, Host& host) : graph_(graph), host_(host), nodes_(graph.GetNodes()) {
    for (const Ort::ConstValueInfo& output : graph.GetOutputs()) outputs_.insert(output.GetName());
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (!has_provider(nodes_[i])) claimed_.insert(nodes_[i].GetId());
      if (lacks_captures(host, nodes_[i])) {
        give_up(nodes_[i],
                "before 1.27, ONNX Runtime gives a provider no value that a body captures");
      }
      for (const Ort::ConstValueInfo& value : values_read(nodes_[i])) {
        readers_[value.GetName()].push_back(i);
      }
    }
  }

  // Frit is asked about whole parts first, since it knows more of a value that it has inferred, and
  // since most models are supported whole.
  std::vector<Part> settle() {
    while (true) {
      std::vector<Part> parts = divide();
      const size_t count = claimed_.size();
      for (const Part& part : parts) give_up_containers(part);
      if (claimed_.size() < count) continue;
      for (const Part& part : parts) give_up_unsupported(part);
      if (claimed_.size() == count) return parts;
    }
  }

 private:
  bool is_claimed(int node) const { return claimed_.contains(nodes_[node].GetId()); }

  void give_up(Ort::ConstNode node, const std::string& reason) {
    if (claimed_.erase(node.GetId()) == 0) return;
    const std::vector<Ort::ConstValueInfo> results = values_written(node);
    const bool has_name = !node.GetName().empty() || results.empty();
    const std::string name = has_name ? node.GetName() : results[0].GetName();
    host_.log(ORT_LOGGING_LEVEL_INFO,
              printable("Frit leaves '" + name + "' (" + node.GetOperatorType() + "): ") + reason);
  }

  const std::vector<int>& readers_of(const Ort::ConstValueInfo& value) {
    return readers_[value.GetName()];
  }

  // A node's depth counts the times that a path from the node passes from Frit to ONNX Runtime. So
  // each node joins the last part that it can, and a weight is decoded in the part that reads it.
  std::vector<Part> divide() {
    std::vector<int> depths(nodes_.size());
    for (int i = static_cast<int>(nodes_.size()) - 1; i >= 0; --i) {
      for (const Ort::ConstValueInfo& value : values_written(nodes_[i])) {
        for (const int reader : readers_of(value)) {
          const int steps = is_claimed(i) && !is_claimed(reader) ? 1 : 0;
          depths[i] = std::max(depths[i], depths[reader] + steps);
        }
      }
    }
    std::map<int, std::vector<Ort::ConstNode>> members;
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (is_claimed(i)) members[depths[i]].push_back(nodes_[i]);
    }
    std::vector<Part> parts;
    for (const auto& entry : members) {
      const auto is_outside = [&](int node) {
        return !is_claimed(node) || depths[node] != entry.first;
      };
      parts.emplace_back(host_, entry.second, [&](const Ort::ConstValueInfo& value) {
        return outputs_.contains(value.GetName()) ||
               std::ranges::any_of(readers_of(value), is_outside);
      });
    }
    std::erase_if(parts, [](const Part& part) { return part.outputs.empty(); });
    return parts;
  }

  void give_up_containers(const Part& part) {
    std::unordered_set<std::string> blocked;
    for (const auto* values : {&part.inputs, &part.outputs}) {
      for (const Ort::ConstValueInfo& value : *values) {
        if (!can_pass(value)) blocked.insert(value.GetName());
      }
    }
    if (blocked.empty()) return;
    // Giving a node up puts its other containers on the border. One sweep each way follows a chain
    // of containers at once.
    const auto visit = [&](Ort::ConstNode node) {
      std::vector<std::string> names;
      for (const auto& values : {values_read(node), values_written(node)}) {
        for (const Ort::ConstValueInfo& value : values) {
          if (!can_pass(value) && !host_.is_constant(value)) names.push_back(value.GetName());
        }
      }
      if (std::ranges::none_of(names, [&](const auto& name) { return blocked.contains(name); })) {
        return;
      }
      blocked.insert(names.begin(), names.end());
      give_up(node, "only tensors of whole bytes pass between a provider and ONNX Runtime");
    };
    std::for_each(part.nodes.begin(), part.nodes.end(), visit);
    std::for_each(part.nodes.rbegin(), part.nodes.rend(), visit);
  }

  // If no node is refused by itself, the whole part is given up.
  void give_up_unsupported(const Part& part) {
    const std::optional<std::string> refusal = refusal_of(host_, graph_, part);
    if (!refusal) return;
    const size_t count = claimed_.size();
    for (const Ort::ConstNode& node : part.nodes) {
      if (const auto reason = refusal_of(host_, graph_, part_of(host_, node)))
        give_up(node, *reason);
    }
    if (claimed_.size() < count) return;
    host_.log(ORT_LOGGING_LEVEL_WARNING,
              "Frit leaves " + std::to_string(part.nodes.size()) + " nodes: " + *refusal);
    for (const Ort::ConstNode& node : part.nodes) claimed_.erase(node.GetId());
  }

  Ort::ConstGraph graph_;
  Host& host_;
  std::vector<Ort::ConstNode> nodes_;
  std::unordered_set<size_t> claimed_;  // by id
  std::unordered_set<std::string> outputs_;
  std::unordered_map<std::string, std::vector<int>> readers_;
};

}  // namespace

std::vector<Part> supported_parts(Ort::ConstGraph graph, Host& host) {
  const Ort::ConstNode holder = graph.GetParentNode();
  if (holder != nullptr) {
    if (!host.allows_parts_of_bodies()) return {};
    if (!lacks_captures(host, holder) && !refusal_of(host, graph, part_of(host, holder))) return {};
  }
  return Claims(graph, host).settle();
}

}  // namespace frit::provider
