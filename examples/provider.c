// Runs a model on Frit with nothing but ONNX Runtime's C interface. The model has one input and one
// output, both float vectors.
//
//   cc provider.c -lonnxruntime -o provider
//   ./provider /usr/local/lib/libfrit_provider.so model.onnx 1 2 3
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char* const kProvider = "FritExecutionProvider";
static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static void add_frit(OrtEnv* env, OrtSessionOptions* options, const char* library) {
  check(ort->RegisterExecutionProviderLibrary(env, kProvider, library));
  const OrtEpDevice* const* devices;
  size_t count;
  check(ort->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), kProvider) != 0) continue;
    const char* key = "max_variants";
    const char* value = "4";
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, &key, &value,
                                                        1));
  }
}

static void run(OrtSession* session, char** numbers, int64_t count) {
  OrtAllocator* allocator;
  char *input_name, *output_name;
  OrtValue *input, *output = NULL;
  float* elements;
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->SessionGetInputName(session, 0, allocator, &input_name));
  check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
  check(ort->CreateTensorAsOrtValue(allocator, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
                                    &input));
  check(ort->GetTensorMutableData(input, (void**)&elements));
  for (int64_t i = 0; i < count; ++i) elements[i] = strtof(numbers[i], NULL);

  check(ort->Run(session, NULL, (const char* const*)&input_name, (const OrtValue* const*)&input, 1,
                 (const char* const*)&output_name, 1, &output));

  size_t bytes;
  check(ort->GetTensorSizeInBytes(output, &bytes));
  check(ort->GetTensorMutableData(output, (void**)&elements));
  for (size_t i = 0; i < bytes / sizeof(float); ++i) printf("%g\n", elements[i]);
  ort->ReleaseValue(input);
  ort->ReleaseValue(output);
  check(ort->AllocatorFree(allocator, input_name));
  check(ort->AllocatorFree(allocator, output_name));
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: %s LIBRARY MODEL NUMBER...\n", argv[0]);
    return 2;
  }
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env;
  OrtSessionOptions* options;
  OrtSession* session;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  add_frit(env, options, argv[1]);
  // The profile shows which provider ran each node.
  check(ort->EnableProfiling(options, "profile"));
  check(ort->CreateSession(env, argv[2], options, &session));
  run(session, argv + 3, argc - 3);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
