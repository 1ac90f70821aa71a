// Field numbers, from onnx.proto.
#pragma once

#include <cstdint>

namespace frit::onnx::fields {

namespace model {
inline constexpr uint32_t kIrVersion = 1, kProducerName = 2, kGraph = 7, kOpsetImport = 8;
inline constexpr uint32_t kDomain = 4, kVersion = 5, kDescription = 6, kMetadata = 14;
inline constexpr uint32_t kProducerVersion = 3, kFunction = 25;
}  // namespace model

namespace function {
inline constexpr uint32_t kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9;
inline constexpr uint32_t kDomain = 10, kDefault = 11, kOverload = 13;
}  // namespace function

namespace opset {
inline constexpr uint32_t kDomain = 1, kVersion = 2;
}

namespace graph {
inline constexpr uint32_t kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12;
inline constexpr uint32_t kDescription = 10, kValueInfo = 13, kAnnotation = 14;
inline constexpr uint32_t kSparseInitializer = 15, kMetadata = 16;
}  // namespace graph

namespace node {
inline constexpr uint32_t kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5;
inline constexpr uint32_t kDescription = 6, kDomain = 7, kOverload = 8, kMetadata = 9;
}  // namespace node

namespace attribute {
inline constexpr uint32_t kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6;
inline constexpr uint32_t kFloats = 7, kInts = 8, kStrings = 9, kTypeProto = 14, kType = 20;
inline constexpr uint32_t kReference = 21, kSparseTensor = 22;
enum Type : uint8_t {
  kIsFloat = 1,
  kIsInt,
  kIsString,
  kIsTensor,
  kIsGraph,
  kIsFloats,
  kIsInts,
  kIsStrings,
  kIsSparseTensor = 11,
  kIsTypeProto = 13,
};
}  // namespace attribute

namespace tensor {
inline constexpr uint32_t kDims = 1, kDataType = 2, kFloatData = 4, kInt32Data = 5, kInt64Data = 7;
inline constexpr uint32_t kStringData = 6, kName = 8, kRawData = 9, kDoubleData = 10,
                          kUInt64Data = 11;
inline constexpr uint32_t kDescription = 12, kExternalData = 13, kDataLocation = 14, kMetadata = 16;
}  // namespace tensor

namespace sparse {
inline constexpr uint32_t kValues = 1, kIndices = 2, kDims = 3;
}

namespace value_info {
inline constexpr uint32_t kName = 1, kType = 2, kTensorType = 1, kElementType = 1, kShape = 2;
inline constexpr uint32_t kDimension = 1, kDimensionValue = 1, kDimensionName = 2;
inline constexpr uint32_t kSequenceType = 4, kMapType = 5, kOpaqueType = 7, kSparseType = 8;
inline constexpr uint32_t kOptionalType = 9, kMapKeyType = 1, kMapValueType = 2, kDenotation = 6;
inline constexpr uint32_t kDescription = 3, kMetadata = 4;
}  // namespace value_info

namespace entry {
inline constexpr uint32_t kKey = 1, kValue = 2;
}

}  // namespace frit::onnx::fields
