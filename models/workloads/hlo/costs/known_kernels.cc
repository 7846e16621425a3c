// The operands of each kernel are as in JAX's pallas/ops/tpu, tokamax and vLLM's tpu-inference. Small integer operands
// vary by version, so the arrays are found by their types and ranks. A call that does not fit is not recognised.
#include "models/workloads/hlo/costs/known_kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <tuple>

#include "engine/base/text.h"
#include "models/program/ops.h"
#include "models/workloads/hlo/costs/matmul_shapes.h"
#include "models/workloads/hlo/costs/notice_codes.h"
#include "models/workloads/hlo/module/kernel_names.h"
#include "models/workloads/hlo/module/mosaic_body.h"

namespace podsim::hlo {
namespace {

std::size_t rank_of(const ValueShape& shape) { return shape.dimensions.size(); }
std::int64_t side_from_end(const ValueShape& shape, std::size_t back) {
  return shape.dimensions[rank_of(shape) - back];
}
std::int64_t as_count(double value) { return std::llround(std::clamp(value, 1.0, 0x1p60)); }
double blocks_in(std::int64_t length, std::int64_t block) {
  return std::ceil(static_cast<double>(length) / static_cast<double>(block));
}

class KernelCall {
 public:
  KernelCall(const Computation& computation, const Instruction& call, std::optional<bool> causal, Notices& notices)
      : call_(call), name_(kernel_name(call)), body_(read_mosaic_body(call)), causal_(causal), notices_(notices) {
    // With short source locations, the scope does not name the kernel. With full ones, it may hold further settings.
    if (body_ && !is_named(body_->function)) name_ = fmt::format("{}/{}", body_->function, name_);
    for (const int id : call.operands) {
      const ValueShape& shape = computation.instructions[id].shape;
      if (shape.is_tuple() || shape.count == 0) continue;
      operands_.push_back(&shape);
      if (rank_of(shape) >= 2 && shape.is_float()) floats_.push_back(&shape);
      if (rank_of(shape) >= 2 && shape.type != "s32") matrices_.push_back(&shape);
    }
  }

  std::optional<Op> recognise() {
    if (call_.opcode == "ragged-dot") return ragged_dot();
    if (is_named("splash_m")) return splash();
    if (is_named("flash_attention") || is_named("flash_mha_bwd")) return flash();
    if (name_.starts_with("RPA") || is_named("ragged_paged_attention")) return paged();
    if (is_named("gmm") || is_named("ragged-dot") || has_metadata_of_megablox()) return grouped();
    if (is_named("quantized_matmul_kernel")) return quantised();
    return std::nullopt;
  }

 private:
  bool is_named(std::string_view part) const { return name_.find(part) != std::string::npos; }

  // Its function is named only `kernel`. It takes its grid's length, three tables, and the first group on the device.
  bool has_metadata_of_megablox() const {
    constexpr std::array<std::size_t, 5> kRanks = {0, 1, 1, 1, 1};
    const auto is_as_listed = [](std::size_t rank, const ValueShape* operand) {
      return operand->type == "s32" && rank_of(*operand) == rank;
    };
    return name_.starts_with("kernel/") && operands_.size() > kRanks.size() &&
           std::equal(kRanks.begin(), kRanks.end(), operands_.begin(), is_as_listed) &&
           operands_[2]->count == operands_[3]->count && operands_[4]->count == 1;
  }

  // From the kernel's metadata, or from its name, where it stands as key_512 or key=512.
  std::optional<std::int64_t> setting(const std::string& key) const {
    auto value = to_integer(nested_value(call_.attributes["frontend_attributes"], key));
    for (std::size_t at = name_.find(key); !value && at != std::string::npos; at = name_.find(key, at + 1)) {
      const std::string_view rest = std::string_view(name_).substr(at + key.size());
      if (rest.starts_with('_') || rest.starts_with('=')) value = leading_integer(rest.substr(1));
    }
    return value > 0 && value <= std::int64_t{1} << 40 ? value : std::nullopt;
  }

  void set_blocks(Attention& attention, const std::string& queries, const std::string& keys) const {
    if (const auto block = setting(queries)) attention.set_block_queries(*block);
    if (const auto block = setting(keys)) attention.set_block_keys(*block);
  }

