#include "scenarios/input/files.h"

#include <gtest/gtest.h>

#include <string>
#include "engine/base/errors.h"

namespace podsim {
namespace {

using namespace std::string_literals;

TEST(DecodeText, ReadsEachEncodingToTheSameText) {
  for (const std::string& bytes :
       {"a\xc3\xa9"s, "\xef\xbb\xbf\x61\xc3\xa9"s, "a\xe9"s, "\xff\xfe\x61\0\xe9\0"s, "\xfe\xff\0a\0\xe9"s})
    EXPECT_EQ(decode_text(bytes, "f"), "a\u00e9") << testing::PrintToString(bytes);
}

TEST(DecodeText, JoinsSurrogatePairsAndSurvivesHalfOfOne) {
  EXPECT_EQ(decode_text("\xff\xfe\x3e\xd8\x17\xdd", "f"), "\U0001f917");
  EXPECT_EQ(decode_text("\xff\xfe\x61\0\x3e\xd8"s, "f"), "a");
  EXPECT_EQ(decode_text("\xff\xfe\x17\xdd\x61\0"s, "f"), "\ufffda");
}

TEST(DecodeText, DoesNotGuessAtUtf16) { EXPECT_THROW(decode_text("a\0b\0"s, "f"), InputError); }

TEST(DecodeText, ANoBreakSpaceIsASpace) { EXPECT_EQ(decode_text("1\u00a0ms\u202f", "f"), "1 ms "); }

TEST(DecodeText, ACarriageReturnAloneEndsALine) { EXPECT_EQ(decode_text("a\rb\r\nc\r", "f"), "a\nb\r\nc\n"); }

}  // namespace
}  // namespace podsim
