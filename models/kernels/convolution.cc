// A convolution runs as one matmul for each group, whose rows are the result's positions:
//
//   [batch x positions, taps x input channels] x [taps x input channels, output channels]
//
// The input is read once, not once for each tap. It leaves out the halos of blocks.
#include <fmt/format.h>

#include <algorithm>

#include "engine/base/quantity.h"
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

std::int64_t whole_count(double value) {
  if (value <= real(kLargestSize)) return static_cast<std::int64_t>(std::ceil(value));
  throw InputError("", "an array of this convolution is past the limit of 1 EiB", "check its sides and channels");
}

void check_sides(const Convolution& convolution) {
  const int dimensions = convolution.output_size();
  const auto check = [&](const char* field, int sides) {
    if (sides == dimensions) return;
    throw InputError(field,
                     fmt::format("`output` has {}, but `{}` has {}", format_count(dimensions, "side"), field, sides),
                     "give `output`, `window` and `stride` one number for each spatial dimension");
  };
  check("window", convolution.window_size());
  if (!convolution.stride().empty()) check("stride", convolution.stride_size());
  if (convolution.in_channels() % convolution.groups() != 0 || convolution.out_channels() % convolution.groups() != 0) {
    throw InputError("groups", fmt::format("the channels do not divide into {} groups", convolution.groups()),
                     "give a divisor of both `in_channels` and `out_channels`");
  }
}

}  // namespace

OpCost convolution_cost(const Convolution& convolution, const DeviceModel& device, Notices& notices) {
  constexpr double kRounding = 1e-6;
  check_sides(convolution);
  const double positions = real(convolution.batch()) * volume(convolution.output());
  const double inputs = positions * volume(convolution.stride()) * real(convolution.in_channels());
  const double channels = real(convolution.in_channels()) / real(convolution.groups());
  const double depth = volume(convolution.window()) * channels;
  const double width = bytes_per_element(convolution.dtype());
  const double flops = 2 * positions * depth * real(convolution.out_channels());
  const double real_share = convolution.has_flops() ? std::min(1.0, convolution.flops() / flops) : 1;

  Matmul matmul;
  matmul.set_batch(convolution.groups());
  matmul.set_m(whole_count(positions));
  matmul.set_k(whole_count(std::max(1.0, depth * real_share - kRounding)));
  matmul.set_n(convolution.out_channels() / convolution.groups());
  matmul.set_flops(convolution.has_flops() ? convolution.flops() : flops);
  matmul.set_dtype(convolution.dtype());
  matmul.set_precision(convolution.precision());
  matmul.set_lhs_bytes(convolution.has_lhs_bytes() ? convolution.lhs_bytes() : whole_count(inputs * width));
  matmul.set_rhs_bytes(convolution.has_rhs_bytes() ? convolution.rhs_bytes()
                                                   : whole_count(depth * real(convolution.out_channels()) * width));
  if (convolution.has_out_dtype()) matmul.set_out_dtype(convolution.out_dtype());
  if (convolution.has_out_bytes()) matmul.set_out_bytes(convolution.out_bytes());
  if (convolution.has_fused()) *matmul.mutable_fused() = convolution.fused();
  matmul.set_vector_ops(convolution.vector_ops());
  return matmul_cost(matmul, device, notices);
}

}  // namespace podsim
