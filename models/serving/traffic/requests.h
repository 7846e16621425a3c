#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/sim/time.h"
#include "models/serving/serving.pb.h"

namespace podsim::serving {

// Prefixes are cached in blocks of this many tokens, as Mooncake's logs name them, unless a log has smaller ones.
inline constexpr int kPrefixBlockTokens = 512;

inline constexpr int kMostRequestTokens = 10'000'000;
inline constexpr double kLeastBurstiness = 0.01;
inline constexpr double kMostBurstiness = 1e6;  // Arrivals are then as good as evenly spaced.

// A run of tokens that is the same in all requests which have its key.
struct PrefixBlock {
  std::uint64_t key;
  int begin;
  int end;
};

struct Request {
  Duration arrival{};  // The earliest that it is sent.
  int input_tokens = 0;
  int output_tokens = 0;

  // The start of the prompt that others may share, with an id for each block. The last id stands for all further ones.
  int prefix_tokens = 0;
  std::span<const std::uint64_t> prefix_ids;
  int block_tokens = kPrefixBlockTokens;

  int conversation = 0;            // From 1. All further tokens, with the answer, are shared with its other turns.
  std::optional<Duration> pause;   // Of a later turn, which is sent this long after the request before it has ended.
  bool waits_for_earlier = false;  // It is sent only once all requests before it have ended.
  int copy = 0;                    // Where a log is repeated, each copy has prefixes of its own.

  // How many of its first `tokens` others may share.
  int shareable(int tokens) const { return conversation > 0 || tokens < prefix_tokens ? tokens : prefix_tokens; }

  // The block that holds a shareable token.
  PrefixBlock block_of(int token) const;
};

// Requests in order of arrival, the first of them at time zero. The later turns of a conversation follow its first.
struct Traffic {
  std::vector<Request> requests;
  std::shared_ptr<const std::vector<std::uint64_t>> prefix_ids;  // What the requests point into.
  bool has_logged_times = false;

  int longest_possible = 0;  // The longest request that uniform lengths could give with any seed.
  int image_tokens = 0;      // Of each request.

  int longest_request() const;
  int length_to_allow() const { return std::max(longest_possible, longest_request()); }

  // How many requests open a conversation, or stand alone.
  int first_turns() const;
};

inline bool only_embeds(const ServingWorkload& work) { return work.has_output_tokens() && work.output_tokens() == 0; }

// Throws if `length_spread` does not suit the distribution. The error names a field of the workload.
void check_spread(const ServingWorkload& workload);

// With the workload's lengths and conversations. Only the text after a shared prefix varies. Errors name its fields.
Traffic draw_requests(const ServingWorkload& workload, int count, int image_tokens = 0);

// Has each prompt begin with the prefix of one of the workload's groups, if it has any.
void share_prefixes(const ServingWorkload& workload, Traffic& traffic);

// Logged times are stretched to the workload's mean rate, and keep their bursts. Any others are drawn.
void set_arrivals(const ServingWorkload& workload, Traffic& traffic);

}  // namespace podsim::serving
