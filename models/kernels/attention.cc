// Attention, as splash, flash and ragged paged attention run it: over blocks of queries and keys, skipping the blocks
// that are masked whole. For the sequences of each length:
//
//   core    = scores x max(mxu, softmax slots / vector rate) + masked scores x mask slots / vector rate
//             + (steps x block cycles + registers of a cache x unpack cycles) / clock
//   seconds = launch + fill + copies + sum over lengths of max(core, bytes / HBM rate)
//
// `scores` are those of all visited blocks, and `mxu` is the time of one score's products, with each head size padded
// to the MXU's side. The copies transpose [batch, tokens, heads, size] arrays, and sum the parts of the queries'
// gradient. Well-tuned blocks are the fastest of a few.
//
// It leaves out biases, soft caps, dropout, and the softmax's statistics in HBM.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "models/kernels/kernel_cost.h"
#include "models/kernels/kernels.h"

namespace podsim {
namespace {

struct Lengths {
  double count;
  double queries;
  double keys;
};

// 128 x 8192 suits a few queries on a long cache. The last is taken to fit on any chip.
constexpr std::array<AttentionBlock, 6> kTunedBlocks = {
    {{1024, 1024}, {2048, 2048}, {128, 8192}, {512, 512}, {256, 256}, {128, 128}}};

// Shrinks each side of the block to a multiple of 128 that divides its length, if there is one.
AttentionBlock dividing(const AttentionBlock& block, double queries, double keys) {
  const auto side_for = [](double length, double most) {
    if (std::fmod(length, kLanes) != 0) return most;
    while (std::fmod(length, most) != 0) most -= kLanes;
    return most;
  };
  return {side_for(queries, block.queries), side_for(keys, block.keys)};
}

// How many of a pass's products have the keys' size, and how many the values'.
struct Products {
  double of_keys;
  double of_values;
};

Products products_of(Attention::Pass pass) {
  switch (pass) {
    case Attention::FORWARD: return {1, 1};
    case Attention::QUERY_GRADIENT: return {2, 1};
    case Attention::KEY_VALUE_GRADIENT: return {2, 2};
    case Attention::BACKWARD: break;
  }
  return {3, 2};
}

class AttentionModel {
 public:
  AttentionModel(const Attention& attention, const DeviceModel& device, Notices& notices)
      : attention_(attention),
        device_(device),
        rate_(device.matrix_rate(attention.dtype(), DEFAULT, notices)),
        products_(products_of(attention.pass())),
        heads_(real(attention.heads())),
        kv_heads_(attention.has_kv_heads() ? real(attention.kv_heads()) : heads_),
        key_dim_(real(attention.head_dim())),
        value_dim_(attention.has_value_dim() ? real(attention.value_dim()) : key_dim_),
        window_(attention.has_window() ? real(attention.window()) : std::numeric_limits<double>::infinity()),
        width_(bytes_per_element(attention.dtype())),
        kv_width_(attention.has_kv_dtype() ? bytes_per_element(attention.kv_dtype()) : width_) {}

  // Sequences of different lengths run one after another.
  void add(const Lengths& lengths, Notices& notices) {
    const bool is_given = attention_.has_block_queries() || attention_.has_block_keys();
    if (is_given)
      warn_unless_blocks_fit("an attention kernel", bytes_on_chip(grid_of(given_block(), lengths).block), device_,
                             notices);
    const OpCost own = is_given ? cost_in(given_block(), lengths) : well_tuned(lengths);
    for (const auto part :
         {&OpCost::mxu_seconds, &OpCost::weight_wait_seconds, &OpCost::vpu_seconds, &OpCost::core_seconds,
          &OpCost::own_seconds, &OpCost::on_chip_seconds, &OpCost::fixed_seconds, &OpCost::hbm_bytes})
      total_.*part += own.*part;
    array_bytes_ += lengths.count * (heads_ * lengths.queries * query_bytes() +
                                     kv_heads_ * std::min(lengths.keys, window_) * key_bytes());
    total_.matmul_flops += 2 * lengths.count * heads_ * unmasked_pairs(lengths) *
                           (products_.of_keys * key_dim_ + products_.of_values * value_dim_);
  }

  OpCost total() const {
    OpCost cost = total_;
    cost.latency = fill_seconds(attention_.cache_on_chip() ? cost.hbm_bytes : array_bytes_, cost.core_seconds, device_);
    add_launch_and_traffic(cost, cost.hbm_bytes, device_);
    return cost;
  }

