#include "scenarios/setup/jobs.h"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "engine/base/text.h"
#include "models/stacks/stacks.h"

namespace podsim {
namespace {

std::vector<int> slices_of(const Job& job, const Fabric& fabric) {
  std::vector<int> slices(job.slices().begin(), job.slices().end());
  for (const int slice : slices) {
    if (slice >= fabric.slices())
      throw InputError("slices", fmt::format("there is no slice {}", slice),
                       fmt::format("slices are 0 to {}", fabric.slices() - 1));
  }
  if (!slices.empty()) return slices;
  slices.resize(job.has_box() ? 1 : fabric.slices());
  std::iota(slices.begin(), slices.end(), 0);
  return slices;
}

std::vector<DeviceId> devices_in(const Job::Box& box, const Shape& shape, const Fabric& fabric) {
  Position origin{};
  if (box.origin_size() > kAxes) throw InputError("box.origin", "a position has three coordinates", "give [x, y, z]");
  std::ranges::copy(box.origin(), origin.begin());
  for (int axis = 0; axis < kAxes; ++axis) {
    if (origin[axis] > fabric.shape()[axis] - shape[axis])
      throw InputError("box", fmt::format("this box reaches outside the {} slice", fabric.shape().text()),
                       "move its `origin`, or make it smaller");
  }
  std::vector<DeviceId> devices;
  for (int chip = 0; chip < shape.count(); ++chip) {
    Position at = shape.position(chip);
    for (int axis = 0; axis < kAxes; ++axis) at[axis] += origin[axis];
    for (int core = 0; core < fabric.devices_per_chip(); ++core)
      devices.push_back(fabric.device_id(ChipId(fabric.shape().index(at)), core));
  }
  return devices;
}

// A front end needs only the count of devices and the axes to lay a mesh on, so a box of any fabric is a grid to it.
std::unique_ptr<const Pod> pod_of(const Shape& shape, int slices, const Pod& system, Stack stack) {
  Chip chip = system.device.chip();
  Layout layout = system.layout;
  layout.clear_faults();
  layout.set_slices(slices);
  if (shape != system.fabric.shape()) {
    layout.clear_topology();
    layout.clear_links();
    layout.clear_twisted();
    layout.set_shape(shape.text());
    layout.clear_wrap();
    for (int axis = 0; axis < kAxes; ++axis)
      layout.add_wrap(system.fabric.wrap()[axis] && shape[axis] == system.fabric.shape()[axis]);
    FabricSpec& spec = *chip.mutable_fabric();
    spec.clear_boardfly();
    spec.clear_cube_side();
    if (system.fabric.is_routed()) spec.set_torus_dimensions(kAxes);
  }
  return std::make_unique<const Pod>(chip, system.device.ideal(), std::move(layout), std::move(stack));
}

// As when it runs alone, a server is vLLM unless the scenario's stack has one.
Stack stack_of_server(const Pod& system) {
  if (system.stack.has_server() || system.stack.name() != default_stack().name()) return system.stack;
  Notices unheard;
  Stack stack = stack_on(default_serving_stack(), system.device.chip(), unheard);
  if (system.stack.has_flags()) stack.set_flags(system.stack.flags());
  return stack;
}

void check_job(const Job& job, const std::set<std::string>& earlier) {
  const Workload& workload = job.workload();
  if (workload.has_rl() || workload.has_fleet() || !workload.jobs().empty())
    throw InputError("workload", "a job must be one program or one server", "run this workload on its own");
  within("start", [&] { return to_duration(job.start()); });
  if (earlier.contains(job.name()))
    throw InputError("name", fmt::format("two jobs are named {}", in_quotes(job.name())), "rename one");
  for (const std::string& name : job.after()) {
    if (earlier.contains(name)) continue;
    throw InputError("after", fmt::format("no job before this one is named {}", in_quotes(name)),
                     earlier.empty() ? "list that job first" : suggest(name, {earlier.begin(), earlier.end()}));
  }
}

}  // namespace

JobSite site_of(const Job& job, const Pod& system, bool serves) {
  const Fabric& fabric = system.fabric;
  const Shape shape =
      job.has_box() ? within("box.shape", [&] { return Shape::parse(job.box().shape()); }) : fabric.shape();
  Allotment part{slices_of(job, fabric), devices_in(job.box(), shape, fabric)};
  const auto slices = static_cast<int>(part.slices.size());
  return {std::move(part), pod_of(shape, slices, system, serves ? stack_of_server(system) : system.stack)};
}

std::vector<JobSite> allot_chips(Workload& workload, const Pod& system) {
  if (workload.kind_case() != Workload::KIND_NOT_SET)
    throw InputError("jobs", "there is a workload beside the jobs", "make it one of the jobs");
  std::vector<JobSite> sites;
  std::vector<const Job*> owners(system.fabric.devices());
  std::set<std::string> names;
  for (Job& job : *workload.mutable_jobs()) {
    if (!job.has_name()) job.set_name(fmt::format("job{}", sites.size()));
    within(fmt::format("jobs[{}]", sites.size()), [&] {
      check_job(job, names);
      names.insert(job.name());
      const Allotment& part = sites.emplace_back(site_of(job, system, job.workload().has_serving())).part;
      for (const int slice : part.slices) {
        for (const DeviceId local : part.in_slice) {
          const DeviceId device(slice * system.fabric.devices_per_slice() + local);
          const Job* owner = std::exchange(owners[device], &job);
          if (owner == nullptr) continue;
          throw InputError("",
                           fmt::format("{} is already given to {}",
                                       system.fabric.describe(system.fabric.chip_of(device)), in_quotes(owner->name())),
                           "give each job its own `slices`, or its own `box`");
        }
      }
    });
  }
  return sites;
}

JobDrafts::JobDrafts(const ScenarioDraft& whole) : shared_(whole), written_(whole.document()) {
  shared_.values().clear_workload();
}

ScenarioDraft JobDrafts::of(const Job& job, int index) const {
  ScenarioDraft draft = shared_;
  *draft.values().mutable_workload() = job.workload();
  *draft.values().mutable_mesh_spec() = job.mesh_spec();
  draft.note_origin("workload", written_.nearest(job_field(index) + ".workload"));
  return draft;
}

}  // namespace podsim
