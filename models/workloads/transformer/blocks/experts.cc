#include <algorithm>
#include <cmath>
#include <map>

#include "models/program/ops.h"
#include "models/workloads/transformer/blocks/blocks.h"

namespace podsim {
namespace {

using autodiff::rows_of;
using Workload = TransformerWorkload;

// What every way to run the routed experts needs: their weights, and the names that remat policies go by.
class Experts {
 public:
  Experts(LayerBuilder& builder, const Dim& width)
      : builder_(builder), width_{width.letter, width.size, axes::kEmbedExperts.name} {}

  Storage storage(MlpPart part) const { return builder_.storage_of(matrix_of(ModelChoice::EXPERTS, part)); }

  Tensor weights(const std::string& name, MlpPart part, double met) const {
    const autodiff::Dims shape = shape_of(part);
    builder_.layer().active_weights += shape[1].size * shape[2].size * met;
    builder_.count_matrices(shape, {shape[1]});
    return builder_.weights(name, shape, storage(part));
  }

  // LoRA's two matrices for each expert, or none.
  std::vector<Tensor> adapters(const std::string& name, MlpPart part) const {
    const TransformerWorkload& work = builder_.step().work;
    if (!has_adapters(work, matrix_of(ModelChoice::EXPERTS, part))) return {};
    const autodiff::Dims shape = shape_of(part);
    const Dim rank = {'a', static_cast<double>(work.lora_rank())};
    return {builder_.adapter(name + " adapter in", {shape[0], shape[1], rank}),
            builder_.adapter(name + " adapter out", {shape[0], rank, shape[2]})};
  }

  Tensor save(Tensor y, MlpPart part) const {
    if (part == MlpPart::kGate) return builder_.save(y, {Workload::MLP_IN, Workload::MLP_GATE, Workload::EXPERT_GATE});
    if (part == MlpPart::kUp) return builder_.save(y, {Workload::MLP_IN, Workload::EXPERT_UP});
    return builder_.save(y, {Workload::MLP_OUT, Workload::EXPERT_OUT});
  }

 private:
  autodiff::Dims shape_of(MlpPart part) const {
    const Architecture& model = builder_.step().model;
    const Dim hidden = axes::kExpertMlp(model.expert_d_ff());
    const auto [k, n] = part == MlpPart::kDown ? std::pair(hidden, width_) : std::pair(width_, hidden);
    return {axes::kExperts(model.experts()), k, n};
  }

  LayerBuilder& builder_;
  Dim width_;
};

Tensor run_all_experts(LayerBuilder& builder, Tensor x, Tensor gates) {
  const TransformerStep& step = builder.step();
  autodiff::Tape& tape = builder.tape();
  const Dim width = tape.shape(x).back();
  const Experts experts(builder, width);
  const Tensor y = mlp_block(builder, "expert", x, [&](const std::string& name, Tensor input, MlpPart part) {
    const autodiff::Dims result =
        step.tokens_by({axes::kRunningExperts(step.model.experts()),
                        part == MlpPart::kDown ? width : axes::kHidden(step.model.expert_d_ff())});
    const Tensor weights = experts.weights(name, part, step.model.experts_per_token());
    Tensor product = autodiff::einsum(tape, name, input, weights, result, experts.storage(part).precision);
    if (const std::vector<Tensor> adapters = experts.adapters(name, part); !adapters.empty()) {
      autodiff::Dims narrow = result;
      narrow.back() = tape.shape(adapters[0]).back();
      input = autodiff::einsum(tape, name + " adapter in", input, adapters[0], narrow, step.activations);
      input = autodiff::einsum(tape, name + " adapter out", input, adapters[1], result, step.activations);
      product = autodiff::sum(tape, name + " adapter sum", product, input);
    }
    return experts.save(product, part);
  });
  return autodiff::reduce(tape, "combine sum", {y, gates}, tape.shape(x), {.vector_ops = 3});
}

// One device's part of the experts that tokens are routed to: a manual region, as in MaxText's layers/moe.py.
class RoutedExperts {
 public:
  RoutedExperts(LayerBuilder& builder, const autodiff::Dims& shape)
      : builder_(builder),
        tape_(builder.tape()),
        step_(builder.step()),
        mesh_(step_.mesh),
        shape_(shape),
        experts_(builder, shape.back()),
        holders_(holders_of(step_)),
        tensor_(mesh_.axes_of(axes::kGatheredMlp) & ~holders_),
        tokens_(mesh_.sharding_of(step_.tokens_by({}, axes::kRoutedLength)).only(~tensor_)),
        senders_(holders_ & tokens_.all()),
        region_(tape_, tokens_.all() | holders_ | tensor_),
        held_(static_cast<double>(step_.model.experts()) / mesh_.ways(holders_)),
        width_(shape.back().size),
        picks_(step_.model.experts_per_token()) {}

