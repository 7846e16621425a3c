// Linear attention and state-space layers. A head's state stays on the chip while its sequence's tokens pass:
//
//   a few tokens   each one decays, reads and updates the state, on the vector unit
//   more tokens    each chunk of them is a few small matmuls, and a delta rule also inverts a triangular matrix
//   seconds      = launch + fill + sum over lengths of max(mxu, vector, bytes / HBM rate)
//
// A matmul that is smaller than the MXU takes as long as one that fills it, which is why these kernels run far below
// the peak. The backward pass makes the forward one again, and two gradients of each product.
#include <algorithm>
#include <cmath>
#include <utility>

#include "models/kernels/kernels.h"

namespace podsim {
namespace {

constexpr double kMostTokensOneByOne = 16;
constexpr double kStateBytes = 4;

// Where each channel has its own decay, the scores within this many tokens cannot be a matmul without overflowing.
constexpr double kExactlyDecayedTokens = 16;

class RecurrenceModel {
 public:
  RecurrenceModel(const Recurrence& recurrence, const DeviceModel& device, Notices& notices)
      : recurrence_(recurrence),
        device_(device),
        rate_(device.matrix_rate(recurrence.dtype(), DEFAULT, notices)),
        heads_(real(recurrence.heads())),
        key_heads_(recurrence.has_key_heads() ? real(recurrence.key_heads()) : heads_),
        key_dim_(real(recurrence.key_dim())),
        value_dim_(real(recurrence.value_dim())),
        passes_(recurrence.pass() == Recurrence::BACKWARD ? 3 : 1) {}

  void add(double sequences, double tokens) {
    const double state = key_dim_ * value_dim_;
    const double flops_per_number = recurrence_.rule() == Recurrence::DECAY ? 5 : 8;
    double mxu = 0;
    double vector_ops = tokens * heads_ * state * flops_per_number;
    if (tokens > kMostTokensOneByOne) {
      const double chunks = std::ceil(tokens / real(recurrence_.chunk()));
      mxu = chunks * chunk_flops() / rate_.peak;
      vector_ops = chunks * heads_ * chunk_vector_ops();
      total_.matmul_flops += std::max(1.0, passes_ - 1) * sequences * tokens * heads_ * state * flops_per_number;
    }
    mxu *= sequences * passes_;
    double vpu = sequences * passes_ * vector_ops / device_.vector_peak();
    if (rate_.on_vector_unit) vpu += std::exchange(mxu, 0);

    const double token_bytes =
        2 * (key_heads_ * key_dim_ + heads_ * value_dim_) * bytes_per_element(recurrence_.dtype());
    const double bytes = sequences * (passes_ * tokens * token_bytes + 2 * heads_ * state * kStateBytes);
    const Calibration& calibration = device_.calibration();
    total_.mxu_seconds += mxu;
    total_.vpu_seconds += vpu;
    total_.hbm_bytes += bytes;
    total_.core_seconds += std::max(
        {mxu / calibration.mxu_efficiency(), vpu / calibration.vpu_efficiency(), bytes / sustained_hbm_rate(device_)});
  }

  OpCost total() const {
    OpCost cost = total_;
    cost.latency = fill_seconds(cost.hbm_bytes, cost.core_seconds, device_);
    add_launch_and_traffic(cost, cost.hbm_bytes, device_);
    return cost;
  }

 private:
  double padded_flops(double m, double k, double n) const {
    const double side = device_.chip().mxu_side();
    return 2 * std::max<double>(m, device_.chip().mxu_load_rows()) * round_up(k, side) * round_up(n, side);
  }

  // The padded FLOPs of one chunk, over all heads.
  double chunk_flops() const {
    const double chunk = real(recurrence_.chunk());
    const double scores = padded_flops(chunk, key_dim_, chunk);
    const double weighing = padded_flops(chunk, chunk, value_dim_);
    const double reading = padded_flops(chunk, key_dim_, value_dim_);
    const double writing = padded_flops(key_dim_, chunk, value_dim_);
    if (recurrence_.rule() == Recurrence::DECAY) return key_heads_ * scores + heads_ * (weighing + reading + writing);
    // Each doubling of the inverse's reach takes two products.
    const double inverse = 2 * std::max(0.0, std::ceil(std::log2(chunk)) - 1) * padded_flops(chunk, chunk, chunk);
    return heads_ *
           (2 * scores + inverse + padded_flops(chunk, chunk, key_dim_) + 2 * weighing + 2 * reading + writing);
  }

  // Of one head: the decay of each pair of tokens, of the tokens themselves, and of the state.
  double chunk_vector_ops() const {
    constexpr double kDecayOps = kOpsPerTranscendental + 3;
    const double chunk = real(recurrence_.chunk());
    const double pairs = recurrence_.rule() == Recurrence::CHANNEL_DELTA
                             ? 2 * chunk * std::min(chunk, kExactlyDecayedTokens) * key_dim_
                             : chunk * round_up(chunk, kLanes);
    return kDecayOps * (pairs + chunk * (key_dim_ + value_dim_)) + 2 * key_dim_ * value_dim_;
  }

  const Recurrence& recurrence_;
  const DeviceModel& device_;
  DeviceModel::MatrixRate rate_;
  double heads_;
  double key_heads_;
  double key_dim_;
  double value_dim_;
  double passes_;
  OpCost total_;
};

}  // namespace

OpCost recurrence_cost(const Recurrence& recurrence, const DeviceModel& device, Notices& notices) {
  if (recurrence.key_heads() > recurrence.heads())
    throw InputError("key_heads", "there are more key heads than heads", "give the heads that are on one device");
  RecurrenceModel model(recurrence, device, notices);
  for (const Recurrence::Sequences& same : recurrence.sequences()) model.add(real(same.count()), real(same.tokens()));
  return model.total();
}

}  // namespace podsim
