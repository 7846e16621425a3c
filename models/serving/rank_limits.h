#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace podsim::serving {

// The bytes of one sequence's cache on one device.
class CacheSize {
 public:
  static constexpr int kNoWindow = std::numeric_limits<int>::max();

  // Layers that keep the last `window` tokens.
  void add_layers(double bytes_per_token, int window) { layers_.push_back({bytes_per_token, window}); }

  std::int64_t of(int tokens) const {
    double bytes = 0;
    for (const Layers& layers : layers_)
      bytes += layers.bytes_per_token * (tokens < layers.window ? tokens : layers.window);
    return static_cast<std::int64_t>(bytes);
  }

 private:
  struct Layers {
    double bytes_per_token;
    int window;
  };
  std::vector<Layers> layers_;
};

// What bounds the steps and the cache of one rank of attention's data parallelism.
struct Limits {
  static constexpr int kNone = std::numeric_limits<int>::max();

  int batch = 1;               // Requests in a step.
  int step_tokens = kNone;     // Prompts are cut to fit.
  int prefill_tokens = kNone;  // No further prompt joins a step that it would take past this.
  int stages = 1;              // Each has a step of its own.
  int decode_width = 1;        // The tokens of a request in a decode step: its last one, and any drafts.
  int images = 0;              // Per request. They end its prompt, and none is split over two steps.
  int image_tokens = 0;        // Per image.
  bool cuts_prompts = true;    // An encoder must see a prompt at once.

  CacheSize cache_size;
  std::int64_t cache_bytes = 0;
  int page_tokens = 1;
  double reserved_output = 0;         // The share of a request's output that is reserved on admission.
  std::optional<int> slot_tokens;     // Where every request has a slot of the same size.
  std::int64_t host_cache_bytes = 0;  // Each device's share of its host's cache.

  int in_whole_pages(int tokens) const { return (tokens + page_tokens - 1) / page_tokens * page_tokens; }
};

}  // namespace podsim::serving