  // From q, k and v as [batch..., heads, tokens, size]. Multi-query attention's k and v have no dimension of heads.
  std::optional<Op> dense_attention(Attention::Pass pass) const {
    if (floats_.size() < 3 || rank_of(*floats_[0]) < 3) return std::nullopt;
    const auto size_of = [&](std::size_t array, const char* layout) {
      constexpr std::int64_t kTokensMinor = 2;
      return side_from_end(*floats_[array], setting(layout) == kTokensMinor ? 2 : 1);
    };
    const auto tokens_of = [&](std::size_t array, std::int64_t size) {
      return side_from_end(*floats_[array], side_from_end(*floats_[array], 1) == size ? 2 : 1);
    };
    const ValueShape& q = *floats_[0];
    Op op;
    Attention& attention = *op.mutable_attention();
    attention.set_pass(pass);
    attention.set_heads_first(true);
    attention.set_head_dim(size_of(0, "q_layout"));
    attention.set_value_dim(size_of(2, "v_layout"));
    attention.set_queries(tokens_of(0, attention.head_dim()));
    attention.set_keys(tokens_of(2, attention.value_dim()));
    attention.set_heads(side_from_end(q, 3));
    attention.set_kv_heads(rank_of(*floats_[1]) == rank_of(q) ? side_from_end(*floats_[1], 3) : 1);
    attention.set_batch(as_count(q.count / static_cast<double>(attention.heads()) /
                                 static_cast<double>(attention.queries()) / static_cast<double>(attention.head_dim())));
    attention.set_dtype(matmul_type(q.type, notices_));
    attention.set_kv_dtype(matmul_type(floats_[1]->type, notices_));
    if (attention.heads() % attention.kv_heads() != 0) return std::nullopt;
    return op;
  }

  double scores_of(const Attention& attention) const {
    return floats_[0]->count / static_cast<double>(attention.head_dim()) * static_cast<double>(attention.keys());
  }

  void assume_mask(Attention& attention, std::string_view family) const {
    if (attention.queries() > attention.keys() || causal_ == false) return;
    ops::mask_causally(attention);
    if (causal_) return;
    notices_.warn(kAssumedMask, fmt::format("the mask of {} attention is not in the module, and is taken to be causal; "
                                            "to say otherwise, give the workload `causal: false`",
                                            family));
  }

  // A mask that is known to keep this share of the blocks.
  static void set_share_of_blocks(Attention& attention, double share) {
    const double rows = blocks_in(attention.queries(), std::max(attention.block_queries(), attention.block_keys()));
    const double causal_share = (rows + 1) / (2 * rows);
    attention.set_causal(attention.queries() == attention.keys() && share <= causal_share * (1 + 1e-9));
    if (const double density = attention.causal() ? share / causal_share : share; density < 1 - 1e-9)
      attention.set_density(density);
  }

  std::optional<Op> splash() const {
    if (floats_.empty()) return std::nullopt;
    const bool has_gradient_parts = std::ranges::any_of(
        call_.shape.elements, [&](const ValueShape& result) { return rank_of(result) > rank_of(*floats_[0]); });
    // Old forward kernels have the settings of the backward ones in their names too.
    const bool is_forward = is_named("a_fwd");
    const bool is_of_queries = !is_forward && is_named("a_dq");
    auto op = dense_attention(is_forward           ? Attention::FORWARD
                              : is_of_queries      ? Attention::QUERY_GRADIENT
                              : has_gradient_parts ? Attention::BACKWARD
                                                   : Attention::KEY_VALUE_GRADIENT);
    if (!op) return std::nullopt;
    Attention& attention = *op->mutable_attention();
    const std::string suffix = is_forward ? "" : is_of_queries ? "_dq" : "_dkv";
    set_blocks(attention, "block_q" + suffix, "block_kv" + suffix);
    if (const auto part = setting("block_kv" + suffix + "_compute"); part && part < attention.block_keys())
      attention.set_block_compute_keys(*part);
    attention.set_static_grid(rank_of(*operands_[0]) > 0);  // A dynamic grid's length comes first.
    set_splash_mask(attention);
    return op;
  }

