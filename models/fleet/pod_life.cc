#include "models/fleet/pod_life.h"

#include <algorithm>
#include <set>

#include "engine/base/random.h"
#include "engine/sim/engine.h"
#include "models/fleet/cube_allocator.h"

namespace podsim {
namespace {

constexpr int kNobody = -1;

class Life final : Actor {
 public:
  Life(Engine& engine, const FleetWorkload& workload, const Fabric& pod, bool is_optical, std::int64_t seed, int bins)
      : Actor(engine),
        workload_(workload),
        side_(pod.spec().cube_side()),
        cube_chips_(side_ * side_ * side_),
        setup_(is_optical ? pod.spec().reconfiguration_time() : 0),
        allocator_(in_cubes(pod.shape(), side_), side_, is_optical),
        faults_in_cube_(pod.chips_per_slice() / cube_chips_),
        job_on_cube_(faults_in_cube_.size(), kNobody),
        healthy_chips_(pod.chips_per_slice()),
        waiting_(workload.jobs_size()) {
    for (auto* series : {&life_.healthy, &life_.wanted, &life_.held, &life_.kept}) series->resize(bins);
    const auto add_parts = [&](const FleetWorkload::Part& kind, int count, int cube) {
      for (int i = 0; i < count; ++i) parts_.push_back({&kind, cube, Random(seed, 2 * parts_.size())});
    };
    for (int cube = 0; cube < std::ssize(faults_in_cube_); ++cube) {
      add_parts(workload.host(), cube_chips_ / pod.spec().chips_per_host(), cube);
      add_parts(workload.link(), cube_chips_ * kCablesPerChip, cube);
    }
    if (is_optical) add_parts(workload.optical_switch(), OpticalPod::switch_count(side_), kNobody);
    for (int kind = 0; kind < workload.jobs_size(); ++kind) {
      arrivals_.emplace_back(seed, 2 * kind + 1);
      shapes_.push_back(Shape::parse(workload.jobs(kind).shape()));
    }
  }

  PodLife run() {
    begin();
    while (engine().step()) continue;
    pass_time(workload_.horizon());
    life_.jobs = static_cast<int>(jobs_.size());
    life_.events = engine().events();
    return std::move(life_);
  }

 private:
  enum Event : std::uint8_t { kPartChanges, kJobArrives, kJobEnds, kEvents };

  struct Part {
    const FleetWorkload::Part* kind;
    int cube;  // kNobody for a switch.
    Random draws;
    bool is_down = false;
  };
  struct Job {
    int kind;
    std::vector<int> cubes;
    double done = 0;        // Seconds of work.
    double works_from = 0;  // When its restart is over.
    std::optional<ActivityId> end;
    Duration ends_at{};
  };

  void activity_ended(Engine::Tag tag) override {
    pass_time(to_seconds(engine().now()));
    const auto index = static_cast<int>(tag / kEvents);
    if (tag % kEvents == kPartChanges) toggle(index);
    if (tag % kEvents == kJobArrives) arrive(index, true);
    if (tag % kEvents == kJobEnds) finish(index);
  }
  void settle() override { start_waiting_jobs(); }

  // A random draw can overflow the clock, so no timer is set past the horizon.
  std::optional<ActivityId> after(double seconds, Event event, int index) {
    if (now_ + seconds >= workload_.horizon()) return std::nullopt;
    return engine().set_timer(to_duration(seconds), {this, Engine::Tag{index} * kEvents + event});
  }

  // Parts start in their steady state, so some are down already.
  void begin() {
    for (int index = 0; index < std::ssize(parts_); ++index) {
      Part& part = parts_[index];
      const double down_share = part.kind->repair_time() / (part.kind->repair_time() + part.kind->fails_every());
      if (part.draws.uniform() < down_share) {
        toggle(index);
      } else {
        after(part.draws.exponential(part.kind->fails_every()), kPartChanges, index);
      }
    }
    for (int kind = 0; kind < workload_.jobs_size(); ++kind) {
      const FleetWorkload::Job& spec = workload_.jobs(kind);
      for (int i = 0; i < spec.count(); ++i) arrive(kind, false);
      if (spec.has_every()) after(arrivals_[kind].exponential(spec.every()), kJobArrives, kind);
    }
    start_waiting_jobs();
  }

  const FleetWorkload::Job& spec_of(const Job& job) const { return workload_.jobs(job.kind); }
  double chips_of(const Job& job) const { return shapes_[job.kind].count(); }

  double pace(const Job& job) const {
    const FleetWorkload::Job& spec = spec_of(job);
    return spec.checkpoint_every() / (spec.checkpoint_every() + spec.checkpoint_time()) /
           (switches_down_ > 0 ? 1 + workload_.switch_slowdown() : 1);
  }

