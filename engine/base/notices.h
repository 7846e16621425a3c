#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace podsim {

// The codes that are used in more than one file. The others are written where their notices are made.
inline constexpr std::string_view kDoesNotFit = "does_not_fit";
inline constexpr std::string_view kNoEffect = "no_effect";
inline constexpr std::string_view kSpansLeftOut = "spans_left_out";
inline constexpr std::string_view kUnmeasuredServer = "unmeasured_server";
inline constexpr std::string_view kFineTuning = "fine_tuning";
inline constexpr std::string_view kKeysNotWritten = "keys_not_written";
inline constexpr std::string_view kAssumption = "assumption";  // One that a program or a model states itself.

// The warnings and notes of a run, without repeats. Code tells notices apart by their codes, never by their text.
class Notices {
 public:
  enum class Level : std::uint8_t { kNote, kWarning };  // Only a warning affects the result that was asked for.

  struct Notice {
    std::string code;
    Level level;
    std::string text;

    bool operator==(const Notice&) const = default;
  };

  void warn(std::string_view code, std::string text) { add({std::string(code), Level::kWarning, std::move(text)}); }
  void note(std::string_view code, std::string text) { add({std::string(code), Level::kNote, std::move(text)}); }
  void no_effect(bool is_given, std::string_view field, std::string_view where);
  void add(Notice notice);
  void add(const Notices& others);

  const Notice* find(std::string_view code) const;
  const std::vector<Notice>& all() const { return notices_; }

 private:
  std::vector<Notice> notices_;
};

inline const char* name_of(Notices::Level level) { return level == Notices::Level::kNote ? "note" : "warning"; }

}  // namespace podsim
