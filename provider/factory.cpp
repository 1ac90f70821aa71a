// The plugin's entry points, and the factory that makes a provider for each session.
#include <onnxruntime_cxx_api.h>

#include <memory>
#include <span>
#include <string>

#include "execution_provider.h"
#include "frit/version.h"
#include "status.h"

namespace frit::provider {
namespace {

struct Factory : OrtEpFactory {
  const char* version = nullptr;  // of ONNX Runtime
};

// Tensors come and go in the host's memory, even if the option `device` names a GPU.
OrtStatus* choose_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                          size_t count, OrtEpDevice** chosen, size_t /*room*/,
                          size_t* chosen_count) noexcept {
  return status_of([&] {
    *chosen_count = 0;
    for (const OrtHardwareDevice* each : std::span(devices, count)) {
      Ort::ConstHardwareDevice device(each);
      if (device.Type() != OrtHardwareDeviceType_CPU) continue;
      chosen[(*chosen_count)++] = Ort::EpDevice(*factory, device).release();
      return;
    }
  });
}

OrtStatus* make_provider(OrtEpFactory* factory, const OrtHardwareDevice* const* /*devices*/,
                         const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/,
                         const OrtSessionOptions* session, const OrtLogger* logger,
                         OrtEp** made) noexcept {
  return status_of([&] {
    const char* const version = static_cast<Factory*>(factory)->version;
    *made = std::make_unique<ExecutionProvider>(*session, *logger, version).release();
  });
}

Factory make_factory(const char* version) {
  Factory factory{{.ort_version_supported = ORT_API_VERSION}, version};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Frit"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return FRIT_VERSION; };
  factory.GetSupportedDevices = choose_devices;
  factory.CreateEp = make_provider;
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* made) noexcept {
    delete static_cast<ExecutionProvider*>(made);
  };
  // The provider has no memory of its own to allocate or to copy, and no streams.
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** made) noexcept {
    *made = nullptr;
    return OrtStatusPtr{};
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace frit::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks these names up
extern "C" [[gnu::visibility("default")]] OrtStatus* CreateEpFactories(
    const char* /*registered_name*/, const OrtApiBase* base, const OrtLogger* /*logger*/,
    OrtEpFactory** factories, size_t /*room*/, size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    const std::string message = "Frit's provider needs ONNX Runtime 1." +
                                std::to_string(ORT_API_VERSION) + " or later, and this is " +
                                base->GetVersionString();
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  // The library has one table of ONNX Runtime's functions, and a process may have several copies of
  // ONNX Runtime.
  static const OrtApi* const kServed = api;
  if (api != kServed) {
    return api->CreateStatus(
        ORT_FAIL, "Frit's provider serves another copy of ONNX Runtime in this process already");
  }
  Ort::InitApi(api);
  static auto factory = frit::provider::make_factory(base->GetVersionString());
  factories[0] = &factory;
  *count = 1;
  return nullptr;
}

extern "C" [[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) {
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
