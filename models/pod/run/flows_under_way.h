#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/sim/engine.h"
#include "models/pod/result/observer.h"
#include "models/pod/run/convoy.h"
#include "models/pod/run/event_tag.h"
#include "models/pod/run/flow_router.h"
#include "models/pod/run/time_ledger.h"
#include "models/pod/run/transit.h"

namespace podsim {

// Runs `flows` ops. Only the flows under way take memory, beside the completion time of each that has ended.
class FlowsUnderWay {
 public:
  // The executor is told of each event, and hands it back.
  FlowsUnderWay(const FoldedPlan& plan, Actor& executor, TimeLedger& times, RunRecord& record, RunObserver* observer,
                RouteSetId routes);

  // Each returns the issued op, if it has ended with that.
  std::optional<IssuedOpId> start(IssuedOpId issued, DeviceClassId device, OpId op, std::int64_t execution);
  std::optional<IssuedOpId> handle(EventTag event);

  // Call it once all that ends at this instant has been handled.
  void settle(RouteSetId routes);

  // The share of all flows that have ended; 1 if there are none.
  double progress() const;

  // Adds what the flows put on each resource to the record's traffic.
  void close();

  // For a run that cannot go on: a line for each flow that has no path.
  std::vector<std::string> cuts() const;

 private:
  using SenderId = Id<struct SenderTag>;
  using FlowId = Id<struct FlowTag>;
  using ConvoyId = Id<struct ConvoyTag>;

  struct OpState {
    OpState(const FoldedPlan& plan, OpId op);

    OpId op;
    const FlowSource& source;
    FlowRouter router;
    IdVector<ResourceId, double> busy_seconds;
  };
  // One execution of an op on one device.
  struct Sender {
    IssuedOpId issued;
    DeviceClassId device;
    OpState* state = nullptr;
    Duration began{};
    FlowSource::Cursor cursor;
    std::optional<FlowSource::Flow> next;
    int open = 0;
    std::optional<DeviceId> last_target;
    bool has_timer = false;
  };
  struct Flow {
    SenderId sender;
    RunObserver::Flow facts{};
    FoldedPhase route;
    Transit transit;
    std::optional<double> brings_to_convoy;  // Its seconds of work, if it has no activity of its own on the links.
  };

  Duration now() const { return executor_.engine().now(); }
  std::optional<IssuedOpId> send_what_has_arrived(SenderId id);
  void launch(SenderId sender_id);
  void reroute(RouteSetId routes);
  std::optional<IssuedOpId> deliver(ConvoyId id);
  Work take_route(Flow& flow);
  void leave_route(Flow& flow, double seconds_done);
  std::optional<IssuedOpId> end_flow(FlowId id);

  const FoldedPlan& plan_;
  Actor& executor_;
  TimeLedger& times_;
  RunRecord& record_;
  RunObserver* observer_;
  RouteSetId routes_;
  std::map<OpId, OpState> ops_;
  Slab<SenderId, Sender> senders_;
  Slab<FlowId, Flow> flows_;
  Slab<ConvoyId, Convoy> convoys_;
  std::map<std::vector<Demand>, ConvoyId> convoy_of_;  // By route.
  std::vector<FlowId> joining_;
};

}  // namespace podsim
