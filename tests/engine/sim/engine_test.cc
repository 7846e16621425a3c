#include "engine/sim/engine.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "engine/base/check.h"
#include "engine/base/errors.h"
#include "engine/base/quantity.h"
#include "engine/base/random.h"

namespace podsim {
namespace {

using namespace std::chrono_literals;
using Flows = std::map<int, std::vector<Demand>>;

// The oracle. Progressive filling from nothing: the tightest resource fixes the rate of its flows, which then leave.
std::map<int, double> plain_rates(const Flows& flows, std::vector<double> spare) {
  std::map<int, double> rates;
  std::vector<std::vector<std::pair<int, double>>> users(spare.size());
  for (const auto& [flow, demands] : flows) {
    for (const auto& [resource, load] : demands) users[resource].emplace_back(flow, load);
  }
  std::vector<bool> fixed(flows.empty() ? 0 : flows.rbegin()->first + 1);
  while (rates.size() < flows.size()) {
    std::pair<double, std::size_t> tightest(HUGE_VAL, 0);
    for (std::size_t resource = 0; resource < spare.size(); ++resource) {
      double weight = 0;
      for (const auto& [flow, load] : users[resource]) weight += fixed[flow] ? 0 : load;
      if (weight > 0) tightest = std::min(tightest, {std::max(0.0, spare[resource]) / weight, resource});
    }
    for (const auto& user : users[tightest.second]) {
      if (fixed[user.first]) continue;
      fixed[user.first] = true;
      rates[user.first] = tightest.first;
      for (const auto& [resource, load] : flows.at(user.first)) spare[resource] -= load * tightest.first;
    }
  }
  return rates;
}

std::vector<Demand> random_demands(Random& random, int resources, bool equal_loads) {
  std::map<int, double> loads;
  for (int left = 1 + random.below(7); left > 0; --left)
    loads[random.below(resources)] = equal_loads ? 1 : std::exp(random.uniform(-6, 3));
  std::vector<Demand> demands;
  demands.reserve(loads.size());
  for (const auto& [resource, load] : loads) demands.push_back({ResourceId(resource), load});
  return demands;
}

// Makes random changes, and holds the rates that solve() reports against the oracle's.
void check_against_oracle(int seed, int resources, int most_flows, int rounds, int rounds_between_checks) {
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  Random random(seed);
  FairShare solver;
  std::map<PoolId, double> pool_rates;
  std::vector<double> capacities(resources, 1);
  for (int i = 0; i < resources; ++i) solver.add_resource(1);
  Flows flows;
  std::map<int, PoolId> reported;
  for (int round = 1; round <= rounds; ++round) {
    for (int changes = 1 + random.below(3); changes > 0; --changes) {
      const int flow = random.below(most_flows);
      if (random.below(10) == 0) {
        const int resource = random.below(resources);
        solver.set_capacity(ResourceId(resource),
                            capacities[resource] = random.below(4) == 0 ? 0 : random.uniform(0.1, 1));
      } else if (flows.contains(flow)) {
        solver.remove(flow);
        flows.erase(flow);
      } else {
        solver.add(flow, flows[flow] = random_demands(random, resources, seed % 2 == 0));
      }
    }
    const FairShare::Changes changes = solver.solve();
    for (const int flow : changes.flows) reported[flow] = solver.pool_of(flow);
    for (const PoolId pool : changes.pools) pool_rates[pool] = solver.rate(pool);
    if (round % rounds_between_checks != 0) continue;
    for (const auto& [flow, rate] : plain_rates(flows, capacities))
      ASSERT_NEAR(pool_rates.at(reported.at(flow)), rate, 1e-7 * rate + 1e-12) << "round " << round;
  }
}

TEST(FairShare, AgreesWithPlainFillingAfterEveryChange) {
  for (int seed = 0; seed < 60; ++seed) check_against_oracle(seed, 2 + seed % 17, 5 + seed, 150, 1);
}

TEST(FairShare, AgreesWithPlainFillingOnThousandsOfCrowdedFlows) { check_against_oracle(2, 400, 4000, 8000, 4000); }

// With a tolerance, no resource is overfull by more than it, and each flow has a bottleneck to within a few times it.
TEST(FairShare, KeepsWithinItsTolerance) {
  constexpr int kResources = 30;
  constexpr double kTolerance = 0.01;
  Random random(3);
  FairShare solver(kTolerance);
  for (int i = 0; i < kResources; ++i) solver.add_resource(1);
  Flows flows;
  for (int round = 0; round < 1500; ++round) {
    const int flow = random.below(400);
    if (flows.contains(flow)) {
      solver.remove(flow);
      flows.erase(flow);
    } else {
      solver.add(flow, flows[flow] = random_demands(random, kResources, round % 2 == 0));
    }
    solver.solve();
    std::vector<double> loads(kResources);
    std::vector<double> fastest(kResources);
    for (const auto& [id, demands] : flows) {
      for (const auto& [resource, load] : demands) {
        loads[resource] += load * solver.rate(solver.pool_of(id));
        fastest[resource] = std::max(fastest[resource], solver.rate(solver.pool_of(id)));
      }
    }
    ASSERT_LE(std::ranges::max(loads), 1 + 1.001 * kTolerance) << "round " << round;
    for (const auto& [id, demands] : flows) {
      const double rate = solver.rate(solver.pool_of(id));
      ASSERT_TRUE(std::ranges::any_of(demands,
                                      [&](const Demand& demand) {
                                        return loads[demand.resource] >= 1 - 1.001 * kTolerance &&
                                               rate >= fastest[demand.resource] * (1 - 3 * kTolerance);
                                      }))
          << "round " << round;
    }
  }
}

TEST(EventQueue, GivesTheEarliestOfWhatWasLastPutForEachId) {
  Random random(5);
  EventQueue queue;
  std::map<int, Duration> pending;
  for (int round = 0; round < 20000; ++round) {
    const int id = random.below(4) == 0 && !queue.empty() ? queue.next().id : random.below(200);
    if (random.below(3) == 0) {
      queue.remove(id);
      pending.erase(id);
    } else {
      queue.put({pending[id] = Duration(random.below(round % 2 == 0 ? 8 : 2000)), id});
    }
    ASSERT_EQ(queue.empty(), pending.empty());
    if (pending.empty()) continue;
    ASSERT_EQ(queue.next().time,
              std::ranges::min_element(pending, {}, [](const auto& one) { return one.second; })->second);
    ASSERT_EQ(pending.at(queue.next().id), queue.next().time);
  }
}

TEST(LevelQueue, GivesLowLevelsFirstAndEqualOnesInTurn) {
  Random random(6);
  LevelQueue queue;
  std::vector<std::pair<double, int>> pushed;
  for (int id = 0; id < 3000; ++id) {
    queue.add_id();
    queue.push(id, pushed.emplace_back(id % 50 == 0 ? 0 : std::pow(1.005, random.below(8000) - 3000), id).first);
  }
  std::ranges::sort(pushed);
  for (const auto& [level, id] : pushed) ASSERT_EQ(queue.pop(), id);
  EXPECT_TRUE(queue.empty());
}

class Listener : public Actor {
 public:
  using Actor::Actor;
  std::vector<std::pair<Engine::Tag, Duration>> ends;

