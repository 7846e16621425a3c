#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "engine/sim/engine.h"
#include "models/serving/requests.h"

namespace podsim::serving {

// The load generator. It sends each request at its time or, with `clients`, when a client's last one has ended.
class Arrivals final : public Actor {
 public:
  using Send = std::function<void(int id, const Request& request)>;

  Arrivals(Engine& engine, std::span<const Request> requests, std::optional<int> clients, Send send)
      : Actor(engine), requests_(requests), clients_(clients), send_(std::move(send)) {
    engine.set_timer({}, {this});
  }

  bool has_more() const { return next_ < std::ssize(requests_); }
  void request_ended() {
    if (clients_ && has_more()) send_next();
  }

 private:
  void activity_ended(Engine::Tag /*tag*/) override {
    while (has_more() && (clients_ ? next_ < *clients_ : requests_[next_].arrival <= engine().now())) send_next();
    if (!clients_ && has_more()) engine().set_timer(requests_[next_].arrival - engine().now(), {this});
  }
  void send_next() {
    const int id = next_++;
    send_(id, requests_[id]);
  }

  std::span<const Request> requests_;
  std::optional<int> clients_;
  Send send_;
  int next_ = 0;  // The first request that has not arrived.
};

}  // namespace podsim::serving
