#include "scenarios/input/files.h"

#include <gtest/gtest.h>

#include <string>

namespace podsim {
namespace {

using namespace std::string_literals;

TEST(DecodeText, ReadsEachEncodingToTheSameText) {
  for (const std::string& bytes : {"a\xc3\xa9"s, "\xef\xbb\xbf\x61\xc3\xa9"s, "a\xe9"s, "\xff\xfe\x61\0\xe9\0"s,
                                   "\xfe\xff\0a\0\xe9"s, "a\0\xe9\0"s, "\0a\0\xe9"s})
    EXPECT_EQ(decode_text(bytes), "a\u00e9") << testing::PrintToString(bytes);
}

TEST(DecodeText, JoinsSurrogatePairsAndSurvivesHalfOfOne) {
  EXPECT_EQ(decode_text("\xff\xfe\x3e\xd8\x17\xdd"), "\U0001f917");
  EXPECT_EQ(decode_text("\xff\xfe\x61\0\x3e\xd8"s), "a");
  EXPECT_EQ(decode_text("\xff\xfe\x17\xdd\x61\0"s), "\ufffda");
}

TEST(DecodeText, ACarriageReturnAloneEndsALine) { EXPECT_EQ(decode_text("a\rb\r\nc\r"), "a\nb\r\nc\n"); }

}  // namespace
}  // namespace podsim
