#include "tensor/scalar.h"

#include <gtest/gtest.h>

#include <cmath>

namespace frit {
namespace {

uint16_t stored_bits(DType dtype, double value) {
  uint16_t bits = 0;
  Scalar::from_real(dtype, value).store(&bits, 0);
  return bits;
}

TEST(Scalar, SixteenBitFloatsRoundToNearestEven) {
  EXPECT_EQ(stored_bits(DType::kFloat16, 1), 0x3c00);
  EXPECT_EQ(stored_bits(DType::kFloat16, 1 + 0x1p-11), 0x3c00);
  EXPECT_EQ(stored_bits(DType::kFloat16, 1 + 0x3p-11), 0x3c02);
  EXPECT_EQ(stored_bits(DType::kFloat16, 65519), 0x7bff);
  EXPECT_EQ(stored_bits(DType::kFloat16, -65520), 0xfc00);
  EXPECT_EQ(stored_bits(DType::kFloat16, 0x1p-24), 0x0001);
  EXPECT_EQ(stored_bits(DType::kFloat16, 0x1p-25), 0x0000);
  EXPECT_EQ(stored_bits(DType::kBFloat16, 1 + 0x1p-8), 0x3f80);
  EXPECT_EQ(stored_bits(DType::kBFloat16, 1 + 0x3p-8), 0x3f82);
}

TEST(Scalar, EverySixteenBitNumberSurvivesLoadAndStore) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    for (int i = 0; i <= UINT16_MAX; ++i) {
      const auto bits = static_cast<uint16_t>(i);
      const double value = Scalar::load(dtype, &bits, 0).real();
      if (std::isnan(value)) continue;
      ASSERT_EQ(stored_bits(dtype, value), bits);
    }
  }
}

TEST(Scalar, IntegersWrapAndFloatsSaturate) {
  EXPECT_EQ(Scalar::from_integer(DType::kInt8, 200).integer(), -56);
  EXPECT_EQ(Scalar::from_integer(DType::kUInt16, -1).integer(), 65535);
  EXPECT_EQ(Scalar::from_integer(DType::kBool, int64_t{1} << 32).integer(), 1);
  EXPECT_EQ(Scalar::from_real(DType::kInt32, -2.9).integer(), -2);
  EXPECT_EQ(Scalar::from_real(DType::kInt64, 1e30).integer(), INT64_MAX);
  EXPECT_EQ(Scalar::from_real(DType::kUInt8, -5).integer(), 0);
  EXPECT_EQ(Scalar::from_real(DType::kInt32, NAN).integer(), 0);
}

TEST(Scalar, LargeIntegerRoundsToFloatOnce) {
  const int64_t just_past_a_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Scalar::from_integer(DType::kFloat32, just_past_a_tie).real(), 0x1p60 + 0x1p37);
}

}  // namespace
}  // namespace frit