 private:
  // The blocks of one head of one sequence.
  struct Grid {
    AttentionBlock block;  // No larger than the sequence needs.
    double visited;        // Scores in blocks that run.
    double masked;         // Of those, scores in blocks that a mask is applied to.
    double all;            // Scores in the blocks that a static grid steps over.
  };

  bool is_forward() const { return attention_.pass() == Attention::FORWARD; }

  // A paged kernel puts the query heads that share a KV head into the rows of one product.
  double stacked_heads() const { return attention_.paged() ? heads_ / kv_heads_ : 1; }

  // The gradients' kernels keep each head's features in whole registers. A forward kernel may keep its tokens there.
  double stored(double size) const { return is_forward() ? size : round_up(size, kLanes); }
  double query_bytes() const { return (stored(key_dim_) + stored(value_dim_)) * width_; }  // With its output.
  double key_bytes() const {
    return (stored(key_dim_) + (attention_.shared_kv() ? 0 : stored(value_dim_))) * kv_width_;
  }

  double unmasked_pairs(const Lengths& lengths) const {
    const double seen = std::min(lengths.keys, window_);
    const double rising = attention_.causal() ? std::max(0.0, seen - (lengths.keys - lengths.queries)) : 0;
    return attention_.density() * (lengths.queries * seen - rising * (rising - 1) / 2);
  }

  AttentionBlock given_block() const {
    const double queries = real(attention_.has_block_queries() ? attention_.block_queries() : attention_.block_keys());
    return {queries, attention_.has_block_keys() ? real(attention_.block_keys()) : queries};
  }

  // A block's scores must fit in a core's memory, and so must two buffers of its keys and values.
  double bytes_on_chip(const AttentionBlock& block) const {
    const double buffers = 2 * block.keys * key_bytes() * (attention_.paged() ? kv_heads_ : 1);
    return block.queries * scored_keys(block) * kAccumulatorBytes + buffers;
  }

  double scored_keys(const AttentionBlock& block) const {
    return attention_.has_block_compute_keys() ? std::min(block.keys, real(attention_.block_compute_keys()))
                                               : block.keys;
  }
  bool fits(const AttentionBlock& block) const { return bytes_on_chip(block) <= device_.kernel_memory(); }

  OpCost well_tuned(const Lengths& lengths) const {
    // Decoding moves the same bytes in any blocks, so none is faster than the first that only waits for HBM.
    const bool has_fixed_bytes = attention_.paged() && lengths.queries <= kTunedBlocks.back().queries;
    OpCost best{.core_seconds = std::numeric_limits<double>::infinity()};
    const auto consider = [&](const AttentionBlock& block) {
      const OpCost cost = cost_in(block, lengths);
      if (cost.core_seconds < best.core_seconds) best = cost;
    };
    for (const AttentionBlock& block : kTunedBlocks) {
      if (!fits(block) && &block != &kTunedBlocks.back()) continue;
      consider(block);
      if (const AttentionBlock own = dividing(block, lengths.queries, lengths.keys);
          !attention_.paged() && own != block)
        consider(own);
      if (has_fixed_bytes && best.core_seconds <= best.hbm_bytes / sustained_hbm_rate(device_)) break;
    }
    return best;
  }

  // The diagonal of a causal mask, and the far edge of a window, each cross one band of blocks.
  Grid grid_of(const AttentionBlock& wanted, const Lengths& lengths) const {
    // A paged kernel is compiled before its lengths are known, so it cannot shorten a block that it was given.
    const bool is_fixed = attention_.paged() && attention_.has_block_keys();
    const AttentionBlock block{std::min(wanted.queries, lengths.queries),
                               is_fixed ? wanted.keys : std::min(wanted.keys, round_up(lengths.keys, kLanes))};
    const double queries = round_up(lengths.queries, block.queries);
    const double keys = round_up(lengths.keys, block.keys);
    const double band = std::max(wanted.queries, wanted.keys);
    const auto visited_within = [&](double seen) {
      const double rising = attention_.causal() ? std::clamp(seen - (keys - queries), 0.0, seen) : 0;
      return attention_.density() * (queries * seen - std::max(0.0, rising * (rising - band) / 2));
    };
    const double seen = attention_.has_window() ? std::min(keys, round_up(window_, wanted.keys) + band) : keys;
    const double visited = visited_within(seen);
    const double diagonal = attention_.causal() ? queries * band : 0;
    const double far_edge = std::min(queries * band, visited_within(keys) - visited);  // Only where it cuts keys off.
    // A static grid is cut down to the window, except where the queries' gradient has a part for every block of keys.
    const bool is_whole = attention_.static_grid() && attention_.pass() == Attention::BACKWARD;
    return {.block = block,
            .visited = visited,
            .masked = attention_.paged() ? visited : std::min(visited, diagonal + far_edge),
            .all = queries * (is_whole ? keys : seen)};
  }