  void pass_time(double until) {
    const auto bins = static_cast<double>(life_.kept.size());
    while (now_ < until) {
      const bool is_last = bin_ + 1 == life_.kept.size();
      const double end = is_last ? until : std::min(until, static_cast<double>(bin_ + 1) * workload_.horizon() / bins);
      const double seconds = end - now_;
      life_.healthy[bin_] += healthy_chips_ * seconds;
      life_.wanted[bin_] += wanted_chips_ * seconds;
      for (const auto& queue : waiting_) life_.waiting_seconds += static_cast<double>(queue.size()) * seconds;
      for (const int id : running_) {
        Job& job = jobs_[id];
        const double work = pace(job) * std::max(0.0, end - std::max(now_, job.works_from));
        job.done += work;
        life_.held[bin_] += chips_of(job) * seconds;
        life_.kept[bin_] += chips_of(job) * work;
      }
      now_ = end;
      if (end < until) ++bin_;
    }
  }

  void toggle(int index) {
    Part& part = parts_[index];
    part.is_down = !part.is_down;
    after(part.draws.exponential(part.is_down ? part.kind->repair_time() : part.kind->fails_every()), kPartChanges,
          index);
    if (part.cube == kNobody) {
      switches_down_ += part.is_down ? 1 : -1;
      for (const int id : running_) plan_end(id);
      return;
    }
    faults_in_cube_[part.cube] += part.is_down ? 1 : -1;
    if (faults_in_cube_[part.cube] != (part.is_down ? 1 : 0)) return;
    allocator_.set_healthy(part.cube, !part.is_down);
    healthy_chips_ += part.is_down ? -cube_chips_ : cube_chips_;
    if (job_on_cube_[part.cube] != kNobody) interrupt(job_on_cube_[part.cube]);
  }

  void arrive(int kind, bool draws_next) {
    waiting_[kind].insert(static_cast<int>(jobs_.size()));
    wanted_chips_ += chips_of(jobs_.emplace_back(Job{kind}));
    if (draws_next) after(arrivals_[kind].exponential(workload_.jobs(kind).every()), kJobArrives, kind);
  }

  void start_waiting_jobs() {
    std::set<std::pair<int, int>> heads;  // The oldest job of each kind that may yet fit.
    const auto offer = [&](int kind) {
      if (!waiting_[kind].empty()) heads.emplace(*waiting_[kind].begin(), kind);
    };
    for (int kind = 0; kind < workload_.jobs_size(); ++kind) offer(kind);
    while (!heads.empty()) {
      const auto [id, kind] = heads.extract(heads.begin()).value();
      auto cubes = allocator_.take(in_cubes(shapes_[kind], side_));
      if (!cubes) continue;
      Job& job = jobs_[id];
      job.cubes = std::move(*cubes);
      job.works_from = now_ + setup_ + spec_of(job).restart_time();
      for (const int cube : job.cubes) job_on_cube_[cube] = id;
      waiting_[kind].erase(id);
      running_.insert(id);
      plan_end(id);
      offer(kind);
    }
  }

  // A timer that fires at this instant can no longer be cancelled.
  bool is_ending(const Job& job) const { return job.end && job.ends_at == engine().now(); }

  void plan_end(int id) {
    Job& job = jobs_[id];
    if (!spec_of(job).has_duration() || is_ending(job)) return;
    if (job.end) engine().cancel(*job.end);
    const double seconds =
        std::max(1e-9, std::max(0.0, job.works_from - now_) + (spec_of(job).duration() - job.done) / pace(job));
    job.end = after(seconds, kJobEnds, id);
    if (job.end) job.ends_at = engine().now() + to_duration(seconds);
  }

  void vacate(int id) {
    for (const int cube : jobs_[id].cubes) job_on_cube_[cube] = kNobody;
    allocator_.release(jobs_[id].cubes);
    jobs_[id].end.reset();
    running_.erase(id);
  }

  void interrupt(int id) {
    Job& job = jobs_[id];
    if (is_ending(job)) return;
    if (job.end) engine().cancel(*job.end);
    const double lost = std::fmod(job.done, spec_of(job).checkpoint_every());
    job.done -= lost;
    life_.kept[bin_] -= chips_of(job) * lost;
    ++life_.interruptions;
    vacate(id);
    waiting_[job.kind].insert(id);
  }

  void finish(int id) {
    wanted_chips_ -= chips_of(jobs_[id]);
    vacate(id);
  }

  const FleetWorkload& workload_;
  int side_;
  int cube_chips_;
  double setup_;
  CubeAllocator allocator_;
  std::vector<Part> parts_;
  std::vector<int> faults_in_cube_;
  std::vector<int> job_on_cube_;
  int switches_down_ = 0;
  double healthy_chips_;
  double wanted_chips_ = 0;
  std::vector<Random> arrivals_;
  std::vector<Shape> shapes_;
  std::vector<Job> jobs_;
  std::vector<std::set<int>> waiting_;  // By kind.
  std::set<int> running_;
  double now_ = 0;
  std::size_t bin_ = 0;
  PodLife life_;
};

}  // namespace

Shape in_cubes(const Shape& chips, int cube_side) {
  return {{chips[0] / cube_side, chips[1] / cube_side, chips[2] / cube_side}};
}

PodLife live(const FleetWorkload& workload, const Fabric& pod, bool is_optical, std::int64_t seed, int bins) {
  Engine engine;
  return Life(engine, workload, pod, is_optical, seed, bins).run();
}

}  // namespace podsim
