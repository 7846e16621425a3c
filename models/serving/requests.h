#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/sim/time.h"

namespace podsim::serving {

// Prefixes are shared in blocks of this many tokens, as Mooncake's logs name them.
inline constexpr int kPrefixBlockTokens = 512;

struct Request {
  Duration arrival{};
  int input_tokens = 0;
  int output_tokens = 0;

  // The start of the prompt that others may share, with an id for each block. The last id stands for all further ones.
  int prefix_tokens = 0;
  std::span<const std::uint64_t> prefix_ids;
};

// Requests in order of arrival, the first of them at time zero.
struct Traffic {
  std::vector<Request> requests;
  std::shared_ptr<const std::vector<std::uint64_t>> prefix_ids;  // What the requests point into.
  bool has_logged_times = false;
};

// Lengths are uniform within `spread` of their means.
Traffic draw_requests(int count, int input_tokens, int output_tokens, double spread, std::int64_t seed);

// Has each prompt begin with the prefix of one of the groups.
void share_prefixes(Traffic& traffic, int tokens, int groups, std::int64_t seed);

// Logged times are stretched to this mean rate, and keep their bursts. Any others become a Poisson stream.
void set_rate(Traffic& traffic, double requests_per_s, std::int64_t seed);

}  // namespace podsim::serving