  Tensor run(Tensor x, Tensor gates) {
    x = region_.enter(x, tokens_);
    const double sequences = tape_.shape(x).front().size;
    const double tokens = tape_.count(x) / width_;
    x = autodiff::reshape(tape_, x, rows_of(tokens, width_));
    gates = autodiff::reshape(tape_, region_.enter(gates, tokens_), rows_of(tokens, picks_));
    const AxisSet without_tokens = holders_ & ~senders_;
    if (step_.choice().has_capacity_factor() && without_tokens == 0)
      return region_.leave(fill_slots(x, gates, sequences), shape_, tokens_, tensor_);

    const bool gathers = step_.choice().has_expert_method() ? step_.choice().expert_method() == ModelChoice::RING
                                                            : step_.server.gather_for_experts();
    const int chunks = senders_ != 0 ? std::max(1, step_.choice().expert_chunks()) : 1;
    const std::vector sizes(chunks, std::ceil(tokens / chunks));
    std::vector<Tensor> parts = autodiff::cut(tape_, "dispatch chunk", x, 'n', sizes);
    const std::vector<Tensor> part_gates = autodiff::cut(tape_, "dispatch chunk gates", gates, 'n', sizes);
    for (int i = 0; i < chunks; ++i)
      parts[i] = gathers || without_tokens != 0 ? gather_tokens(parts[i], part_gates[i])
                                                : send_tokens(parts[i], part_gates[i]);
    autodiff::Sharding sharding = tokens_;
    sharding[shape_.back().letter] = scattered();
    return region_.leave(autodiff::concatenate(tape_, "combine chunks", parts, 'n'), shape_, sharding,
                         without_tokens | (tensor_ & ~scattered()));
  }

 private:
  // Where the experts have slots, an axis that keeps splitting the slots' batch cannot split the experts too.
  static AxisSet holders_of(const TransformerStep& step) {
    const AxisSet of_batch = step.choice().has_capacity_factor() ? step.mesh.axes_of(axes::kSlotBatch) : 0;
    return step.mesh.axes_of(axes::kRunningExperts) & ~of_batch;
  }

  // MaxText sums over `tensor` before it combines a token's copies, and so sends each copy. Servers sum afterwards.
  AxisSet scattered() const { return step_.trains() ? tensor_ : 0; }

  double rows_in(Tensor x) const { return tape_.shape(x).front().size; }

  Tensor take(const std::string& name, Tensor x, Tensor order, double rows) {
    return autodiff::take_rows(tape_, name, x, order, rows_of(rows, tape_.shape(x).back().size));
  }

  // The experts' MLP. `product` gives the ops for weights [k, n]. Each chunk of tokens meets the same weights.
  template <typename Product>
  Tensor run_experts(Tensor x, double share_kept, const Product& product) {
    return mlp_block(builder_, "expert", x, [&](const std::string& name, Tensor input, MlpPart part) {
      if (!weights_.contains(part)) {
        autodiff::Sharding sharding;
        sharding[axes::kExperts.letter] = holders_;
        sharding[axes::kExpertMlp.letter] = tensor_;
        weights_[part] = {region_.enter(experts_.weights(name, part, picks_ * share_kept), sharding)};
        for (const Tensor adapter : experts_.adapters(name, part)) {
          weights_[part].push_back(region_.enter(adapter, sharding.on(tape_.shape(adapter))));
        }
      }
      const auto multiply = [&](const char* suffix, Tensor rows, Tensor weights, const Storage& storage) {
        const autodiff::Dims own = tape_.shape(weights);
        return autodiff::multiply(tape_, name + suffix, rows, weights, rows_of(rows_in(rows), own[2].size),
                                  product(own[1].size, own[2].size, part, storage));
      };
      const std::vector<Tensor>& weights = weights_[part];
      Tensor y = multiply("", input, weights[0], experts_.storage(part));
      if (weights.size() > 1) {
        const Storage wide{step_.activations, step_.activations};
        const Tensor narrow = multiply(" adapter in", input, weights[1], wide);
        y = autodiff::sum(tape_, name + " adapter sum", y, multiply(" adapter out", narrow, weights[2], wide));
      }
      return part == MlpPart::kDown ? y : experts_.save(y, part);
    });
  }

