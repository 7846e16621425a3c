// Laws that every kernel's cost obeys on every chip, tried on seeded random ops.
#include <gtest/gtest.h>

#include <cmath>
#include <string>

#include "engine/base/random.h"
#include "models/chips/catalog.h"
#include "models/chips/data_type.h"
#include "models/kernels/kernel_cost.h"

namespace podsim::test {
namespace {

using google::protobuf::Message;

constexpr int kSeeds = 4000;
constexpr double kTolerance = 1.01;

// Even in its logarithm, and half of the time a power of two.
std::int64_t size_up_to(double most, Random& draws) {
  const double exponent = draws.uniform(0, std::log2(most));
  return std::llround(std::exp2(draws.below(2) == 0 ? std::round(exponent) : exponent));
}

// The sizes that may grow are added to `sizes`.
Op random_op(DataType type, Random& draws, std::vector<std::string>& sizes) {
  Op op;
  if (const int kind = draws.below(3); kind == 0) {
    Matmul& matmul = *op.mutable_matmul();
    matmul.set_dtype(type);
    matmul.set_batch(size_up_to(8, draws));
    matmul.set_m(size_up_to(1e5, draws));
    matmul.set_k(size_up_to(1e5, draws));
    matmul.set_n(size_up_to(1e5, draws));
    matmul.mutable_fused()->set_lhs_vector_ops(static_cast<double>(draws.below(9) * matmul.m() * matmul.k()));
    matmul.set_vector_ops(matmul.fused().lhs_vector_ops());
    sizes = {"batch", "m", "k", "n"};
  } else if (kind == 1) {
    GroupedMatmul& grouped = *op.mutable_grouped_matmul();
    grouped.set_dtype(type);
    grouped.set_rows(size_up_to(1e6, draws));
    grouped.set_groups(size_up_to(256, draws));
    grouped.set_k(size_up_to(2e4, draws));
    grouped.set_n(size_up_to(2e4, draws));
    grouped.set_pass(static_cast<GroupedMatmul::Pass>(draws.below(3)));
    grouped.set_megacore(draws.below(2) == 0);
    grouped.set_laid_out(true);  // A size that needs a copy is more work than the next that needs none.
    sizes = {"rows", "groups", "k", "n"};
  } else {
    Attention& attention = *op.mutable_attention();
    attention.set_dtype(type);
    attention.set_batch(size_up_to(64, draws));
    attention.set_kv_heads(size_up_to(8, draws));
    attention.set_heads(attention.kv_heads() * size_up_to(16, draws));
    attention.set_head_dim(size_up_to(512, draws));
    attention.set_queries(size_up_to(3e4, draws));
    attention.set_keys(2 * attention.queries() + size_up_to(1e5, draws));
    attention.set_causal(draws.below(2) == 0);
    attention.set_paged(draws.below(3) == 0);
    attention.set_static_grid(draws.below(4) == 0);
    if (!attention.paged()) attention.set_pass(static_cast<Attention::Pass>(draws.below(4)));
    sizes = {"batch", "heads", "head_dim", "queries", "keys"};
    if (draws.below(3) == 0) {
      attention.set_window(size_up_to(1e4, draws));
      sizes.emplace_back("window");
    }
  }
  return op;
}

// Multiplies a number by up to two.
void grow(Message& message, const std::string& name, Random& draws) {
  const auto* field = message.GetDescriptor()->FindFieldByName(name);
  const auto& fields = *message.GetReflection();
  const double factor = 1 + std::pow(draws.uniform(), 3);
  if (field->type() == google::protobuf::FieldDescriptor::TYPE_DOUBLE)
    return fields.SetDouble(&message, field, fields.GetDouble(message, field) * factor);
  fields.SetInt64(&message, field,
                  std::llround(std::ceil(static_cast<double>(fields.GetInt64(message, field)) * factor)));
}

double seconds_on(const DeviceModel& device, const Op& op) {
  Notices unheard;
  return device.seconds_alone(kernel_cost(op, device, unheard).value());
}

// Calls `law` with a device, an op, its sizes and the stream that they were drawn from.
template <typename Law>
void for_random_ops(Law law) {
  for (const Chip& chip : all_chips()) {
    const DeviceModel device(chip, false);
    for (int seed = 0; seed < kSeeds / std::ssize(all_chips()) && !testing::Test::HasFailure(); ++seed) {
      Random draws(seed, chip.listed_at());
      std::vector<std::string> sizes;
      const Op op = random_op(usual_type(chip), draws, sizes);
      SCOPED_TRACE(chip.name() + ", seed " + std::to_string(seed) + ": " + op.ShortDebugString());
      law(device, op, sizes, draws);
    }
  }
}

TEST(KernelLaws, NoOpBeatsItsRoofline) {
  for_random_ops([](const DeviceModel& device, const Op& op, const auto&, Random&) {
    Notices unheard;
    const OpCost cost = kernel_cost(op, device, unheard).value();
    EXPECT_GE(device.seconds_alone(cost), cost.matmul_flops / device.reference_peak());
    EXPECT_GE(device.seconds_alone(cost), cost.hbm_bytes / device.hbm_bandwidth());
    EXPECT_TRUE(std::isfinite(device.seconds_alone(cost)));
  });
}

TEST(KernelLaws, LessWorkIsNeverSlower) {
  for_random_ops([](const DeviceModel& device, const Op& op, const auto& sizes, Random& draws) {
    for (const std::string& size : sizes) {
      Op more = op;
      grow(*Op::GetReflection()->MutableMessage(&more, Op::descriptor()->FindFieldByNumber(op.action_case())), size,
           draws);
      if (const std::int64_t groups = more.attention().kv_heads(); groups > 0)
        more.mutable_attention()->set_heads((more.attention().heads() + groups - 1) / groups * groups);
      EXPECT_LE(seconds_on(device, op), kTolerance * seconds_on(device, more)) << more.ShortDebugString();
    }
  });
}

TEST(KernelLaws, BetterHardwareIsNeverSlower) {
  for_random_ops([](const DeviceModel& device, const Op& op, const auto&, Random& draws) {
    const std::string peak = "peak_" + name_of(usual_type(device.chip()));
    for (const char* figure : {peak.c_str(), "peak_vector", "hbm_bandwidth", "on_chip_memory", "clock"}) {
      Chip better = device.chip();
      better.clear_sources();
      grow(better, figure, draws);
      EXPECT_LE(seconds_on(DeviceModel(better, false), op), kTolerance * seconds_on(device, op)) << figure;
    }
    EXPECT_LE(seconds_on(DeviceModel(device.chip(), true), op), seconds_on(device, op));
  });
}

}  // namespace
}  // namespace podsim::test
