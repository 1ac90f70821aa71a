#include "host.h"

#include <sstream>

namespace frit::provider {
namespace {

Ort::Value empty_tensor() {
  static float element = 0;
  const int64_t length = 0;
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(memory, &element, 0, &length, 1);
}

}  // namespace

Host::Host(const OrtSessionOptions& session, const OrtLogger& logger, const char* version)
    : options_(Ort::ConstSessionOptions(&session).Clone()),
      logger_(&logger),
      placeholder_(empty_tensor()) {
  std::istringstream text(version);
  for (int& number : release_) (text >> number).ignore();
}

// A graph shows the file's value for an initializer that AddInitializer has replaced, and no call
// lists such initializers. But the options refuse a second value for a name.
bool Host::is_constant(const Ort::ConstValueInfo& value) {
  if (!value.IsConstantInitializer()) return false;
  const auto [entry, is_new] = is_replaced_.try_emplace(value.GetName());
  if (is_new) {
    const Ort::Status added(
        Ort::GetApi().AddInitializer(options_, entry->first.c_str(), placeholder_));
    entry->second = !added.IsOK();
  }
  return !entry->second;
}

void Host::log(OrtLoggingLevel level, const std::string& message) const {
  ORT_CXX_LOG(logger_, level, message.c_str());
}

}  // namespace frit::provider