  // With a capacity, one-hot matmuls move tokens into a fixed number of slots for each expert, and back.
  Tensor fill_slots(Tensor x, Tensor gates, double sequences) {
    const double factor = step_.choice().capacity_factor();
    const Dim batch = {'b', sequences};
    const Dim length = {'s', rows_in(x) / sequences};
    const Dim slots = {'c', std::ceil(length.size * picks_ * factor)};
    const Dim width = {'w', width_};
    const autodiff::Dims rows = rows_of(sequences * slots.size, width_);
    const Tensor mask = autodiff::derive(tape_, "dispatch mask", gates, {batch, slots, length});
    Tensor y = autodiff::einsum(tape_, "dispatch", mask, autodiff::reshape(tape_, x, {batch, length, width}),
                                {batch, slots, width}, step_.activations);
    y = autodiff::all_to_all(tape_, "dispatch", autodiff::reshape(tape_, y, rows), holders_, count_of(rows), rows);
    y = run_experts(y, std::min(1.0, factor), [&](double k, double n, MlpPart /*part*/, const Storage& storage) {
      return autodiff::Products(ops::matmul("", {rows.front().size / held_, k, n, held_}, storage.precision));
    });
    y = experts_.save(autodiff::all_to_all(tape_, "combine", y, holders_, count_of(rows), rows), MlpPart::kDown);
    const Tensor weighted = autodiff::reduce(tape_, "combine mask", {gates}, {batch, length, slots}, {.vector_ops = 2});
    return autodiff::einsum(tape_, "combine", weighted, autodiff::reshape(tape_, y, {batch, slots, width}),
                            {batch, length, width}, step_.activations);
  }

  // Shapes are static, so a buffer has `room` rows, of which `live` are used. Every device waits for the busiest, so
  // all are given its rows.
  struct Buffer {
    double room;
    double live;
  };

  Buffer buffer_for(double mean, double worst) const {
    const ModelChoice& choice = step_.choice();
    const double live = std::ceil(mean * std::clamp(choice.routing_skew(), 1.0, most_skew(step_)));
    const double room = choice.has_expert_buffer() && holders_ != 0 ? std::ceil(mean * choice.expert_buffer())
                        : step_.kernels.worst_case_buffers()        ? worst
                                                                    : live;
    return {room, std::min(live, room)};
  }

  Tensor sort_by_expert(Tensor gates) {
    const double choices = tape_.count(gates);
    const double rounds = std::log2(std::max(2.0, choices));
    return autodiff::kernel(tape_, "dispatch order", {gates}, {{'n', choices}},
                            ops::vector("", 16 * choices, choices * rounds * (rounds + 1)));
  }

  // To keep a scatter out of the backward pass, training writes a token's copies out first, and then permutes them.
  Tensor sort_copies(Tensor x, Tensor order, double rows) {
    if (step_.trains() && rows == tape_.count(order))
      x = autodiff::broadcast(tape_, "dispatch copies", x, rows_of(rows, width_));
    return take("dispatch", x, order, rows);
  }

  // `tokens` are those of all devices that the `live` rows come from.
  Tensor run_sorted(Tensor x, double live, double tokens) {
    if (step_.ragged) tokens = std::min(tokens, step_.ragged->distinct.value_or(tokens));
    const double share_met = share_of_experts_met(step_, tokens);
    const Tensor y = run_experts(x, 1, [&](double k, double n, MlpPart part, const Storage& storage) {
      Op op;
      GroupedMatmul& matmul = *op.mutable_grouped_matmul();
      matmul.set_rows(ops::whole(live));
      matmul.set_groups(ops::whole(held_));
      matmul.set_active_groups(std::llround(std::max(1.0, std::min(live, held_ * share_met))));
      matmul.set_k(ops::whole(k));
      matmul.set_n(ops::whole(n));
      matmul.set_dtype(storage.precision);
      matmul.set_megacore(true);
      matmul.set_laid_out(true);
      if (step_.server.has_widen_slots() && bytes_per_element(storage.weights) < 1)
        matmul.set_widen_slots(step_.server.widen_slots());
      if (step_.kernels.has_expert_blocks()) *matmul.mutable_blocks() = step_.kernels.expert_blocks();
      autodiff::Products products(op);
      const auto& tiles = part == MlpPart::kDown ? step_.kernels.expert_out_tiles() : step_.kernels.expert_in_tiles();
      for (const auto& [own, blocks] : {std::pair(&products.forward, &tiles.forward()),
                                        {&products.input_gradient, &tiles.input_gradient()},
                                        {&products.weight_gradient, &tiles.weight_gradient()}}) {
        if (blocks->has_m()) *own->mutable_grouped_matmul()->mutable_blocks() = *blocks;
      }
      return products;
    });
    return experts_.save(autodiff::reduce_scatter(tape_, "experts output", y, 'w', scattered()), MlpPart::kDown);
  }

  Tensor combine(Tensor y, Tensor gates, Tensor order, double rows) {
    return autodiff::reduce(tape_, "combine sum", {take("combine", y, order, rows), gates},
                            rows_of(rows_in(gates), tape_.shape(y).back().size), {.vector_ops = 3});
  }

