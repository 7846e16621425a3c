#include "engine/base/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace podsim {
namespace {

using testing::ElementsAre;

TEST(Text, SplittingKeepsEmptyParts) {
  EXPECT_THAT(split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(split("", ','), ElementsAre(""));
  EXPECT_THAT(split(std::string_view(), ','), ElementsAre(""));
  EXPECT_EQ(join({"", "a", "{}"}, "-"), "-a-{}");
  EXPECT_EQ(join({}), "");
}

TEST(Text, AReplacementIsNotSearchedAgain) { EXPECT_EQ(replace_all("a\"b\"", "\"", "\"\""), "a\"\"b\"\""); }

TEST(Text, OnlyAsciiLettersChangeCase) { EXPECT_EQ(lower_case("V5P \u00c9"), "v5p \u00c9"); }

}  // namespace
}  // namespace podsim