  void set_splash_mask(Attention& attention) const {
    // After q come two integer arrays of segments, and any further ones are for the mask.
    const auto integers = std::count_if(std::ranges::find(operands_, floats_[0]), operands_.end(),
                                        [](const ValueShape* shape) { return !shape->is_float(); });
    if (integers <= (is_named("_segmented") ? 2 : 0)) return;
    if (!attention.has_block_queries() || !attention.has_block_keys()) return assume_mask(attention, "splash");

    const double rows = blocks_in(attention.queries(), attention.block_queries());
    const double columns = blocks_in(attention.keys(), attention.block_keys());
    const ValueShape& first = *operands_[0];
    if (!attention.static_grid() && rank_of(*operands_[1]) == 1)
      return set_share_of_blocks(attention, operands_[1]->count / (rows * columns));  // It lists the blocks that run.
    const double scores = scores_of(attention);
    if (const double exponentials = estimated(call_, "transcendentals").value_or(0);
        exponentials > 0 && exponentials < scores)
      return set_share_of_blocks(attention, exponentials / scores);

    // A table of [heads, rows, columns] of blocks is cut down to its longest run of blocks that are not masked.
    if (rank_of(first) == 3 && !first.is_float() &&
        static_cast<double>(first.dimensions[1]) * static_cast<double>(first.dimensions[2]) < rows * columns) {
      const bool by_columns = static_cast<double>(first.dimensions[2]) < columns;
      const std::int64_t run = first.dimensions[by_columns ? 2 : 1];
      const std::int64_t block = by_columns ? attention.block_keys() : attention.block_queries();
      attention.set_window(as_count(static_cast<double>(run) * static_cast<double>(block) -
                                    static_cast<double>(std::max(attention.block_queries(), attention.block_keys()))));
    }
    assume_mask(attention, "splash");
  }

  std::optional<Op> flash() const {
    auto op = dense_attention(is_named("_dq_")    ? Attention::QUERY_GRADIENT
                              : is_named("_dkv_") ? Attention::KEY_VALUE_GRADIENT
                                                  : Attention::FORWARD);
    if (!op) return std::nullopt;
    Attention& attention = *op->mutable_attention();
    set_blocks(attention, "block_q_major", "block_k_major");
    attention.set_static_grid(true);
    attention.set_megacore(true);
    if (attention.queries() == attention.keys()) set_flash_mask(attention);
    return op;
  }

  void set_flash_mask(Attention& attention) const {
    if (body_) return attention.set_causal(body_->has_iota);  // Only a causal mask needs the positions.
    const bool may_be_causal = fits_flash_estimate(attention, true);
    const bool may_be_full = fits_flash_estimate(attention, false);
    if (may_be_causal != may_be_full) return attention.set_causal(may_be_causal);
    if (may_be_causal || causal_) return assume_mask(attention, "flash");
    notices_.warn(kAssumedMask,
                  "the mask of flash attention is not in the module, and as by JAX's default it is taken to have none; "
                  "to say otherwise, give the workload `causal: true`");
  }

  // The forward kernel's estimate counts the FLOPs of plain attention. Beside the two products, each score costs two in
  // the softmax, and one each for a bias, a mask and a scale. Only the scale leaves no trace in the operands.
  bool fits_flash_estimate(const Attention& attention, bool is_causal) const {
    const double scores = scores_of(attention);
    const bool has_bias = floats_.size() > 3;
    const bool has_segments = operands_.size() > floats_.size();
    const auto each = static_cast<double>(2 * (attention.head_dim() + attention.value_dim()) + 2 + (has_bias ? 1 : 0) +
                                          (is_causal || has_segments ? 1 : 0));
    const double to_join_masks = is_causal && has_segments ? scores / static_cast<double>(attention.heads()) : 0;
    const double rest = estimated(call_, "flops").value_or(0) - scores * each - to_join_masks;
    return rest == 0 || rest == scores;
  }

  // q is [KV heads, tokens, groups, packing, size], or [tokens, heads, size]. The cache is [pages, page, ..., size].
  std::optional<Op> paged() const {
    if (floats_.size() < 2 || rank_of(*floats_[0]) < 3 || rank_of(*floats_.back()) < 4) return std::nullopt;
    const ValueShape& q = *floats_[0];
    const ValueShape& cache = *floats_.back();
    const bool is_by_head = rank_of(q) > 3;
    const std::int64_t tokens = q.dimensions[is_by_head ? 1 : 0];
    Op op;
    Attention& attention = *op.mutable_attention();
    attention.set_paged(true);
    attention.set_causal(true);
    attention.set_head_dim(side_from_end(q, 1));
    attention.set_heads(as_count(q.count / static_cast<double>(tokens) / static_cast<double>(attention.head_dim())));
    const std::int64_t kv_heads = is_by_head ? q.dimensions[0] : std::max<std::int64_t>(1, cache.dimensions[2] / 2);
    attention.set_kv_heads(std::gcd(kv_heads, attention.heads()));
    attention.set_dtype(matmul_type(q.type, notices_));
    attention.set_kv_dtype(matmul_type(cache.type, notices_));
    set_blocks(attention, "bq", "bkv");
    if (const auto pages = setting("bkvp"))
      attention.set_block_keys(as_count(static_cast<double>(*pages) * static_cast<double>(cache.dimensions[1])));
    if (const auto window = setting("-sw")) attention.set_window(*window);
    Attention::Sequences& prompt = *attention.add_sequences();
    prompt.set_queries(tokens);
    prompt.set_keys(tokens);
    notices_.warn(
        kAssumedLengths,
        "the lengths of paged attention are known only at run time, so each call is taken to be one prompt that fills "
        "its buffer of tokens, with nothing cached");
    return op;
  }