  // With megacore, the two cores share the parallel dimensions of the kernel's grid.
  double cores_used(const Lengths& lengths) const {
    if (attention_.paged()) return device_.cores();
    const double parts = lengths.count * (is_forward() || attention_.megacore() ? heads_ : 1);
    return parts / std::ceil(parts / device_.cores());
  }

  // Without the launch and the fill. Its `core_seconds` include the waits for HBM.
  OpCost cost_in(const AttentionBlock& block, const Lengths& lengths) const {
    const Calibration& calibration = device_.calibration();
    const Grid grid = grid_of(block, lengths);
    const double heads = lengths.count * heads_;
    const double scores = heads * grid.visited;

    const double side = device_.chip().mxu_side();
    const double flops =
        2 * scores * (products_.of_keys * round_up(key_dim_, side) + products_.of_values * round_up(value_dim_, side));
    const double rows = grid.block.queries * stacked_heads();
    const double streaming = flops * std::max(rows, kSublanes) / rows / rate_.peak;
    const double mxu = std::max(streaming, flops * device_.chip().mxu_load_rows() / rows / rate_.peak);
    const double sustained_mxu = mxu / efficiency_of(rate_, calibration);
    // Where a block's keys are scored in parts, each further part rescales and adds to the accumulators once more.
    const double further_sums = 2 * value_dim_ * (1 / scored_keys(grid.block) - 1 / grid.block.keys);
    const double softmax = scores * (calibration.softmax_slots() + further_sums) / device_.vector_peak();
    const double masking = heads * grid.masked * calibration.mask_slots() / device_.vector_peak();
    const double work = std::max({sustained_mxu, flops * partial_sum_seconds(rate_.peak, device_), softmax}) + masking;

    const double step_cycles = calibration.block_cycles() + attention_.step_cycles() +
                               (attention_.static_grid() ? calibration.static_grid_cycles() : 0);
    const double steps = (attention_.paged() ? lengths.count : heads) *
                         (attention_.static_grid() ? grid.all : grid.visited) / grid.block.queries / grid.block.keys;
    const double registers =
        lengths.count * kv_heads_ * grid.visited / grid.block.queries * key_bytes() / kRegisterBytes;
    const double cores = cores_used(lengths);
    const double stepping = seconds_of_cycles(steps * step_cycles, device_) / cores;
    const double unpacking = seconds_of_cycles(registers * attention_.unpack_cycles(), device_) / cores;
    const double core = work * device_.cores() / cores + stepping + unpacking;

    const double bytes = kernel_bytes(grid, lengths);
    OpCost cost{.vpu_seconds = std::min(core, softmax + masking) * calibration.vpu_efficiency(),
                .core_seconds = std::max(core, bytes / sustained_hbm_rate(device_)),
                .weight_wait_seconds = mxu - streaming,
                .own_seconds = core,
                .on_chip_seconds = unpacking,
                .fixed_seconds = stepping,
                .hbm_bytes = bytes};
    if (!rate_.on_vector_unit) cost.mxu_seconds = mxu;
    if (!attention_.heads_first() && !attention_.paged()) add_copies(cost, grid, lengths);
    return cost;
  }

  // A fused backward pass writes one part of the queries' gradient for each block of keys.
  double gradient_part_bytes(const Grid& grid, const Lengths& lengths) const {
    if (attention_.pass() != Attention::BACKWARD) return 0;
    return lengths.count * heads_ * grid.all / grid.block.keys * stored(key_dim_) * width_;
  }

