#include "models/workloads/hlo/costs/matmul_shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/text.h"
#include "models/kernels/kernels.h"

namespace podsim::hlo {
namespace {

struct Malformed {};

struct Sides {
  double batch = 1;
  double m = 1;
  double k = 1;
  double n = 1;
  double channels = 1;  // The part of `k` that is no window.
  Convolution spatial;  // Only the dimensions along which a window really slides.
};

std::int64_t whole_side(double value) {
  return static_cast<std::int64_t>(std::clamp(std::ceil(value - 1e-9), 1.0, 0x1p60));
}

std::int64_t side(const ValueShape& shape, std::size_t dimension) {
  if (dimension >= shape.dimensions.size()) throw Malformed();
  return shape.dimensions[dimension];
}

double product_of(const ValueShape& shape, std::string_view dimensions) {
  double product = 1;
  for (const std::int64_t dimension : integers_in(dimensions)) product *= static_cast<double>(side(shape, dimension));
  return product;
}

Sides dot_sides(const Instruction& dot, const ValueShape& lhs, const ValueShape& rhs) {
  Sides sides{.batch = product_of(lhs, dot.attributes["lhs_batch_dims"]),
              .k = product_of(lhs, dot.attributes["lhs_contracting_dims"])};
  sides.m = lhs.count / sides.batch / sides.k;
  sides.n = rhs.count / sides.batch / sides.k;
  if (dot.opcode != "ragged-dot") return sides;
  // Each row meets one group's weights; or, in a gradient, each group sums over its own rows.
  if (const double groups = product_of(rhs, dot.attributes["rhs_group_dims"]); groups > 1) {
    return {sides.batch * groups, sides.m / groups, sides.k, sides.n / groups};
  }
  const double groups = std::max(1.0, dot.shape.count / (sides.batch * sides.m * sides.n));
  return {sides.batch * groups, sides.m, sides.k / groups, sides.n};
}

struct Window {
  std::int64_t size, stride, pad, input_dilation, kernel_dilation;
};

// The pairs of an output position and a tap that fall on a real input element, not on padding or a hole.
double real_taps(const Window& window, std::int64_t inputs, std::int64_t outputs) {
  constexpr std::int64_t kLargest = 1 << 24;
  const auto [least, most] = std::minmax({window.size, window.stride, window.input_dilation, window.kernel_dilation});
  if (least < 1 || most > kLargest || window.pad < -kLargest || window.pad > kLargest || inputs > kLargest * 256)
    throw Malformed();
  const std::int64_t period = window.input_dilation / std::gcd(window.stride, window.input_dilation);
  if (window.size * std::min(period, outputs) > kLargest * 16) throw Malformed();
  const std::int64_t last_input = (inputs - 1) * window.input_dilation;
  double taps = 0;
  for (std::int64_t tap = 0; tap < window.size; ++tap) {
    const std::int64_t start = tap * window.kernel_dilation - window.pad;
    if (start > last_input) break;
    std::int64_t first = start >= 0 ? 0 : (window.stride - 1 - start) / window.stride;
    const std::int64_t last = std::min(outputs - 1, (last_input - start) / window.stride);
    const std::int64_t give_up = std::min(last + 1, first + period);
    while (first < give_up && (start + first * window.stride) % window.input_dilation != 0) ++first;
    const std::int64_t hits = first < give_up ? (last - first) / period + 1 : 0;
    taps += static_cast<double>(hits);
  }
  return taps;
}

Sides convolution_sides(const Instruction& convolution, const ValueShape& lhs, const ValueShape& rhs) {
  const std::string_view labels = convolution.attributes["dim_labels"];  // As in b01f_01io->b01f.
  const std::size_t underscore = labels.find('_');
  const std::size_t arrow = labels.find("->");
  if (arrow == std::string_view::npos || underscore > arrow) throw Malformed();
  const std::string_view input = labels.substr(0, underscore);
  const std::string_view kernel = labels.substr(underscore + 1, arrow - underscore - 1);
  const std::string_view output = labels.substr(arrow + 2);

  const auto count = [&](std::string_view key) {
    return static_cast<double>(to_integer(convolution.attributes[key]).value_or(1));
  };
  const double groups = count("feature_group_count") * count("batch_group_count");
  if (groups < 1) throw Malformed();
  Sides sides{groups, static_cast<double>(side(convolution.shape, output.find('b'))),
              static_cast<double>(side(rhs, kernel.find('i'))),
              static_cast<double>(side(rhs, kernel.find('o'))) / groups};
  sides.channels = sides.k;
  for (std::size_t d = 0; d + 2 < input.size(); ++d) {
    const auto setting = [&](std::string_view key, std::size_t index, std::int64_t otherwise) {
      const auto values = integers_in(nested_value(convolution.attributes["window"], key));
      return index < values.size() ? values[index] : otherwise;
    };
    const Window window{setting("size", d, 1), setting("stride", d, 1), setting("pad", 2 * d, 0),
                        setting("lhs_dilate", d, 1), setting("rhs_dilate", d, 1)};
    const char label = static_cast<char>('0' + d);
    const std::int64_t inputs = side(lhs, input.find(label));
    const std::int64_t outputs = side(convolution.shape, output.find(label));
    const double taps = real_taps(window, inputs, outputs);
    // The TPU compiler writes a dot's batch and free dimensions as windows with one real tap for each output.
    const bool is_fake = window.size == outputs && taps == static_cast<double>(outputs);
    (!is_fake ? sides.m : inputs == 1 ? sides.n : sides.batch) *= static_cast<double>(outputs);
    if (!is_fake && outputs > 0) {
      sides.spatial.add_output(outputs);
      sides.spatial.add_window(window.size);
      sides.spatial.add_stride(window.stride);
    }
    sides.k *= outputs > 0 ? taps / static_cast<double>(outputs) : 0;
  }
  return sides;
}

// The TPU compiler writes dots as convolutions too. One has a real window if that has several taps for each of several
// outputs. Sides past any real array's are left to the matmul.
std::optional<Convolution> with_real_window(const Sides& sides, const Matmul& matmul) {
  Convolution convolution = sides.spatial;
  const double positions = volume(convolution.output());
  const double taps = volume(convolution.window());
  if (taps == 1 || positions == 1 || matmul.flops() == 0 || sides.batch * std::max(sides.channels, sides.n) > 0x1p50)
    return std::nullopt;
  convolution.set_batch(whole_side(sides.m / positions));
  convolution.set_groups(matmul.batch());
  convolution.set_in_channels(whole_side(sides.channels) * matmul.batch());
  convolution.set_out_channels(matmul.n() * matmul.batch());
  convolution.set_flops(matmul.flops());
  convolution.set_dtype(matmul.dtype());
  if (matmul.has_precision()) convolution.set_precision(matmul.precision());
  return convolution;
}

void set_type(const Instruction& instruction, const ValueShape& lhs, const ValueShape& rhs, Matmul& matmul,
              Notices& notices) {
  const auto width = [](const ValueShape& shape) { return shape.count > 0 ? shape.bytes / shape.count : 0; };
  matmul.set_dtype(matmul_type((width(rhs) > width(lhs) ? rhs : lhs).type, notices));
  const std::string asked = lower_case(
      fmt::format("{} {}", instruction.attributes["operand_precision"], instruction.attributes["algorithm"]));
  const auto asks = [&](std::string_view word) { return asked.find(word) != std::string::npos; };
  if (asks("highest") || asks("_x6") || asks("_x9") || asks("dot_f32_f32_f32")) {
    matmul.set_precision(HIGHEST);
  } else if (asks("high") || asks("_x3")) {
    matmul.set_precision(HIGH);
  }
}

}  // namespace

DataType matmul_type(std::string_view type, Notices& notices) {
  if (type == "bf16") return BF16;
  if (type == "f16") return F16;
  if (type == "f32") return F32;
  if (type.starts_with("f8") || type.starts_with("f6e")) return FP8;
  if (type.starts_with("f4")) return FP4;
  if (type == "s8" || type == "u8" || type == "pred") return INT8;
  if (type == "s4" || type == "u4" || type == "s2" || type == "u2") return INT4;
  if (type == "s32" || type == "u32") return INT32;
  notices.warn("substituted_type", fmt::format("matmuls of {} are costed as f32, which is too fast", type));
  return F32;
}

Op product_op(const Module& module, const Instruction& instruction, const ValueShape& lhs, const ValueShape& rhs,
              Notices& notices) {
  try {
    Sides sides{.k = 0};
    if (lhs.count > 0 && rhs.count > 0) {
      sides = instruction.opcode == "convolution" ? convolution_sides(instruction, lhs, rhs)
                                                  : dot_sides(instruction, lhs, rhs);
    }
    Op op;
    Matmul& matmul = *op.mutable_matmul();
    matmul.set_batch(whole_side(sides.batch));
    matmul.set_m(whole_side(sides.m));
    matmul.set_k(whole_side(sides.k));
    matmul.set_n(whole_side(sides.n));
    matmul.set_flops(std::round(2 * sides.batch * sides.m * sides.k * sides.n));
    if (!std::isfinite(matmul.flops())) throw Malformed();
    set_type(instruction, lhs, rhs, matmul, notices);
    if (auto convolution = with_real_window(sides, matmul)) *op.mutable_convolution() = std::move(*convolution);
    return op;
  } catch (const Malformed&) {
    throw module.error(
        instruction.name,
        fmt::format("the dimensions of this {} do not fit its operands, or pass a limit", instruction.opcode),
        "dump the module again; windows may have up to 2^24 taps");
  }
}

}  // namespace podsim::hlo
