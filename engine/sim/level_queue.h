#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace podsim {

// Small ids in the order of their levels, to 0.4%, and otherwise first come first served. Each step takes constant
// time: there is a bucket for each 256th of the 16 octaves below 2, and a bit set of the buckets in use.
class LevelQueue {
 public:
  void add_id() { next_.push_back(0); }
  bool empty() const { return words_in_use_ == 0; }

  // The id must not be in the queue.
  void push(int id, double level) {
    // Positive doubles order as their bits do.
    const auto step = [](double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value) >> (52 - 8)); };
    const unsigned bucket = std::clamp(step(level) - step(2.0) + kBuckets, 0, kBuckets - 1);
    const std::uint64_t bit = std::uint64_t{1} << bucket % kWord;
    const int last = (in_use_[bucket / kWord] & bit) != 0 ? last_[bucket] : id;
    next_[id] = next_[last];
    next_[last] = id;
    last_[bucket] = id;
    in_use_[bucket / kWord] |= bit;
    words_in_use_ |= std::uint64_t{1} << bucket / kWord;
  }

  int pop() {
    const int word = std::countr_zero(words_in_use_);
    const int bit = std::countr_zero(in_use_[word]);
    const int last = last_[word * kWord + bit];
    const int first = next_[last];
    next_[last] = next_[first];
    in_use_[word] ^= static_cast<std::uint64_t>(first == last) << bit;
    words_in_use_ ^= static_cast<std::uint64_t>(in_use_[word] == 0) << word;
    return first;
  }

 private:
  static constexpr int kWord = 64;
  static constexpr int kBuckets = kWord * kWord;

  std::vector<int> next_;  // Each bucket is a circular list.
  std::array<int, kBuckets> last_{};
  std::array<std::uint64_t, kWord> in_use_{};
  std::uint64_t words_in_use_ = 0;
};

}  // namespace podsim
