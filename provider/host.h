// What the provider knows of the session and of the release of ONNX Runtime that it runs in.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <array>
#include <string>
#include <unordered_map>

namespace frit::provider {

class Host {
 public:
  /// `version` is such as "1.24.2".
  Host(const OrtSessionOptions& session, const OrtLogger& logger, const char* version);

  /// Whether the value is an initializer that neither a call nor the session's options replace.
  bool is_constant(const Ort::ConstValueInfo& value);
  /// Before 1.27, a fused node lacks the inputs that only bodies read.
  bool passes_captures() const { return release_ >= Release{1, 27, 0}; }
  /// Before 1.24.4, the fused nodes of two graphs get the same names.
  bool allows_parts_of_bodies() const { return release_ >= Release{1, 24, 4}; }
  void log(OrtLoggingLevel level, const std::string& message) const;

 private:
  using Release = std::array<int, 3>;

  Ort::SessionOptions options_;
  Ort::Logger logger_;
  Release release_{};
  Ort::Value placeholder_;
  std::unordered_map<std::string, bool> is_replaced_;
};

}  // namespace frit::provider
