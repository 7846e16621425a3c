#include "models/serving/replica.h"

#include <algorithm>
#include <map>

namespace podsim {
namespace {

// Decode steps with the same batch are taken together, at their middle length.
constexpr std::int64_t kLongestStride = 256;

class Replica {
 public:
  Replica(const std::vector<Request*>& requests, const ReplicaLimits& limits, StepCosts& costs, ReplicaTotals& totals)
      : requests_(requests),
        limits_(limits),
        costs_(costs),
        totals_(totals),
        sent_(limits.clients > 0 ? std::min<std::size_t>(limits.clients, requests.size()) : requests.size()) {}

  void run() {
    while (next_ < requests_.size() || !running_.empty()) {
      if (running_.empty()) now_ = std::max(now_, requests_[next_]->arrival);
      if (!prefill()) decode();
    }
  }

 private:
  double cache_of(const Request& request) { return costs_.cache_bytes(request.input_tokens + request.output_tokens); }

  bool has_room_for_next(std::size_t admitted) {
    const std::size_t batch = running_.size() + admitted;
    return next_ < sent_ && (batch == 0 || (batch < static_cast<std::size_t>(limits_.batch) &&
                                            cache_ + cache_of(*requests_[next_]) <= limits_.cache_bytes));
  }

  void spend(const StepCost& cost, double times) {
    totals_.work.add(cost, times);
    if (to_seconds(now_) + times * cost.seconds > to_seconds(kTimeLimit)) refuse_long_run();
    now_ += to_duration(times * cost.seconds);
  }

  bool prefill() {
    const std::size_t first = next_;
    double tokens = 0;
    for (; has_room_for_next(next_ - first) && requests_[next_]->arrival <= now_; ++next_) {
      if (next_ > first && tokens + requests_[next_]->input_tokens > limits_.prefill_tokens) break;
      tokens += requests_[next_]->input_tokens;
      cache_ += cache_of(*requests_[next_]);
    }
    const auto count = static_cast<int>(next_ - first);
    if (count == 0) return false;
    totals_.cache_peak = std::max(totals_.cache_peak, cache_);
    spend(costs_.prefill(count, tokens / count), 1);
    for (std::size_t i = first; i < next_; ++i) {
      requests_[i]->first_token = now_;
      running_.emplace(steps_ + requests_[i]->output_tokens - 1, requests_[i]);
      context_ += requests_[i]->input_tokens + 1;
    }
    retire();
    return true;
  }

  void decode() {
    const auto batch = static_cast<int>(running_.size());
    const double length = static_cast<double>(context_) / batch;
    std::int64_t stride = std::min(running_.begin()->first - steps_, kLongestStride);
    if (has_room_for_next(0)) {
      const double until_arrival = to_seconds(requests_[next_]->arrival - now_) / costs_.decode(batch, length).seconds;
      stride = static_cast<std::int64_t>(std::clamp(std::ceil(until_arrival), 1.0, static_cast<double>(stride)));
    }
    const auto steps = static_cast<double>(stride);
    spend(costs_.decode(batch, length + (steps - 1) / 2), steps);
    steps_ += stride;
    context_ += stride * batch;
    totals_.decode_steps += steps;
    totals_.decoded_tokens += steps * batch;
    retire();
  }

  void retire() {
    for (; !running_.empty() && running_.begin()->first == steps_; running_.erase(running_.begin())) {
      Request& request = *running_.begin()->second;
      request.last_token = now_;
      cache_ -= cache_of(request);
      context_ -= request.input_tokens + request.output_tokens;
      if (sent_ < requests_.size()) requests_[sent_++]->arrival = now_;
    }
  }

  const std::vector<Request*>& requests_;
  const ReplicaLimits& limits_;
  StepCosts& costs_;
  ReplicaTotals& totals_;
  std::size_t sent_;                               // Requests whose arrival is known.
  std::size_t next_ = 0;                           // The first that is not admitted.
  std::multimap<std::int64_t, Request*> running_;  // By the decode step that ends each.
  Duration now_{};
  std::int64_t steps_ = 0;
  std::int64_t context_ = 0;
  double cache_ = 0;
};

}  // namespace

void serve_on_replica(const std::vector<Request*>& requests, const ReplicaLimits& limits, StepCosts& costs,
                      ReplicaTotals& totals) {
  Replica(requests, limits, costs, totals).run();
}

}  // namespace podsim