  // The ring of experts: each device runs its own on the tokens of all, and makes one term of their sum.
  Tensor gather_tokens(Tensor x, Tensor gates) {
    gates = autodiff::all_gather(tape_, "dispatch gates", gates, 'n', senders_);
    x = autodiff::all_gather(tape_, "dispatch", x, 'n', senders_);
    const Tensor order = sort_by_expert(gates);
    const double choices = tape_.count(order);
    const auto [room, live] = buffer_for(choices / mesh_.ways(holders_), choices);
    const Tensor y = run_sorted(sort_copies(x, order, room), live, rows_in(x));
    const double combined = step_.server.combines_all_rows() ? choices : room;
    return autodiff::reduce_scatter(tape_, "combine", combine(y, gates, order, combined), 'n', senders_);
  }

  // A copy of each token for each of its experts is sorted by expert, and sent to that expert's device.
  Tensor send_tokens(Tensor x, Tensor gates) {
    const Tensor order = sort_by_expert(gates);
    const double choices = tape_.count(order);
    const auto [room, live] = buffer_for(choices, std::ceil(choices * most_skew(step_)));
    const bool sorts_again = holders_ != 0 && held_ > 1;  // Rows arrive grouped by sender, not by expert.
    Tensor y = autodiff::all_to_all(tape_, "dispatch", sort_copies(x, order, choices), holders_, live * width_,
                                    rows_of(room, width_));
    if (sorts_again) y = take("dispatch regroup", y, order, room);
    y = run_sorted(y, live, rows_in(x) * mesh_.ways(holders_));
    if (sorts_again) y = take("combine regroup", y, order, room);
    const double returned = tape_.shape(y).back().size;
    y = autodiff::all_to_all(tape_, "combine", y, holders_, live * returned, rows_of(choices, returned));
    return combine(y, gates, order, choices);
  }

  LayerBuilder& builder_;
  autodiff::Tape& tape_;
  const TransformerStep& step_;
  const autodiff::Mesh& mesh_;
  autodiff::Dims shape_;  // Of the whole input and result.
  Experts experts_;
  AxisSet holders_;  // The axes that split the set of experts.
  AxisSet tensor_;   // The axes that split each expert's hidden size.
  autodiff::Sharding tokens_;
  AxisSet senders_;  // The holders that split the tokens too.
  autodiff::ManualRegion region_;
  double held_;  // Experts on one device.
  double width_;
  double picks_;                                    // The experts of one token.
  std::map<MlpPart, std::vector<Tensor>> weights_;  // Each matrix, and then any adapters.
};

}  // namespace

// Where the experts' shares of the tokens differ, they are taken to have a gamma distribution.
double share_of_experts_met(const TransformerStep& step, double tokens) {
  const double missed =
      std::pow(1 - static_cast<double>(step.model.experts_per_token()) / step.model.experts(), tokens);
  const double variance = std::pow(step.server.popularity_spread(), 2);
  const double picks = tokens * step.model.experts_per_token() / step.model.experts();  // Of the mean expert.
  return 1 - (variance > 0 && tokens > 1 ? std::pow(1 + variance * picks, -1 / variance) : missed);
}

// A token meets each expert at most once, which bounds how many can go to one device.
double most_skew(const TransformerStep& step) {
  return std::min<double>(step.mesh.ways(axes::kRunningExperts),
                          static_cast<double>(step.model.experts()) / step.model.experts_per_token());
}

Tensor experts_block(LayerBuilder& builder, Tensor x) {
  const TransformerStep& step = builder.step();
  const Architecture& model = step.model;
  autodiff::Tape& tape = builder.tape();
  const double picks = model.experts_per_token();
  builder.layer().routes_tokens = true;
  const Tensor scores = builder.project_exactly(
      "router", x, {axes::kEmbedRouter(model.d_model()), {'e', static_cast<double>(model.experts())}});
  const Tensor gates =
      autodiff::reduce(tape, "router top-k", {scores}, step.tokens_by({{'c', picks}}), {.vector_ops = 3 * picks});

  const Dim embed = axes::kEmbed(model.d_model());
  const Dim latent = {'x', static_cast<double>(model.expert_d_model())};
  Tensor y = latent.size > 0 ? builder.project("expert latent", x, {embed, latent}) : x;
  y = step.choice().expert_method() == ModelChoice::DENSE ? run_all_experts(builder, y, gates)
                                                          : RoutedExperts(builder, tape.shape(y)).run(y, gates);
  if (latent.size > 0) y = builder.project("expert latent output", y, {latent, embed});
  if (model.shared_d_ff() == 0) return y;
  const Tensor shared = mlp_block(builder, "shared expert", x, model.shared_d_ff(), ModelChoice::SHARED_EXPERT);
  return autodiff::sum(tape, "experts sum", y, builder.save(shared, {Workload::MLP_OUT}));
}

}  // namespace podsim
