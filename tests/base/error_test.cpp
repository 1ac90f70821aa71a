#include "frit/error.h"

#include <gtest/gtest.h>

namespace frit {
namespace {

TEST(Printable, LeavesTextOfAnyScriptAlone) {
  const std::string text = "a/b \\ \xc3\xa9 \xe6\xa8\xa1 \xf0\x9f\x99\x82";
  EXPECT_EQ(printable(text), text);
}

TEST(Printable, EscapesWhatIsNotUtf8) {
  EXPECT_EQ(printable("\x9b"), R"(\x9b)");
  EXPECT_EQ(printable("\xe6\xa8"), R"(\xe6\xa8)");                  // cut short
  EXPECT_EQ(printable("\xe0\x80\x9b"), R"(\xe0\x80\x9b)");          // an overlong escape
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");          // a surrogate
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");  // past the last character
}

TEST(Error, KeepsOnlyTheLineBreaksOfAList) {
  EXPECT_STREQ(ModelError("it lacks:\n  a\nb\x1b").what(), "it lacks:\n  a\\x0ab\\x1b");
}

}  // namespace
}  // namespace frit
