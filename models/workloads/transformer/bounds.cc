#include "models/workloads/transformer/bounds.h"

#include <algorithm>

#include "models/kernels/kernel_cost.h"
#include "models/workloads/transformer/stage.h"

namespace podsim {
namespace {

// Sums over ops, with repeats multiplied in.
struct Tally {
  double core_seconds = 0;
  double received_bytes = 0;  // From other chips.
  double allocated_bytes = 0;
};

template <typename Ops>
void add_up(const Ops& list, double times, const TransformerStep& step, const DeviceModel& device, Tally& tally) {
  Warnings unheard;
  for (const Op& op : list) {
    if (op.has_repeat())
      add_up(op.repeat().ops(), times * static_cast<double>(op.repeat().times()), step, device, tally);
    if (const auto cost = kernel_cost(op, device, unheard); cost && !op.has_lookup() && !op.compute().background())
      tally.core_seconds += times * device.seconds_alone(*cost);
    tally.allocated_bytes += times * static_cast<double>(op.allocate());
    double members = 1;
    for (const std::string& axis : op.collective().axes()) members *= step.size_of(axis);
    const double from_elsewhere = std::max(0.0, 1 - device.chip().fabric().devices_per_chip() / members);
    tally.received_bytes += times * from_elsewhere * static_cast<double>(op.collective().size());
  }
}

}  // namespace

// A stage's core runs one op at a time, and begins only when a microbatch has passed the stages before it, to which the
// last microbatch's gradients must return.
StepBounds least_of_step(const TransformerStep& step, const DeviceModel& device, double ici_inflow) {
  const bool is_uniform = count_kinds(layers_of(step.model)).size() == 1;
  const int microbatches = step.work.microbatches();
  StepBounds least;
  double earlier_stages = 0;
  Tally pass;
  for (int index = 0; index < step.stage; ++index) {
    // Among equal layers, no stage in the middle has less to do than the last of them.
    const bool is_middle = is_uniform && index > 0 && index + 1 < step.stage;
    if (!is_middle || index == 1) {
      const Stage stage(step, is_middle ? step.stage - 2 : index);
      Tally held;
      add_up(stage.allocations(), 1, step, device, held);
      pass = {};
      add_up(stage.forward(), 1, step, device, pass);
      const int in_flight = is_middle ? 1 : std::min(microbatches, step.stage - index);
      least.hbm_bytes = std::max(least.hbm_bytes, held.allocated_bytes + in_flight * pass.allocated_bytes);
      if (step.trains()) add_up(stage.backward(false), 1, step, device, pass);
    }
    least.seconds = std::max({least.seconds, earlier_stages + microbatches * pass.core_seconds,
                              microbatches * pass.received_bytes / ici_inflow});
    earlier_stages += pass.core_seconds;
  }
  return least;
}

}  // namespace podsim
