#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "engine/sim/time.h"

namespace podsim::serving {

// A histogram of the gaps between tokens, whose buckets are at most 0.2% wide. A bucket stands for its mean.
class GapHistogram {
 public:
  void add(Duration gap, std::int64_t times) {
    if (times == 0) return;
    const auto picoseconds = static_cast<std::uint64_t>(gap.count());
    const int shift = std::max(0, static_cast<int>(std::bit_width(picoseconds)) - kBits - 1);
    Bucket& bucket = buckets_[(static_cast<std::size_t>(shift) << kBits) + (picoseconds >> shift)];
    bucket.count += times;
    bucket.seconds += static_cast<double>(times) * to_seconds(gap);
    count_ += times;
  }

  // The nearest-rank percentile, for a share between 0 and 1.
  double percentile_s(double share) const {
    auto left = static_cast<std::int64_t>(std::ceil(share * static_cast<double>(count_)));
    for (const Bucket& bucket : buckets_) {
      left -= bucket.count;
      if (left <= 0 && bucket.count > 0) return bucket.seconds / static_cast<double>(bucket.count);
    }
    return 0;
  }

  double mean_s() const {
    double seconds = 0;
    for (const Bucket& bucket : buckets_) seconds += bucket.seconds;
    return count_ > 0 ? seconds / static_cast<double>(count_) : 0;
  }

 private:
  static constexpr int kBits = 9;

  struct Bucket {
    std::int64_t count = 0;
    double seconds = 0;
  };

  std::vector<Bucket> buckets_ = std::vector<Bucket>(std::size_t{64} << kBits);
  std::int64_t count_ = 0;
};

}  // namespace podsim::serving