 private:
  void activity_ended(Engine::Tag tag) override { ends.emplace_back(tag, engine().now()); }
};

TEST(Engine, SharesALinkThenGivesItAllToWhoIsLeft) {
  Engine engine;
  Listener one(engine);
  Listener other(engine);
  const Demand link[] = {{engine.add_resource(), 1}};
  engine.start(0s, {3, link}, {&one, 1});
  engine.start(1s, {1, link}, {&other, 2});  // Shares from 1 s, so it ends at 3 s, when the first has 1 s left.
  while (engine.step()) continue;
  EXPECT_EQ(one.ends, (decltype(one.ends){{1, 4s}}));
  EXPECT_EQ(other.ends, (decltype(other.ends){{2, 3s}}));
}

// The oracle fills afresh after each start and each end.
TEST(Engine, EndsCrowdedActivitiesWhenPlainFillingDoes) {
  constexpr int kActivities = 120;
  for (int seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const int resources = 1 + 2 * seed;
    Engine engine;
    Listener listener(engine);
    for (int i = 0; i < resources; ++i) engine.add_resource();
    Flows all;
    std::map<int, double> left;
    for (int id = 0; id < kActivities; ++id) {
      all[id] = random_demands(random, resources, seed % 2 == 0);
      engine.start(id * 100ms, {left[id] = random.uniform(0.1, 2), all[id]}, {&listener, id});
    }
    while (engine.step()) continue;

    Flows running;
    std::map<int, double> ends;
    int started = 0;
    for (double now = 0; std::ssize(ends) < kActivities;) {
      const std::map<int, double> rates = plain_rates(running, std::vector<double>(resources, 1));
      std::pair<double, int> next(started < kActivities ? 0.1 * started - now : HUGE_VAL, started);
      for (const auto& [id, rate] : rates) next = std::min(next, {left[id] / rate, id});
      for (const auto& [id, rate] : rates) left[id] -= rate * next.first;
      now += next.first;
      if (running.erase(next.second) > 0) {
        ends[next.second] = now;
      } else {
        running.insert(*all.find(started++));
      }
    }
    ASSERT_EQ(listener.ends.size(), kActivities);
    for (const auto& [id, end] : listener.ends)
      EXPECT_NEAR(to_seconds(end), ends[id], 1e-7 * ends[id]) << "seed " << seed;
  }
}

TEST(Engine, BreaksTiesByOrderOfStart) {
  Engine engine;
  Listener listener(engine);
  const Demand link[] = {{engine.add_resource(), 1}};
  engine.set_timer(1s, {&listener, 7});
  engine.start(0s, {1, link}, {&listener, 3});
  engine.set_timer(1s, {&listener, 5});
  engine.step();
  EXPECT_EQ(listener.ends, (decltype(listener.ends){{7, 1s}, {3, 1s}, {5, 1s}}));
}

TEST(Engine, CallsTimeThatFallsAnInternalFault) {
  Engine engine;
  Listener listener(engine);
  engine.set_timer(-1s, {&listener});
  EXPECT_THROW(engine.step(), InternalError);
}

TEST(Engine, RefusesTimePastItsLimit) {
  Engine engine;
  const Demand link[] = {{engine.add_resource(1e-9), 1}};
  Listener listener(engine);
  engine.start(0s, {1, link}, {&listener});
  EXPECT_THROW(engine.step(), InputError);
}

}  // namespace
}  // namespace podsim
