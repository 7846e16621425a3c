#include "models/workloads/profile/bodiless_fusion.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "models/program/ops.h"
#include "models/workloads/hlo/costs/tiling.h"

namespace podsim {
namespace {

// The share of a matmul fusion's FLOPs that may be elementwise.
constexpr double kMostElementwise = 0.15;

// How much of one array a fusion reads or writes.
struct Access {
  const hlo::ValueShape* shape;
  bool is_result;
  double share = 1;

  double count() const { return shape->count * share; }
  double bytes() const { return shape->padded_bytes * share; }
  bool is_in_hbm() const { return shape->space == compiler::MemorySpace::kHbm; }
};

// A collective that runs beside a matmul passes its buffers through the fusion. In the result they come between the
// matmul's own arrays and the semaphores; among the operands they come before the semaphores.
void drop_collective_context(std::vector<const hlo::ValueShape*>& operands,
                             std::vector<const hlo::ValueShape*>& results) {
  const auto is_semaphore = [](const hlo::ValueShape* array) {
    return array->type == "s32" && array->count == 2 && array->tile[0].length == 1 &&
           array->space != compiler::MemorySpace::kHbm;
  };
  const auto in = std::ranges::find_if(operands, is_semaphore);
  const auto out = std::ranges::find_if(results, is_semaphore);
  if (in == operands.end() || out == results.end()) return;
  const auto is_passed = [&](const hlo::ValueShape* result) {
    return std::any_of(operands.begin(), in,
                       [&](const auto* operand) { return operand->dimensions == result->dimensions; });
  };
  auto first = out;
  for (int buffers = 0; buffers < 3 && first - results.begin() > 1 && is_passed(*std::prev(first)); ++buffers) --first;
  results.erase(first, results.end());
  operands.erase(operands.begin(), in);
}

// If fewer bytes are accessed than the arrays hold, the fusion takes slices of the largest ones.
std::vector<Access> accesses_of(const LoneInstruction& lone, double accessed) {
  std::vector<const hlo::ValueShape*> operands = lone.operands();
  std::vector<const hlo::ValueShape*> results = lone.results();
  drop_collective_context(operands, results);
  std::vector<Access> all;
  for (const auto* arrays : {&operands, &results}) {
    for (const hlo::ValueShape* array : *arrays) {
      if (array->bytes > 0) all.push_back({array, arrays == &results});
    }
  }
  std::ranges::stable_sort(all, [](const auto& a, const auto& b) { return a.shape->bytes < b.shape->bytes; });
  if (accessed <= 0) return all;

  // A result is whole, unless it is an operand that is updated in place.
  const auto may_be_sliced = [&](const Access& access) {
    return !access.is_result || std::ranges::any_of(operands, [&](const hlo::ValueShape* operand) {
      return operand->dimensions == access.shape->dimensions;
    });
  };
  double sharers = 0;
  for (const Access& access : all) may_be_sliced(access) ? ++sharers : accessed -= access.shape->bytes;
  for (Access& access : all) {
    if (!may_be_sliced(access)) continue;
    const double bytes = std::clamp(accessed / sharers--, 0.0, access.shape->bytes);
    access.share = bytes / access.shape->bytes;
    accessed -= bytes;
  }
  return all;
}

// The products of all subsets of an array's sides.
std::set<double> side_products(const hlo::ValueShape& array) {
  constexpr std::size_t kMostProducts = 256;
  std::set<double> products = {1};
  for (const std::int64_t side : array.dimensions) {
    if (products.size() > kMostProducts) break;
    for (const double product : std::set(products)) products.insert(product * static_cast<double>(side));
  }
  return products;
}

struct RecoveredMatmul {
  ops::Sides sides;
  const Access* lhs = nullptr;
  const Access* rhs = nullptr;
  const Access* out = nullptr;

