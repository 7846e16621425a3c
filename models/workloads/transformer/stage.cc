#include "models/workloads/transformer/stage.h"

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>
#include <cmath>
#include <numeric>

#include "models/workloads/transformer/overlap.h"

namespace podsim {
namespace {

using Workload = TransformerWorkload;

constexpr double kOptimizerOps = 20;

// Arrays of state as large as the weights. Adafactor's is factored, and so is tiny.
int moments_of(Workload::Optimizer optimizer) {
  return optimizer == Workload::ADAM || optimizer == Workload::ADAMW ? 2 : optimizer == Workload::LION ? 1 : 0;
}

std::vector<std::string> names_of_async(const ops::List& list) {
  std::vector<std::string> names;
  for (const Op& op : list) {
    if (op.async()) names.push_back(op.name());
  }
  return names;
}

Op host_copy(const std::string& name, Way way, double bytes) {
  Op op;
  op.set_name(name);
  way == Way::kOut ? op.set_to_host(ops::whole(bytes)) : op.set_from_host(ops::whole(bytes));
  return ops::async(op);
}

}  // namespace

Stage::Stage(const TransformerStep& step, int index) : step_(step) {
  std::vector<LayerKind> layers = layers_of(step.model);
  if (step.decodes()) std::erase_if(layers, [](const LayerKind& kind) { return kind.in_encoder; });
  // Earlier stages take the odd layers, since the last has the head.
  const auto count = std::ssize(layers);
  const auto begin_of = [&](int stage) {
    return layers.begin() + count / step.stage * stage + std::min<std::int64_t>(stage, count % step.stage);
  };
  if (index == 0) runs_.push_back({describe_embedding(step), 1, false});
  for (const auto& [kind, times] : count_kinds({begin_of(index), begin_of(index + 1)}))
    runs_.push_back({describe_layer(step, kind), times, true});
  if (index + 1 == step.stage)
    runs_.push_back({describe_head(step), 1, false, step.model.tied_embedding() && index == 0});
}

double Stage::shard_of(const Layer& layer) const {
  return std::ceil(layer.weights / step_.shards(false)) + std::ceil(layer.expert_weights / step_.shards(true));
}

double Stage::weight_bytes() const {
  double parameters = 0;
  for (const Run& run : runs_) parameters += run.is_tied ? 0 : run.count * shard_of(run.layer);
  return parameters * bytes_per_element(step_.choice().weights());
}

// The bytes of what the optimizer updates, in 16 bits at least. Adapters are in f32, and are not sharded.
double Stage::trained_shard() const {
  if (!step_.work.has_lora_rank())
    return weight_bytes() * std::max(1.0, 2 / bytes_per_element(step_.choice().weights()));
  return std::accumulate(runs_.begin(), runs_.end(), 0.0,
                         [](double sum, const Run& run) { return sum + 4 * run.count * run.layer.adapters; });
}

double Stage::cache_bytes_per_sequence() const {
  return std::accumulate(runs_.begin(), runs_.end(), 0.0,
                         [](double sum, const Run& run) { return sum + run.count * run.layer.cache_bytes; });
}

double Stage::saved_bytes(const Layer& layer, bool offloaded) const {
  double bytes = !offloaded && step_.work.remat() == Workload::NONE ? layer.other_bytes : 0;
  for (int i = 0; i < Workload::OPTIMIZER; ++i) {
    const auto tensor = static_cast<Workload::Tensor>(i);
    if (offloaded ? step_.offloads(tensor) : step_.keeps(tensor)) bytes += layer.tensor_bytes[i];
  }
  return bytes;
}

// In training, all of one layer's activations, and the gradient of the largest. Otherwise, about two of them.
double Stage::working_bytes() const {
  double most = 0;
  for (const Run& run : runs_) {
    const auto& bytes = run.layer.tensor_bytes;
    const double largest = std::max(run.layer.other_bytes, *std::max_element(bytes.begin(), bytes.end()));
    const double unsaved =
        std::accumulate(bytes.begin(), bytes.end(), run.layer.other_bytes) - saved_bytes(run.layer, false);
    most = std::max(most, step_.trains() ? unsaved + largest / 2 : largest + 2 * bytes[Workload::LAYER_INPUT]);
  }
  return most;
}

ops::List Stage::allocations() const {
  ops::List list = {
      ops::allocate("weights", weight_bytes() + (step_.work.has_lora_rank() && step_.trains() ? trained_shard() : 0),
                    Op::WEIGHTS),
      ops::allocate("working activations", working_bytes(), Op::ACTIVATIONS)};
  // A layer is gathered and scattered matrix by matrix, so the overlap holds one more matrix, not one more layer.
  double gathered = 0;
  double largest = 0;
  for (const Run& run : runs_) {
    const Layer& layer = run.layer;
    const double whole =
        (step_.shards(false) > 1 ? layer.weights : 0) + (step_.shards(true) > 1 ? layer.expert_weights : 0);
    gathered = std::max(
        gathered, whole + (step_.choice().prefetch() && run.is_layer ? std::min(whole, layer.largest_weights) : 0));
    largest = std::max(largest, std::min(whole, layer.largest_weights));
  }
  if (gathered > 0) list.push_back(ops::allocate("gathered weights", gathered * step_.weight_width(), Op::WEIGHTS));
  if (step_.trains()) {
    list.push_back(ops::allocate(
        "gradients", trained_shard() + (step_.work.has_lora_rank() ? 0 : largest * step_.width()), Op::GRADIENTS));
    if (!step_.offloads(Workload::OPTIMIZER))
      list.push_back(
          ops::allocate("optimizer state", moments_of(step_.work.optimizer()) * trained_shard(), Op::OPTIMIZER));
  } else if (step_.work.phase() != Workload::FORWARD) {
    list.push_back(
        ops::allocate("kv cache", cache_bytes_per_sequence() * step_.sequences * step_.work.microbatches(), Op::CACHE));
  }
  return list;
}

ops::List Stage::gathers(const Layer& layer) const {
  ops::List list;
  const double stored = bytes_per_element(step_.choice().weights());
  if (stored > step_.weight_width())
    list.push_back(ops::vector("weight cast", shard_of(layer) * (stored + step_.weight_width()), shard_of(layer)));
  for (const bool of_experts : {false, true}) {
    const double shards = step_.shards(of_experts);
    const double padded = std::ceil((of_experts ? layer.expert_weights : layer.weights) / shards) * shards;
    if (shards == 1 || padded == 0) continue;
    list.push_back(
        ops::async(ops::collective(of_experts ? "expert weight gather" : "weight gather", Collective::ALL_GATHER,
                                   padded * step_.weight_width(), step_.shard_axes(of_experts))));
  }
  return list;
}

// Gradients are scattered to their shards after each microbatch, and summed over replicas after the last. Each sum
// overlaps the next layer's work.
ops::List Stage::gradient_sums(const Run& run, bool is_last_microbatch) const {
  const Layer& layer = run.layer;
  const bool adapts = step_.work.has_lora_rank();
  ops::List list;
  for (const bool of_experts : {false, true}) {
    const double shards = step_.shards(of_experts);
    const double padded = std::ceil((of_experts ? layer.expert_weights : layer.weights) / shards) * shards;
    if (shards == 1 || padded == 0 || adapts) continue;
    list.push_back(
        ops::async(ops::collective(of_experts ? "expert gradient scatter" : "gradient scatter",
                                   Collective::REDUCE_SCATTER, padded * step_.width(), step_.shard_axes(of_experts))));
  }
  const std::vector<std::string> scatters = names_of_async(list);
  // The trip before must have finished with the buffers.
  if (!scatters.empty() && run.count > 1) list.insert(list.begin(), ops::wait_for(scatters));
  const auto replicas = adapts ? step_.real_axes({"data", "fsdp", "context", "expert"}) : step_.real_axes({"data"});
  const double size = (adapts ? layer.adapters : shard_of(layer)) * step_.width();
  if (is_last_microbatch && !replicas.empty() && size > 0 && !run.is_tied) {
    list.push_back(ops::async(ops::collective("gradient sum", Collective::ALL_REDUCE, size, replicas)));
    for (const std::string& name : scatters) list.back().add_after(name);
  }
  return list;
}

// With prefetch, each layer's loads are issued as the layer before it begins.
ops::List Stage::chain(const std::vector<Visit>& visits) const {
  const auto trip = [&](const Visit& visit, const ops::List& next_loads) {
    ops::List list = step_.choice().prefetch() ? ops::List() : visit.loads;
    if (const auto awaited = names_of_async(visit.loads); !awaited.empty()) list.push_back(ops::wait_for(awaited));
    if (step_.choice().prefetch()) ops::append(list, next_loads);
    ops::append(list, visit.body);
    return list;
  };
  ops::List list = step_.choice().prefetch() ? visits.front().loads : ops::List();
  for (auto visit = visits.begin(); visit != visits.end(); ++visit) {
    if (visit->count > 1) list.push_back(ops::repeat(visit->count - 1, trip(*visit, visit->loads)));
    ops::append(list, trip(*visit, visit + 1 == visits.end() ? ops::List() : visit[1].loads));
  }
  return list;
}

ops::List Stage::forward() const {
  std::vector<Visit> visits;
  for (const Run& run : runs_) {
    ops::List body;
    for (const Piece& piece : run.layer.pieces) ops::append(body, piece.forward);
    body = overlap_tensor_collectives(std::move(body), step_);
    if (step_.trains() && run.is_layer) {
      body.push_back(ops::allocate("saved activations", saved_bytes(run.layer, false), Op::ACTIVATIONS));
      if (const double bytes = saved_bytes(run.layer, true); bytes > 0) {
        if (run.count > 1) body.push_back(ops::wait_for({"offload"}));
        body.push_back(host_copy("offload", Way::kOut, bytes));
      }
    }
    visits.push_back({gathers(run.layer), std::move(body), run.count});
  }
  return chain(visits);
}

ops::List Stage::backward(bool is_last_microbatch) const {
  const auto is_repeated = [&](const Piece& piece) {
    if (piece.again != Piece::Again::kUnlessSaved) return piece.again == Piece::Again::kAlways;
    return piece.makes ? !step_.keeps(*piece.makes) && !step_.offloads(*piece.makes)
                       : step_.work.remat() != Workload::NONE;
  };
  std::vector<Visit> visits;
  for (const Run& run : boost::adaptors::reverse(runs_)) {
    const Layer& layer = run.layer;
    ops::List body;
    for (const Piece& piece : layer.pieces) {
      if (is_repeated(piece)) ops::append(body, piece.forward);
    }
    for (Op& op : body) op.set_name(op.name() + ", again");
    for (const Piece& piece : boost::adaptors::reverse(layer.pieces)) ops::append(body, piece.backward);
    body = overlap_tensor_collectives(std::move(body), step_);
    if (run.is_layer) body.push_back(ops::free("saved activations"));
    ops::append(body, gradient_sums(run, is_last_microbatch));

    ops::List loads =
        layer.active_weights > 0 ? gathers(layer) : ops::List();  // An embedding's gradient needs no weights.
    if (const double bytes = saved_bytes(layer, true); bytes > 0) {
      loads.push_back(host_copy("reload", Way::kIn, bytes));
      loads.back().add_after("offload");
    }
    visits.push_back({std::move(loads), std::move(body), run.count});
  }
  return chain(visits);
}

ops::List Stage::update() const {
  const double bytes = trained_shard();
  const double state = moments_of(step_.work.optimizer()) * bytes;
  const bool is_offloaded = step_.offloads(Workload::OPTIMIZER);
  ops::List list = {ops::vector("gradient norm", bytes, bytes / 2)};
  list.back().set_fence(true);
  if (step_.stage > 1 && step_.model.tied_embedding() && !step_.work.has_lora_rank()) {
    const double table = shard_of(describe_embedding(step_)) * step_.width();
    list.push_back(ops::collective("tied embedding sum", Collective::ALL_REDUCE, table, {"stage"}));
  }
  if (const auto axes = step_.real_axes({"stage", "fsdp", "context", "expert", "tensor"}); !axes.empty()) {
    list.push_back(ops::collective("gradient norm sum", Collective::ALL_REDUCE, 4, axes));
  }
  // Offloaded state streams in and out again as the update goes.
  if (is_offloaded)
    ops::append(list,
                {host_copy("optimizer state in", Way::kIn, state), host_copy("optimizer state out", Way::kOut, state)});
  list.push_back(ops::vector("optimizer", 3 * bytes + 2 * state, kOptimizerOps * bytes / 4));
  return list;
}

}  // namespace podsim