  // [rows, k] x [groups, k, n], or the gradient of the weights.
  std::optional<Op> grouped_of(const ValueShape& lhs, const ValueShape& rhs, bool sums_rows) const {
    const ValueShape& weights = sums_rows ? call_.shape.first() : rhs;
    if (rank_of(lhs) != 2 || rank_of(weights) != 3 || weights.count == 0) return std::nullopt;
    const std::int64_t k = sums_rows ? weights.dimensions[1] : lhs.dimensions[1];
    const bool is_transposed = weights.dimensions[1] != k;
    Op op;
    GroupedMatmul& grouped = *op.mutable_grouped_matmul();
    grouped.set_pass(sums_rows       ? GroupedMatmul::WEIGHT_GRADIENT
                     : is_transposed ? GroupedMatmul::INPUT_GRADIENT
                                     : GroupedMatmul::FORWARD);
    grouped.set_rows(as_count(lhs.count / static_cast<double>(k)));
    grouped.set_groups(weights.dimensions[0]);
    grouped.set_k(k);
    grouped.set_n(weights.dimensions[is_transposed ? 1 : 2]);
    grouped.set_dtype(matmul_type(lhs.type, notices_));
    grouped.set_rhs_dtype(stored_type(rhs));
    grouped.set_out_dtype(stored_type(call_.shape.first()));
    grouped.set_laid_out(true);
    grouped.set_megacore(!is_named("_megablox") && !is_named("gmm_v2"));  // tokamax and vLLM pipeline on one core.
    return op;
  }

  static DataType stored_type(const ValueShape& shape) {
    const double width = shape.bytes / shape.count;
    return width > 2 ? F32 : width > 1 ? BF16 : width > 0.5 ? INT8 : INT4;
  }

  std::optional<Op> ragged_dot() const {
    if (operands_.size() < 2) return std::nullopt;
    const bool sums_rows = call_.attributes["lhs_ragged_dims"] == call_.attributes["lhs_contracting_dims"];
    if (!sums_rows && integers_in(call_.attributes["rhs_group_dims"]).empty()) return std::nullopt;
    return grouped_of(*operands_[0], *operands_[1], sums_rows);
  }

  std::optional<Op> grouped() const {
    if (matrices_.size() < 2) return std::nullopt;
    auto op = grouped_of(*matrices_[0], *matrices_[1], rank_of(*matrices_[1]) == 2);
    if (!op) return std::nullopt;
    GroupedMatmul& grouped = *op->mutable_grouped_matmul();

    // The metadata begins with all groups' offsets, and one entry for each visit of a tile. vLLM gives their sizes.
    std::vector<double> lists;
    for (const ValueShape* operand : operands_) {
      if (rank_of(*operand) == 1 && operand->type == "s32") lists.push_back(operand->count);
    }
    const double groups = lists.empty() ? 0 : lists[0] - (is_named("gmm_v2") ? 0 : 1);
    set_tiles(grouped, lists.size() > 2 ? lists[1] - groups + 1 : 0);
    if (const double share = static_cast<double>(grouped.groups()) / groups; share > 0 && share < 1) {
      grouped.set_rows(as_count(static_cast<double>(grouped.rows()) * share));
      notices_.warn("assumed_share_of_groups",
                    fmt::format("{} holds {} of {} groups, and is taken to get as large a share of the rows",
                                kernel_name(call_), grouped.groups(), groups));
    }
    return op;
  }