  double products() const { return sides.batch * sides.m * sides.k * sides.n; }
};

// Two arrays of a matmul share one side, so the product of their sizes is that side times the multiply-adds. Of the
// pairs for which this holds, the best explains most FLOPs and has a third array that fits.
std::optional<RecoveredMatmul> recover_matmul(const std::vector<Access>& arrays, double products) {
  constexpr std::size_t kMostArrays = 12;
  const auto largest = std::span(arrays).last(std::min(arrays.size(), kMostArrays));
  std::map<const Access*, std::set<double>> sides;
  for (const Access& own : largest) sides[&own] = side_products(*own.shape);
  const auto find = [&](bool is_result, double count, const Access* other) -> const Access* {
    const auto found = std::ranges::find_if(largest, [&](const Access& own) {
      return &own != other && own.is_result == is_result && sides[&own].contains(count);
    });
    return found == largest.end() ? nullptr : &*found;
  };
  std::optional<RecoveredMatmul> best;
  const auto merit = [](const RecoveredMatmul& own) {
    return std::tuple(own.rhs != nullptr && own.out != nullptr, own.products(), -own.sides.batch,
                      std::min({own.sides.m, own.sides.k, own.sides.n}));
  };
  const auto consider = [&](const RecoveredMatmul& own) {
    const bool is_near = own.products() <= 1.001 * products && own.products() >= (1 - kMostElementwise) * products;
    if (is_near && (!best || merit(own) > merit(*best))) best = own;
  };
  for (const Access& lhs : largest) {
    if (lhs.is_result) continue;
    const std::set<double>& own_sides = sides[&lhs];
    for (const Access& other : largest) {
      if (&other == &lhs) continue;
      const std::set<double>& other_sides = sides[&other];
      for (const double shared : own_sides) {
        if (!other_sides.contains(shared)) continue;
        const double rest = lhs.shape->count / shared;
        const double n = other.shape->count / shared;
        if (!other.is_result) {
          consider({{rest, shared, n}, &lhs, &other, find(true, rest * n, nullptr)});
          continue;
        }
        consider({{shared, rest, n}, &lhs, find(false, rest * n, &lhs), &other});
        for (const double batch : own_sides) {
          if (batch == 1 || std::fmod(shared, batch) != 0 || shared * rest * n > 1.001 * products) continue;
          if (const Access* rhs = find(false, batch * rest * n, &lhs))
            consider({{shared / batch, rest, n, batch}, &lhs, rhs, &other});
        }
      }
    }
  }
  return best;
}

// A convolution with a window fits no pair, and nor does a matmul of pieces that are joined within the fusion. The
// result's minor dimension is taken as n, and k follows from the FLOPs.
RecoveredMatmul matmul_by_result(const std::vector<Access>& arrays, double products) {
  RecoveredMatmul found{{1, std::max(1.0, products), 1}};
  for (const Access& array : arrays) {
    if (array.is_result) found.out = &array;
    if (!array.is_result) found.rhs = std::exchange(found.lhs, &array);
  }
  if (found.out == nullptr || found.out->shape->dimensions.empty()) return found;
  const hlo::ValueShape& out = *found.out->shape;
  const auto n = static_cast<double>(out.dimensions[out.tile[0].dimension]);

  // A little more than whole tiles is the elementwise work.
  constexpr double kTile = 128;
  const double k = std::max(1.0, std::floor(products / out.count));
  const double in_tiles = std::floor(k / kTile) * kTile;
  found.sides = {out.count / n, in_tiles >= (1 - kMostElementwise) * k ? in_tiles : k, n};
  return found;
}

// XLA multiplies floating-point numbers as bf16 unless it is asked for more, and narrow types only by their like.
DataType matmul_type(const RecoveredMatmul& matmul) {
  const auto are_both = [&](std::string_view prefix) {
    return matmul.lhs != nullptr && matmul.rhs != nullptr && matmul.lhs->shape->type.starts_with(prefix) &&
           matmul.rhs->shape->type.starts_with(prefix);
  };
  return are_both("s8") ? INT8 : are_both("f8") ? FP8 : BF16;
}

Op matmul_fusion(const std::vector<Access>& arrays, double flops) {
  const RecoveredMatmul found = recover_matmul(arrays, flops / 2).value_or(matmul_by_result(arrays, flops / 2));
  Op op;
  Matmul& matmul = *op.mutable_matmul();
  matmul.set_m(ops::whole(found.sides.m));
  matmul.set_k(ops::whole(found.sides.k));
  matmul.set_n(ops::whole(found.sides.n));
  matmul.set_batch(ops::whole(found.sides.batch));
  matmul.set_dtype(matmul_type(found));
  matmul.set_vector_ops(std::max(0.0, flops - 2 * found.products()));
  const auto bytes = [](const Access* array) { return array == nullptr ? 0 : ops::whole(array->bytes()); };
  const auto is_on_chip = [](const Access* array) { return array != nullptr && !array->is_in_hbm(); };
  matmul.set_lhs_bytes(bytes(found.lhs));
  matmul.set_rhs_bytes(bytes(found.rhs));
  matmul.set_out_bytes(bytes(found.out));
  Matmul::Fused& fused = *matmul.mutable_fused();
  fused.set_lhs_on_chip(is_on_chip(found.lhs));
  fused.set_rhs_on_chip(is_on_chip(found.rhs));
  fused.set_out_on_chip(is_on_chip(found.out));
  double others = 0;
  for (const Access& array : arrays) {
    if (array.is_in_hbm() && &array != found.lhs && &array != found.rhs && &array != found.out) others += array.bytes();
  }
  fused.set_other_bytes(ops::whole(others));
  return op;
}

// The fusion's loop runs over its largest array. Operands of that size in other layouts must be moved into that of the
// result, and a result that lacks just the lanes' dimension has been reduced along them.
compiler::Work loop_work(const std::vector<Access>& arrays, double flops) {
  if (arrays.empty()) return {flops};
  const auto is_smaller = [](const Access& a, const Access& b) {
    return std::pair(a.count(), a.is_result) < std::pair(b.count(), b.is_result);
  };
  const Access& largest = *std::ranges::max_element(arrays, is_smaller);
  const hlo::ValueShape& loop = *largest.shape;
  const auto lanes = loop.dimensions.empty() ? 1 : static_cast<double>(loop.dimensions[loop.tile[0].dimension]);
  compiler::Work work{flops * hlo::register_spread(loop)};
  for (const Access& array : arrays) {
    if (array.is_result && lanes > 1 && array.shape->count * lanes == loop.count)
      work.lane_reductions += array.shape->count;
    if (array.is_result || array.shape->count != loop.count) continue;
    const compiler::Work moves = hlo::relayout_work(*array.shape, loop);
    work.relaid_bytes += largest.share * moves.relaid_bytes;
    work.vector_ops = std::max(work.vector_ops, largest.share * moves.vector_ops);
  }
  return work;
}

Op vector_fusion(const std::vector<Access>& arrays, double flops) {
  double hbm = 0;
  double written = 0;
  double on_chip = 0;
  for (const Access& array : arrays) {
    (array.is_in_hbm() ? hbm : on_chip) += array.bytes();
    if (array.is_in_hbm() && array.is_result) written += array.bytes();
  }
  const compiler::Work work = loop_work(arrays, flops);
  Op op;
  Compute& compute = *op.mutable_compute();
  compute.set_bytes(ops::whole(hbm));
  if (hbm > 0) compute.set_written_bytes(ops::whole(written));
  if (on_chip > 0) compute.set_on_chip_bytes(ops::whole(on_chip));
  if (work.vector_ops > 0) compute.set_vector_ops(work.vector_ops);
  if (work.relaid_bytes > 0) compute.set_relaid_bytes(ops::whole(work.relaid_bytes));
  if (work.lane_reductions > 0) compute.set_lane_reductions(work.lane_reductions);
  return op;
}

}  // namespace

Op bodiless_fusion(const LoneInstruction& lone, std::string_view category, const StaticCounts& counts) {
  const std::vector<Access> arrays = accesses_of(lone, counts.bytes);
  if (category.starts_with("convolution") && counts.flops > 0) return matmul_fusion(arrays, counts.flops);
  Op op = vector_fusion(arrays, counts.flops);

  // The custom fusions that are no collectives gather or scatter by an operand of indices.
  const auto indices = std::ranges::find_if(arrays, [](const Access& array) {
    return !array.is_result && array.shape->type == "s32" && array.shape->count > 1;
  });
  if (lone.instruction().attributes["kind"] == "kCustom" && indices != arrays.end()) {
    op.mutable_compute()->set_gathered(true);
    op.mutable_compute()->set_pieces(ops::whole(indices->shape->count));
  }
  return op;
}

}  // namespace podsim
