#include "models/pod/run/flows_under_way.h"

#include <fmt/format.h>

#include <algorithm>

namespace podsim {

FlowsUnderWay::OpState::OpState(const FoldedPlan& plan, OpId op)
    : op(op),
      source(plan.program.flows.at(op).source),
      router(plan, plan.program.flows.at(op).rewired),
      busy_seconds(plan.folding.resources()) {}

FlowsUnderWay::FlowsUnderWay(const FoldedPlan& plan, Actor& executor, TimeLedger& times, RunRecord& record,
                             RunObserver* observer, RouteSetId routes)
    : plan_(plan), executor_(executor), times_(times), record_(record), observer_(observer), routes_(routes) {}

std::optional<IssuedOpId> FlowsUnderWay::start(IssuedOpId issued, DeviceClassId device, OpId op,
                                               std::int64_t execution) {
  OpState& state = ops_.try_emplace(op, plan_, op).first->second;
  const SenderId id = senders_.acquire();
  Sender& sender = senders_[id] = {issued, device, &state, now(), state.source.begin(DeviceId(int{device}), execution)};
  sender.next = state.source.next(sender.cursor);
  return send_what_has_arrived(id);
}

std::optional<IssuedOpId> FlowsUnderWay::handle(EventTag event) {
  if (event.kind == EventTag::kFlowArrives) {
    senders_[SenderId(event.index)].has_timer = false;
    return send_what_has_arrived(SenderId(event.index));
  }
  if (event.kind == EventTag::kConvoyDelivers) return deliver(ConvoyId(event.index));
  const FlowId id(event.index);
  if (event.kind == EventTag::kFlowJoinsConvoy) {
    joining_.push_back(id);
    return std::nullopt;
  }
  return flows_[id].transit.end_part(event.kind == EventTag::kFlowPassedHbm) ? end_flow(id) : std::nullopt;
}

std::optional<IssuedOpId> FlowsUnderWay::send_what_has_arrived(SenderId id) {
  Sender& sender = senders_[id];
  while (sender.next && !sender.has_timer && sender.open < sender.state->source.most_open()) {
    if (const Duration wait = sender.next->arrival - (now() - sender.began); wait > Duration::zero()) {
      executor_.engine().set_timer(wait, {&executor_, EventTag{EventTag::kFlowArrives, id}.pack()});
      sender.has_timer = true;
    } else {
      launch(id);
      sender.next = sender.state->source.next(sender.cursor);
    }
  }
  if (sender.next || sender.open > 0) return std::nullopt;
  senders_.release(id);
  return sender.issued;
}

void FlowsUnderWay::launch(SenderId sender_id) {
  Sender& sender = senders_[sender_id];
  ++sender.open;
  const FlowId id = flows_.acquire();
  Flow& flow = flows_[id];
  flow.sender = sender_id;
  flow.facts = {sender.state->op, DeviceId(int{sender.device}), sender.next->to, sender.next->bytes,
                sender.began + sender.next->arrival};
  flow.transit.share_left = 1;
  const Work work = take_route(flow);
  const auto start = [&](const Work& part, EventTag::Kind end) {
    return executor_.engine().start(flow.route.latency, part, {&executor_, EventTag{end, id}.pack()});
  };
  // Several flows are likely to have one route only where a sender keeps to one target, as in an incast.
  const bool joins = plan_.options.fold() && work.seconds > 0 && flow.facts.to == sender.last_target && sender.open > 1;
  sender.last_target = flow.facts.to;
  flow.brings_to_convoy = joins ? std::optional(work.seconds) : std::nullopt;
  flow.transit.on_links = joins ? start({}, EventTag::kFlowJoinsConvoy) : start(work, EventTag::kFlowCrossedLinks);
  const double hbm_seconds = flow.route.in_hbm.seconds_per_byte * static_cast<double>(flow.facts.bytes);
  if (hbm_seconds == 0) return;
  flow.transit.in_hbm = 1;
  start({hbm_seconds, flow.route.in_hbm.demands}, EventTag::kFlowPassedHbm);
  for (const auto& [resource, load] : flow.route.in_hbm.demands)
    sender.state->busy_seconds[resource] += load * hbm_seconds;
}

Work FlowsUnderWay::take_route(Flow& flow) {
  const Sender& sender = senders_[flow.sender];
  sender.state->router.route(flow.facts.from, flow.facts.to, flow.facts.bytes, routes_, flow.route);
  times_.enter(sender.device, flow.route.category, now());
  return flow.transit.work_on(flow.route, static_cast<double>(flow.facts.bytes));
}

void FlowsUnderWay::leave_route(Flow& flow, double seconds_done) {
  const Sender& sender = senders_[flow.sender];
  times_.leave(sender.device, flow.route.category, now());
  sender.state->router.release(flow.route);
  for (const auto& [resource, load] : flow.route.on_links.demands)
    sender.state->busy_seconds[resource] += load * seconds_done;
}

std::optional<IssuedOpId> FlowsUnderWay::end_flow(FlowId id) {
  Flow& flow = flows_[id];
  leave_route(flow, flow.transit.seconds);
  flow.facts.end = now();
  record_.add_flow(plan_.program.job_of(flow.facts.op), now() - flow.facts.arrival);
  if (observer_ != nullptr) observer_->add_flow(flow.facts);
  flows_.release(id);
  --senders_[flow.sender].open;
  return send_what_has_arrived(flow.sender);
}

void FlowsUnderWay::settle(RouteSetId routes) {
  reroute(routes);
  for (const FlowId id : joining_) {
    const Flow& flow = flows_[id];
    const auto [entry, is_new] = convoy_of_.try_emplace(flow.route.on_links.demands);
    if (is_new) entry->second = convoys_.acquire();
    convoys_[entry->second].join(id, {flow.transit.seconds, flow.route.on_links.demands}, executor_.engine(),
                                 {&executor_, EventTag{EventTag::kConvoyDelivers, entry->second}.pack()});
  }
  joining_.clear();
}

std::optional<IssuedOpId> FlowsUnderWay::deliver(ConvoyId id) {
  const FlowId flow(
      convoys_[id].deliver(executor_.engine(), {&executor_, EventTag{EventTag::kConvoyDelivers, id}.pack()}));
  if (convoys_[id].empty()) {
    convoy_of_.erase(flows_[flow].route.on_links.demands);
    convoys_.release(id);
  }
  return flows_[flow].transit.end_part(false) ? end_flow(flow) : std::nullopt;
}

void FlowsUnderWay::reroute(RouteSetId routes) {
  if (std::exchange(routes_, routes) == routes) return;
  Engine& engine = executor_.engine();
  for (const auto& [route, convoy] : std::exchange(convoy_of_, {})) {
    for (const auto& [flow, left] : convoys_[convoy].disband(engine))
      flows_[joining_.emplace_back(flow)].brings_to_convoy = left;
    convoys_.release(convoy);
  }
  for (FlowId id; id < flows_.end_id(); ++id) {
    Flow& flow = flows_[id];
    if (!flow.transit.on_links) continue;
    const double left = flow.brings_to_convoy ? *flow.brings_to_convoy : engine.remaining(*flow.transit.on_links);
    leave_route(flow, flow.transit.stop_for_new_route(left));
    // The engine reads the old demands once more, as it ends the work on them.
    const std::vector<Demand> old = std::move(flow.route.on_links.demands);
    const Work work = take_route(flow);
    if (flow.brings_to_convoy) {
      flow.brings_to_convoy = work.seconds;
    } else {
      engine.redirect(*flow.transit.on_links, work);
    }
  }
}

double FlowsUnderWay::progress() const {
  double expected = 0;
  for (const auto& [op, flows] : plan_.program.flows)
    expected += flows.source.expected_count() * plan_.program.ops[op].executions;
  double ended = 0;
  for (const std::vector<double>& of_job : record_.flow_seconds) ended += static_cast<double>(of_job.size());
  return ended < expected ? ended / expected : 1;
}

void FlowsUnderWay::close() {
  for (const auto& [op, state] : ops_) {
    std::vector<Demand>& loads = record_.own_loads.emplace_back();
    for (ResourceId id; id < state.busy_seconds.end_id(); ++id) {
      if (state.busy_seconds[id] > 0) loads.push_back({id, state.busy_seconds[id]});
    }
    record_.traffic.insert(std::ranges::upper_bound(record_.traffic, op, {}, &RunRecord::Traffic::op), {op, 1, loads});
  }
}

std::vector<std::string> FlowsUnderWay::cuts() const {
  const Fabric& fabric = plan_.pod.fabric;
  std::vector<std::string> lines;
  for (FlowId id; id < flows_.end_id(); ++id) {
    const Flow& flow = flows_[id];
    if (!flow.transit.on_links || !flow.route.cut) continue;
    lines.push_back(fmt::format("one of the {} finds no path from {} to {}", plan_.program.describe(flow.facts.op),
                                fabric.describe(flow.route.cut->from), fabric.describe(flow.route.cut->to)));
  }
  return lines;
}

}  // namespace podsim