  void set_tiles(GroupedMatmul& grouped, double row_tiles) const {
    const auto tile = [&](const std::string& side) {
      return setting(is_named("gmm_v2") ? "-t" + side : "tile_" + side);
    };
    auto [m, k, n] = std::tuple(tile("m"), tile("k"), tile("n"));
    if (const auto bytes = estimated(call_, "bytes_accessed"); !m && bytes && row_tiles >= 1) {
      // Megablox's estimate counts the rows once for each tile of the weights. The tiles are taken to be square.
      const ValueShape& lhs = *matrices_[0];
      const ValueShape& rhs = *matrices_[1];
      const auto groups = static_cast<double>(grouped.groups());
      const bool sums_rows = grouped.pass() == GroupedMatmul::WEIGHT_GRADIENT;
      const double weights = sums_rows ? 0 : rhs.bytes / groups * (row_tiles + groups - 1);
      const double side = (lhs.bytes * static_cast<double>(grouped.n()) +
                           (sums_rows ? rhs.bytes * static_cast<double>(grouped.k()) : 0)) /
                          (*bytes - weights - call_.shape.first().bytes);
      constexpr double kSmallestTile = 128;
      m = as_count(static_cast<double>(grouped.rows()) / row_tiles);
      if (side >= kSmallestTile / 2) k = n = as_count(std::ceil(side / kSmallestTile) * kSmallestTile);
    }
    if (!m || !k || !n) return;
    grouped.mutable_blocks()->set_m(*m);
    grouped.mutable_blocks()->set_k(*k);
    grouped.mutable_blocks()->set_n(*n);
  }

  // [m, k] x [n, k], with scales for each column and each block of k. Its name ends in the blocks of m, n and k.
  std::optional<Op> quantised() const {
    constexpr double kOpsToQuantise = 4;  // Magnitude, maximum, scale and convert.
    constexpr double kOpsToScale = 2;     // Multiply and add.
    if (matrices_.size() < 3 || rank_of(*matrices_[0]) != 2 || rank_of(*matrices_[1]) != 2) return std::nullopt;
    const ValueShape& x = *matrices_[0];
    const ValueShape& weights = *matrices_[1];
    Op op;
    Matmul& matmul = *op.mutable_matmul();
    matmul.set_m(x.dimensions[0]);
    matmul.set_k(x.dimensions[1]);
    matmul.set_n(as_count(weights.count / static_cast<double>(matmul.k())));
    matmul.set_dtype(weights.is_float() ? FP8 : INT8);
    matmul.set_lhs_bytes(as_count(x.bytes));
    matmul.set_rhs_bytes(as_count(weights.bytes + matrices_[2]->bytes));
    matmul.set_out_bytes(as_count(call_.shape.first().bytes));
    Matmul::Fused& fused = *matmul.mutable_fused();
    fused.set_lhs_on_chip(x.space == MemorySpace::kOnChip);
    fused.set_out_on_chip(call_.shape.first().space == MemorySpace::kOnChip);
    matmul.set_vector_ops(kOpsToQuantise * x.count +
                          kOpsToScale * static_cast<double>(matmul.m()) * matrices_[2]->count);
    if (const auto blocks = integers_in(name_.substr(0, name_.find('/')));
        blocks.size() == 3 && std::ranges::min(blocks) > 0) {
      matmul.mutable_blocks()->set_m(blocks[0]);
      matmul.mutable_blocks()->set_n(blocks[1]);
      matmul.mutable_blocks()->set_k(blocks[2]);
    }
    notices_.warn("assumed_quantisation",
                  "quantized_matmul_kernel is taken to quantise its activations, and to multiply in 8 bits");
    return op;
  }

  const Instruction& call_;
  std::string name_;
  std::optional<MosaicBody> body_;
  std::optional<bool> causal_;
  Notices& notices_;
  std::vector<const ValueShape*> operands_;
  std::vector<const ValueShape*> floats_;    // Of two dimensions or more.
  std::vector<const ValueShape*> matrices_;  // The same, of any type but that of indices.
};

}  // namespace

std::optional<double> estimated(const Instruction& call, std::string_view figure) {
  const std::string_view config = call.attributes["backend_config"];
  const std::size_t at = config.find("cost_estimate");
  if (at == std::string_view::npos) return std::nullopt;
  return std::clamp(static_cast<double>(to_integer(nested_value(config.substr(at), figure)).value_or(0)), 0.0, 0x1p60);
}

std::optional<Op> known_kernel(const Computation& computation, const Instruction& instruction,
                               std::optional<bool> causal, Notices& notices) {
  if (instruction.opcode != "ragged-dot" && instruction.target() != "tpu_custom_call") return std::nullopt;
  return KernelCall(computation, instruction, causal, notices).recognise();
}

}  // namespace podsim::hlo
