#include "models/serving/server_job.h"

#include <algorithm>

#include "models/program/ops.h"

namespace podsim::serving {
namespace {

constexpr std::array kUnitsUsed = {Unit::kMxu, Unit::kVpu, Unit::kHbm};
constexpr std::array kBoundBy = {TimeCategory::kMatrix, TimeCategory::kVector, TimeCategory::kMemory};

}  // namespace

Program hosting_program(const Deployment& deployment, const std::string& job, const std::string& label, bool goes_on) {
  Program program;
  const Limits& limits = deployment.limits();
  *program.add_ops() = ops::allocate(job + " weights", deployment.weight_bytes(), Op::WEIGHTS);
  *program.add_ops() = ops::allocate(job + " kv cache", static_cast<double>(limits.cache_bytes), Op::CACHE);
  *program.add_ops() = ops::allocate(job + " activations", std::max(0.0, deployment.working_bytes()), Op::ACTIVATIONS);
  if (limits.host_cache_bytes > 0) {
    Op& copies = *program.add_ops() =
        ops::allocate("host cache", static_cast<double>(limits.host_cache_bytes), Op::CACHE);
    copies.set_on_host(true);
  }
  Op& work = *program.add_ops();
  work.set_name(label);
  work.set_async(goes_on);
  work.mutable_wait_for_job()->set_job(job);
  Op& release = *program.add_ops();
  release.set_free(job + " activations");
  release.add_after(label);
  release.set_async(goes_on);
  return program;
}

class ServerJob::Replay final : public Actor {
 public:
  Replay(Engine& engine, const Course& course, std::function<void(double)> advance)
      : Actor(engine), course_(course), advance_(std::move(advance)) {
    for (Engine::Tag step = 0; step < std::ssize(course.progress); ++step)
      engine.set_timer(course.progress[step].first, {this, step});
  }

 private:
  void activity_ended(Engine::Tag step) override { advance_(course_.progress[step].second); }

  const Course& course_;
  std::function<void(double)> advance_;
};

ServerJob::ServerJob(Deployment& deployment, int group, bool reports_batches) : deployment_(deployment) {
  for (const Request& request : deployment.requests()) {
    if (groups_.empty() || (reports_batches ? request.waits_for_earlier : groups_.back().first == group))
      groups_.emplace_back();
    ++groups_.back().first;
    group_of_.push_back(static_cast<int>(groups_.size()) - 1);
  }
}

ServerJob::~ServerJob() = default;

ServerJob::Course ServerJob::rehearse(const Pod& system, const Folding& folding,
                                      const std::function<void(double)>& progress) {
  Engine engine;
  PodResources resources(system, folding, engine);
  start(resources, nullptr, [&](double share) {
    own_.progress.emplace_back(engine.now(), share);
    if (progress) progress(share);
  });
  while (!cluster_->is_done()) {
    if (!engine.step()) throw cluster_->standstill();
  }
  cluster_.reset();
  own_.outcome.record.requests = {};
  return std::move(own_);
}

void ServerJob::start(PodResources& resources, RunObserver* observer, std::function<void(double)> advance) {
  observer_ = observer;
  advance_ = std::move(advance);
  const Site& site = deployment_.site();
  const auto& classes = resources.folding().devices;
  rows_.assign(site.layout.rows(), {});
  own_ = {.rows = std::vector<RowWork>(rows_.size())};
  for (int row = 0; row < site.layout.rows(); ++row) {
    for (const DeviceId device : site.layout.devices_of_row(row)) {
      const DeviceClassId id = classes.class_of(site.in_system(device));
      rows_[row].shares[id] += 1.0 / classes.size(id);
    }
  }
  if (repeated_) {
    replay_ = std::make_unique<Replay>(resources.engine(), *repeated_, advance_);
    return;
  }
  listeners_ = {.observer = this, .request_ended = [this](int id) { request_ended(id); }};
  cluster_ = deployment_.start(resources, listeners_);
}

void ServerJob::request_ended(int id) {
  auto& [requests, ended] = groups_[group_of_[id]];
  if (++ended < requests) return;
  done_ += requests;
  if (done_ == std::ssize(group_of_)) own_.outcome = deployment_.outcome_of(cluster_->take_record());
  advance_(done_ / static_cast<double>(group_of_.size()));
}

std::optional<StuckError> ServerJob::standstill() const {
  return cluster_ && !cluster_->is_done() ? std::optional(cluster_->standstill()) : std::nullopt;
}

// A step is bound by its busiest unit for as long as that works. The rest is fixed costs and collectives.
void ServerJob::stage_works(Duration now, int row, const StepCost& cost) {
  Row& own = rows_[row];
  RowWork& work = own_.rows[row];
  const Loads busy = {cost.mxu, cost.vpu, cost.hbm};
  const Calibration& rates = deployment_.site().pod.device.calibration();
  const Loads sustained = {cost.mxu / rates.mxu_efficiency(), cost.vpu / rates.vpu_efficiency(),
                           cost.hbm / rates.hbm_efficiency()};
  const auto* const busiest = std::ranges::max_element(sustained);
  work.seconds[static_cast<int>(kBoundBy[busiest - sustained.begin()])] += std::min(*busiest, cost.seconds);
  work.seconds[static_cast<int>(TimeCategory::kOverhead)] += std::max(0.0, cost.seconds - *busiest);
  for (std::size_t unit = 0; unit < busy.size(); ++unit) {
    work.busy_seconds[unit] += busy[unit];
    if (observer_ == nullptr) continue;
    const double load = cost.seconds > 0 ? busy[unit] / cost.seconds : 0;
    const double change = load - std::exchange(own.loads[unit], load);
    for (const auto& [id, share] : own.shares) {
      double& mean = loads_[id][unit] += share * change;
      if (mean < 1e-9) mean = 0;  // What rounding has left.
      observer_->set_load(now, Folding::resource(id, kUnitsUsed[unit]), mean);
    }
  }
}

void ServerJob::add_work_to(RunRecord& record) const {
  for (std::size_t index = 0; index < rows_.size(); ++index) {
    const RowWork& row = course().rows[index];
    for (const auto& [id, share] : rows_[index].shares) {
      auto& time_in = record.devices[id].time_in;
      Duration& idle = time_in[static_cast<int>(TimeCategory::kIdle)];
      for (std::size_t unit = 0; unit < kUnitsUsed.size(); ++unit)
        record.busy_seconds[Folding::resource(id, kUnitsUsed[unit])] += share * row.busy_seconds[unit];
      for (int category = 0; category < static_cast<int>(TimeCategory::kIdle); ++category) {
        const Duration spent = std::min(idle, to_duration(share * row.seconds[category]));  // Death cuts a step short.
        time_in[category] += spent;
        idle -= spent;
      }
    }
  }
  for (const auto& [link, seconds] : outcome().record.transfer_seconds) record.busy_seconds[link] += seconds;
}

}  // namespace podsim::serving
