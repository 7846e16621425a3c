#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "engine/sim/engine.h"
#include "models/serving/traffic/requests.h"

namespace podsim::serving {

// The load generator. It sends a request when it is due and one of the `clients` is free. A client keeps to its
// conversation, and sends each later turn after its pause.
class Arrivals final : public Actor {
 public:
  using Send = std::function<void(int id, const Request& request)>;

  Arrivals(Engine& engine, std::span<const Request> requests, std::optional<int> clients, Send send)
      : Actor(engine),
        requests_(requests),
        free_clients_(clients.value_or(count())),
        send_(std::move(send)),
        start_(engine.now()) {
    engine.set_timer({}, {this, kOpening});
  }

  bool has_more() const { return sent_ < count(); }

  void request_ended(int id) {
    const bool ends_batch = ++ended_ == sent_ && has_more() && requests_[sent_].waits_for_earlier;
    if (const std::optional<Duration> pause = id + 1 < count() ? requests_[id + 1].pause : std::nullopt) {
      engine().set_timer(*pause, {this, id + 1});
    } else if (++free_clients_ == 1 || ends_batch) {
      open_conversations();
    }
  }

 private:
  static constexpr Engine::Tag kOpening = 0;  // Any other tag is the id of a later turn.

  int count() const { return static_cast<int>(requests_.size()); }

  void activity_ended(Engine::Tag tag) override {
    tag == kOpening ? open_conversations() : send(static_cast<int>(tag));
  }

  // It leaves a timer set whenever a client stays free.
  void open_conversations() {
    for (; next_ < count(); ++next_) {
      const Request& request = requests_[next_];
      if (request.pause) continue;
      if (free_clients_ == 0 || (request.waits_for_earlier && ended_ < sent_)) return;
      if (start_ + request.arrival > engine().now()) {
        engine().set_timer(start_ + request.arrival - engine().now(), {this, kOpening});
        return;
      }
      --free_clients_;
      send(next_);
    }
  }

  void send(int id) {
    ++sent_;
    send_(id, requests_[id]);
  }

  std::span<const Request> requests_;
  int free_clients_;
  Send send_;
  Duration start_;
  int next_ = 0;  // The first request that has not been sent, or passed over as a later turn.
  int sent_ = 0;
  int ended_ = 0;
};

}  // namespace podsim::serving
