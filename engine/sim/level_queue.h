#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace podsim {

// Small ids in the order of their levels, to 0.4%, and otherwise first come first served. Each step takes constant
// time: there is a bucket for each 256th of an octave from 2^-24 to 2^40, and a tree of bit sets of those in use.
class LevelQueue {
 public:
  void add_id() { next_.push_back(0); }
  bool empty() const { return root_ == 0; }

  // The id must not be in the queue.
  void push(int id, double level) {
    // Positive doubles order as their bits do.
    const auto step = [](double value) { return static_cast<int>(std::bit_cast<std::int64_t>(value) >> (52 - 8)); };
    const unsigned bucket = std::clamp(step(level) - step(0x1p-24), 0, kBuckets - 1);
    const unsigned leaf = bucket / kWord;
    const int last = (leaves_[leaf] & bit(bucket)) != 0 ? last_[bucket] : id;
    next_[id] = next_[last];
    next_[last] = id;
    last_[bucket] = id;
    leaves_[leaf] |= bit(bucket);
    branches_[leaf / kWord] |= bit(leaf);
    root_ |= bit(leaf / kWord);
  }

  int pop() {
    const unsigned branch = std::countr_zero(root_);
    const unsigned leaf = branch * kWord + std::countr_zero(branches_[branch]);
    const unsigned bucket = leaf * kWord + std::countr_zero(leaves_[leaf]);
    const int last = last_[bucket];
    const int first = next_[last];
    next_[last] = next_[first];
    leaves_[leaf] ^= first == last ? bit(bucket) : 0;
    branches_[branch] ^= leaves_[leaf] == 0 ? bit(leaf) : 0;
    root_ ^= branches_[branch] == 0 ? bit(branch) : 0;
    return first;
  }

 private:
  static constexpr int kWord = 64;
  static constexpr int kBuckets = 64 * 256;

  static std::uint64_t bit(unsigned index) { return std::uint64_t{1} << index % kWord; }

  std::vector<int> next_;  // Each bucket is a circular list.
  std::vector<int> last_ = std::vector<int>(kBuckets);
  std::array<std::uint64_t, kBuckets / kWord> leaves_{};
  std::array<std::uint64_t, kBuckets / kWord / kWord> branches_{};
  std::uint64_t root_ = 0;
};

}  // namespace podsim
