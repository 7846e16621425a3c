#include "analysis/text/json.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <random>

#include "analysis/summary/summary.pb.h"

namespace podsim {
namespace {

TEST(JsonOutput, WholeNumbersAreIntegersAndOthersThanFiniteAreNull) {
  const double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(json_for_script(json_numbers({3, -2e15, 0.126, 1e30, infinity, -infinity, std::nan("")}, 2)),
            "[3,-2000000000000000,0.13,1e+30,null,null,null]");
}

TEST(JsonOutput, NumbersReadBackExactly) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const double value = std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 200) - 150);
    EXPECT_EQ(std::stod(json_text(json_number(value))), value);
  }
}

TEST(JsonOutput, AMessageKeepsItsOrderItsEmptyListsAndAllDigitsOfItsIntegers) {
  Summary summary;
  summary.set_hbm_capacity_bytes(9'007'199'254'740'993);  // 2^53 + 1, which no double holds.
  summary.set_time_s(2);
  const std::string text = to_json(summary);
  EXPECT_THAT(text, testing::ContainsRegex("\"time_s\": 2,.*\"hbm_capacity_bytes\": 9007199254740993"));
  EXPECT_THAT(text, testing::HasSubstr("\"warnings\": []"));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("mfu")));
}

TEST(JsonOutput, TextThatIsNotUtf8BecomesSo) {
  Summary summary;
  summary.add_warnings("caf\xe9");
  EXPECT_THAT(to_json(summary), testing::HasSubstr("caf\u00e9"));
  EXPECT_EQ(json_for_script("a\xff"), "\"a\ufffd\"");
}

TEST(JsonOutput, NoTextCanEndAScriptElement) {
  EXPECT_EQ(json_for_script({{"<!--", "\\</script>"}}), R"({"\u003c!--":"\\\u003c/script>"})");
}

}  // namespace
}  // namespace podsim
