#pragma once

#include <optional>
#include <vector>

#include "models/serving/policies/kv_pool.h"
#include "models/serving/traffic/requests.h"

namespace podsim::serving {

class Rank;

struct RequestRecord {
  Duration arrival{};
  Duration first_token{};
  Duration last_token{};
  Duration longest_gap{};
  int reused_tokens = 0;  // Prompt tokens found in the prefix cache at its first admission.
  int replica = 0;        // The one that first admitted it.
};

// A request, from its arrival to its last token.
struct Sequence {
  int id;
  Request request;
  RequestRecord times;
  int generated = 0;
  int computed = 0;  // Tokens whose keys and values are in the cache, or in a step that is under way.
  int steps_under_way = 0;
  bool has_begun = false;

  std::optional<Duration> ready;  // While a replica's intake holds it: when the scheduler can first see it.
  Rank* rank = nullptr;
  KvPool::Lease lease;

  // The rank that prefilled it, for as long as its cache is still there.
  Rank* source = nullptr;
  KvPool::Lease source_lease;

  // After a preemption, all of these are a prompt again.
  int known_tokens() const { return request.input_tokens + generated; }
  int final_tokens() const { return request.input_tokens + request.output_tokens; }
};

// One sequence's part of a step. Its queries are the last of its keys.
struct Piece {
  Sequence* sequence;
  int queries;
  int keys;
};

// What one rank of attention's data parallelism does in a step.
struct RankBatch {
  std::vector<Piece> decodes;
  std::vector<Piece> prompts;
  int decode_tokens = 0;
  int prompt_tokens = 0;
  int images = 0;
  std::int64_t loaded_bytes = 0;  // Of prefixes that each device first loads from its host.

  int tokens() const { return decode_tokens + prompt_tokens; }
  int requests() const { return static_cast<int>(decodes.size() + prompts.size()); }
  void clear() {
    decodes.clear();
    prompts.clear();
    decode_tokens = prompt_tokens = images = 0;
    loaded_bytes = 0;
  }
};

}  // namespace podsim::serving
