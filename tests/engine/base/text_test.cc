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

TEST(Text, ANameThatTheTypedOneBeginsWinsATie) {
  EXPECT_EQ(suggest("v6", {"v1", "v6e", "v6p", "v7"}), "did you mean \"v6e\"?");
  EXPECT_EQ(suggest("tensr", {"tensor", "tensrxy"}), "did you mean \"tensor\"?");
  EXPECT_EQ(suggest("v6", {"v6xy"}), "choose from: v6xy");
}

TEST(Text, OnlyAsciiLettersChangeCase) { EXPECT_EQ(lower_case("V5P \u00c9"), "v5p \u00c9"); }

}  // namespace
}  // namespace podsim
