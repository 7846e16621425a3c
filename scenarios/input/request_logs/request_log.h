#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/serving/traffic/requests.h"

namespace podsim {

inline constexpr int kMostRequests = 10'000'000;

// The requests of a log that did not fail, in the order of the file.
struct RequestLog {
  struct Entry {
    double seconds = 0;  // Since the earliest of them.
    int input_tokens = 0;
    int output_tokens = 0;
    std::size_t first_prefix_id = 0;
    std::size_t prefix_ids = 0;
    std::optional<double> pause;  // Of a conversation's later turn, in seconds.
  };

  std::vector<Entry> entries;
  std::vector<std::uint64_t> prefix_ids;  // One for each block of a prompt.
  int block_tokens = serving::kPrefixBlockTokens;
  bool has_times = false;

  ServingWorkload load;  // The rate and the clients that a benchmark was run with.

  std::vector<std::string> assumptions;
};

// Reads a table (podsim's own, Azure's, BurstGPT's or Vidur's), JSON objects of requests or of conversations, or a
// benchmark's results. With `wanted`, it stops at that many requests. Without answers, every output is 0. Errors
// have their place in `file`.
RequestLog read_request_log(std::string_view text, const std::string& file, std::optional<int> wanted,
                            bool has_answers = true);

}  // namespace podsim
