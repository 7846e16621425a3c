#include "scenarios/input/document.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "scenarios/input/files.h"
#include "tests/support/scenario_runs.h"

namespace podsim {
namespace {

using Kind = Document::Kind;
using testing::HasSubstr;

// Lengths stand before texts, so that no two documents are described alike.
std::string describe(const Document& document, bool with_places) {
  std::string text = std::to_string(static_cast<int>(document.kind));
  for (const std::string& part : {document.key, document.text}) text += " " + std::to_string(part.size()) + ":" + part;
  for (const Document::Place& place : {document.key_place, document.place}) {
    if (with_places) text += " @" + std::to_string(place.line) + ":" + std::to_string(place.column);
  }
  text += "(";
  for (const Document& item : document.items) text += describe(item, with_places);
  return text + ")";
}

std::string hostile_text(std::mt19937& random) {
  static const std::vector<std::string> pieces = {
      "a",  "1",  " ",  "-",  "---", "...", ":", "#",    ",",    "?",      "[",      "]",      "{",         "}",
      "&",  "*",  "!",  "|",  ">",   "%",   "@", "`",    "~",    "null",   "=",      "\u00e9", "\u0085",    "\u00a0",
      "\"", "\\", "\n", "\r", "\t",  "'",   ".", "\x1b", "\x7f", "\u2028", "\ufeff", {'\0'},   "\U0001f917"};
  std::string text;
  for (auto count = random() % 4; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

Document hostile_document(std::mt19937& random, int depth) {
  Document document{.kind = depth == 0 ? Kind::kScalar : static_cast<Kind>(random() % 4)};
  if (document.kind == Kind::kScalar) document.text = hostile_text(random);
  if (document.kind != Kind::kList && document.kind != Kind::kMap) return document;
  for (auto count = random() % 4; count > 0; --count) {
    document.items.push_back(hostile_document(random, depth - 1));
    if (document.kind == Kind::kMap) document.items.back().key = hostile_text(random);
  }
  return document;
}

TEST(YamlOutput, HostileDocumentsReadBackAsTheyWere) {
  for (int seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    const Document document = hostile_document(random, 5);
    ASSERT_EQ(document.to_yaml().find('\n'), std::string::npos) << "seed " << seed << ": " << document.to_yaml();
    for (const std::string& text : {document.to_yaml(), document.to_block_yaml()}) {
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + text);
      Document read;
      ASSERT_NO_THROW(read = parse_document(decode_text(text, "a.yaml"), "a.yaml"));
      ASSERT_EQ(describe(read, false), describe(document, false));
    }
  }
}

TEST(YamlOutput, TheTopLevelsAreBlocksAndShortValuesBelowThemAreOneLine) {
  const std::string text = "a:\n  b:\n    c: {d: 1, e: []}\n    f: [{g: x y}]\nmesh: \"x=2,y=4\"\n";
  EXPECT_EQ(parse_document(text, "a.yaml").to_block_yaml(), text);
}

TEST(JsonInput, EscapesAreDecodedAndNumbersKeepTheirText) {
  const Document list = parse_document(R"(["\ud83e\udd17\/", 1.50, -0, 1E+3, 123456789012345678901234,true])", "a");
  EXPECT_EQ(list.to_yaml(), "[\U0001f917/, 1.50, -0, 1E+3, 123456789012345678901234, true]");
}

TEST(JsonInput, GivesTheValuesAndPlacesThatYamlDoes) {
  const std::string json =
      "\n{\"a\": [1,2.5 , [], {\"b\":7}],\r\n  \"\u00e9, \\\"]\" : null,\n\n \"c\":\n   [[3],false, \"null\",null]}\n";
  EXPECT_EQ(describe(parse_document(json, "a"), true), describe(parse_document(json + "# No JSON.", "a"), true));
}

TEST(JsonInput, WhatIsNearlyJsonIsReadAsYaml) {
  EXPECT_EQ(parse_document(R"({"a": NaN, "b": 1e999, "c": [1,],})", "a").to_yaml(), "{a: NaN, b: 1e999, c: [1]}");
}

TEST(JsonInput, AKeyThatIsGivenTwiceIsPlaced) {
  EXPECT_THAT(test::refusal("{\"mesh\": \"\\ud83e\\udd17\",\n \"mesh\": \"b\"}"),
              testing::AllOf(HasSubstr(":2:2:"), HasSubstr("twice")));
}

TEST(JsonInput, NestingIsLimited) {
  const auto nested = [](std::size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); };
  EXPECT_NO_THROW(parse_document(nested(100), "a"));
  EXPECT_THAT(test::refusal(nested(100'000)), testing::AllOf(HasSubstr(":1:101:"), HasSubstr("limit of 100 levels")));
}

}  // namespace
}  // namespace podsim