  // One side of the grid stays on the chip, and the other is read again for each of its blocks.
  double kernel_bytes(const Grid& grid, const Lengths& lengths) const {
    const double queries = lengths.count * heads_ * lengths.queries * query_bytes();
    const double per_key = lengths.count * kv_heads_ * key_bytes();
    if (attention_.paged()) {
      // It reads only the pages that a block of queries sees, and appends the new keys.
      const double seen = std::min(lengths.keys, window_ + grid.block.queries - 1) * attention_.density();
      const double read =
          std::min(grid.visited / grid.block.queries, std::ceil(lengths.queries / grid.block.queries) * seen);
      return queries + per_key * ((attention_.cache_on_chip() ? 0 : read) + lengths.queries);
    }
    if (is_forward() || attention_.pass() == Attention::QUERY_GRADIENT)
      return queries + per_key * heads_ / kv_heads_ * grid.visited / grid.block.queries;
    return 2 * per_key * lengths.keys + lengths.count * heads_ * grid.visited / grid.block.keys * query_bytes() +
           gradient_part_bytes(grid, lengths);
  }

  // What XLA does before and after the kernel. A backward pass transposes each array and its gradient.
  void add_copies(OpCost& cost, const Grid& grid, const Lengths& lengths) const {
    const double queries = lengths.count * heads_ * lengths.queries * query_bytes();
    const double arrays = queries + lengths.count * kv_heads_ * lengths.keys * key_bytes();
    const double unpadded_share = (key_dim_ + value_dim_) * width_ / query_bytes();
    const double transposed = is_forward() ? arrays : arrays * (1 + unpadded_share);
    const double summed = is_forward() ? 0 : queries + gradient_part_bytes(grid, lengths);
    add_relayout(cost, transposed, device_);
    cost.core_seconds += summed / sustained_hbm_rate(device_);
    cost.hbm_bytes += summed;
  }

  const Attention& attention_;
  const DeviceModel& device_;
  DeviceModel::MatrixRate rate_;
  Products products_;
  double heads_;
  double kv_heads_;
  double key_dim_;
  double value_dim_;
  double window_;
  double width_;
  double kv_width_;
  OpCost total_;
  double array_bytes_ = 0;
};

void check_heads_and_lengths(const Attention& attention) {
  if (attention.kv_heads() > attention.heads()) {
    throw InputError("kv_heads", fmt::format("there are more KV heads than the {} query heads", attention.heads()),
                     "give the heads that are on one device");
  }
  if (attention.has_kv_heads() && attention.heads() % attention.kv_heads() != 0) {
    throw InputError(
        "kv_heads",
        fmt::format("{} query heads do not divide among {} KV heads", attention.heads(), attention.kv_heads()),
        "give a divisor of `heads`");
  }
  if (attention.shared_kv() && attention.value_dim() > attention.head_dim()) {
    throw InputError("value_dim",
                     fmt::format("values of size {} cannot be a part of keys of size {}", attention.value_dim(),
                                 attention.head_dim()),
                     "give the size of all that is cached as `head_dim`, or leave out `shared_kv`");
  }
  if (attention.sequences().empty() && !attention.has_queries())
    throw InputError("", "`queries` is missing", "give the new tokens of each sequence, or `sequences`");
  if (!attention.sequences().empty() && (attention.has_batch() || attention.has_queries() || attention.has_keys()))
    throw InputError("sequences", "the lengths are given twice", "keep `sequences`, or `batch`, `queries` and `keys`");
  if (attention.paged() && attention.pass() != Attention::FORWARD)
    throw InputError("pass", "paged attention has no backward pass", "leave out `paged` or `pass`");
}

}  // namespace

std::vector<AttentionBlock> unpadded_tuned_blocks(double queries, double keys) {
  std::vector<AttentionBlock> blocks;
  blocks.reserve(kTunedBlocks.size());
  for (const AttentionBlock& block : kTunedBlocks) blocks.push_back(dividing(block, queries, keys));
  return blocks;
}

OpCost attention_cost(const Attention& attention, const DeviceModel& device, Notices& notices) {
  check_heads_and_lengths(attention);
  AttentionModel model(attention, device, notices);
  const auto add = [&](std::int64_t count, std::int64_t queries, std::int64_t keys) {
    if (queries > keys && (attention.causal() || attention.paged())) {
      throw InputError(attention.sequences().empty() ? "keys" : "sequences",
                       fmt::format("{} queries cannot be the last of {} keys", queries, keys),
                       "count the new tokens among the keys");
    }
    model.add({real(count), real(queries), real(keys)}, notices);
  };
  if (attention.sequences().empty())
    add(attention.batch(), attention.queries(), attention.has_keys() ? attention.keys() : attention.queries());
  for (const Attention::Sequences& same : attention.sequences()) add(same.count(), same.queries(), same.keys());
  return model.total();
}

}  // namespace podsim
