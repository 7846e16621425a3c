#pragma once

#include <cstdint>

#include "engine/base/random.h"

namespace podsim::serving {

// Each of a step's k drafts is accepted with the chance a, until one is not. The model adds a token of its own, so a
// step yields 1 + a + ... + a^k tokens on average.
class Speculation {
 public:
  Speculation(int drafts, double acceptance, std::int64_t seed)
      : drafts_(drafts), acceptance_(acceptance), draws_(seed, kStream) {}

  int draw_tokens() {
    int accepted = 0;
    while (accepted < drafts_ && draws_.uniform() < acceptance_) ++accepted;
    return accepted + 1;
  }

 private:
  static constexpr int kStream = 3;  // Those before it make the requests.

  int drafts_;
  double acceptance_;
  Random draws_;
};

}  // namespace podsim::serving
