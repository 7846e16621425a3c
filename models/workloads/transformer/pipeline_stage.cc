#include "models/workloads/transformer/pipeline_stage.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/program/ops.h"
#include "models/workloads/transformer/matrices.h"
#include "models/workloads/transformer/optimizer_step.h"
#include "models/workloads/transformer/vision_tower.h"

namespace podsim {
namespace {

using autodiff::Scan;

constexpr int kMostUnrolledLayers = 1000;
constexpr int kNoChunk = -1;

// Whether gradients are summed over their replicas only after the last microbatch, and the last tile of logits.
bool sums_once(const TransformerStep& step) {
  return step.stages() > 1 || step.work.shard_optimizer() || step.work.sum_gradients_once();
}

// Without a pipeline, microbatches are one loop, and that sum cannot begin before the loop has ended.
bool sums_after_microbatches(const TransformerStep& step) {
  return sums_once(step) && step.stages() == 1 && step.work.microbatches() > 1;
}

bool has_replicas(const StageLayers& layers) {
  return std::ranges::any_of(layers.runs, [](const LayerRun& run) {
    return std::ranges::any_of(run.layer.tape.entries, [](const auto& entry) { return entry.replicas.size > 1; });
  });
}

// Each row of layers that share a checkpoint, and how often it occurs, in the order in which they first appear.
std::vector<std::pair<std::span<const LayerKind>, int>> count_checkpoints(const TransformerStep& step,
                                                                          std::span<const LayerKind> layers) {
  const std::size_t length =
      step.trains() && step.work.scan_layers() && step.stages() == 1 ? step.work.remat_layers() : 1;
  std::vector<std::pair<std::span<const LayerKind>, int>> counts;
  for (std::size_t first = 0; first < layers.size(); first += length) {
    const auto row = layers.subspan(first, std::min(length, layers.size() - first));
    auto known = std::ranges::find_if(counts, [&](const auto& entry) { return std::ranges::equal(entry.first, row); });
    if (known == counts.end()) known = counts.insert(known, {row, 0});
    ++known->second;
  }
  return counts;
}

// The teacher's head is not here: describe_head() puts it in the student's.
std::vector<LayerRun> describe_teacher(const TransformerStep& teacher) {
  std::vector<LayerRun> runs = {{describe_embedding(teacher), 1}};
  for (const auto& [kind, count] : count_kinds(layers_of(teacher.model)))
    runs.push_back({describe_layers(teacher, {&kind, 1}, "teacher "), count});
  for (LayerRun& run : runs) run.layer.is_frozen = true;
  return runs;
}

double stream_bytes(const TransformerStep& step) { return count_of(step.mesh.local(step.stream())) * step.width(); }

}  // namespace

double StageLayers::cache_bytes_per_sequence() const {
  double bytes = 0;
  for (const LayerRun& run : runs) bytes += run.count * run.layer.cache_bytes;
  return bytes;
}

StageLayers layers_of_stage(const TransformerStep& step, int index) {
  std::vector<LayerKind> layers = layers_of(step.model, step.choice());
  if (step.decodes()) std::erase_if(layers, [](const LayerKind& kind) { return kind.in_encoder; });
  // If the layers do not divide evenly, the first parts get one more each, since the last has the head.
  const auto count = std::ssize(layers);
  const int parts = step.stages() * step.virtual_stages();
  const auto begin_of = [&](int part) {
    return layers.begin() + count / parts * part + std::min<std::int64_t>(part, count % parts);
  };
  StageLayers own;
  for (int part = index; part < parts; part += step.stages()) {
    if (part == 0 && step.has_teacher()) own.runs = describe_teacher(step.teacher());
    if (part == 0) std::ranges::move(describe_inputs(step), std::back_inserter(own.runs));
    for (const auto& [kinds, times] : count_checkpoints(step, {begin_of(part), begin_of(part + 1)}))
      own.runs.push_back({describe_layers(step, kinds), times});
    if (part + 1 == parts) {
      if (const int modules = step.trains() ? step.model.mtp_layers() : 0; modules > 0) {
        own.runs.push_back({describe_layer(step, multi_token_layer(step.model)), modules});
        own.runs.push_back({describe_head(step, HeadKind::kOfFurtherToken, 1), modules});
      }
      const int tiles = step.has_cache() ? 1 : step.work.logit_tiles();
      const bool is_tied = step.model.tied_embedding() && index == 0;
      own.runs.push_back({describe_head(step, is_tied ? HeadKind::kTied : HeadKind::kOwn, tiles), tiles});
    }
    own.chunk_of_run.resize(own.runs.size(), part / step.stages());
  }
  return own;
}

PipelineStage::PipelineStage(const TransformerStep& step, int index, StageLayers layers)
    : step_(step),
      index_(index),
      layers_(std::move(layers)),
      schedule_(step, index, sums_once(step) && !sums_after_microbatches(step) && has_replicas(layers_)) {
  for (std::size_t run = 0; run < layers_.runs.size(); ++run) add_run(layers_.runs[run], layers_.chunk_of_run[run]);
  if (step.trains()) {
    writer_.hold("optimizer state", optimizer_state_bytes(step, layers_.runs), Op::OPTIMIZER,
                 step.offloads_optimizer() ? compiler::MemorySpace::kHost : compiler::MemorySpace::kHbm);
  }
  if (step.has_cache()) writer_.hold("kv cache", layers_.cache_bytes(step), Op::CACHE);
}

void PipelineStage::add_run(const LayerRun& run, int chunk) {
  const auto& [layer, count] = run;
  const TransformerWorkload& work = step_.work;
  const bool is_piped = step_.stages() > 1;
  const bool is_tiled = layer.is_head && count > 1;
  const Scan::Options options{
      .accumulation = work.microbatches() == 1 ? Scan::Accumulation::kNone
                      : is_piped               ? Scan::Accumulation::kPipeline
                                               : Scan::Accumulation::kApart,
      .gradients = gradient_type(work),
      .in_flight = schedule_.in_flight(),
      // Putting off the head's gradient would hold the logits of several microbatches.
      .lag = layer.is_vocabulary || work.microbatches() == 1 ? 0 : schedule_.lag(),
      .shares_weights = layer.is_head,
      .is_unrolled = (layer.is_vocabulary || layer.is_outside_scan || !work.scan_layers()) && !is_piped && !is_tiled,
      .scatters = work.shard_optimizer()};
  const int scans = options.is_unrolled ? count : 1;
  if (scans > kMostUnrolledLayers)
    throw InputError("scan_layers", fmt::format("at most {} equal layers can be unrolled", kMostUnrolledLayers),
                     "leave it out");
  for (int scan = 0; scan < scans; ++scan)
    runs_.push_back({Scan(writer_, layer.tape, count / scans, options), layer.is_idle ? kNoChunk : chunk,
                     step_.trains() && layer.is_head && !is_tiled, layer.is_frozen});
}

// A backward pass holds its own gradients beside what it and all earlier layers have saved.
double PipelineStage::least_bytes() const {
  double held = 0;
  for (const compiler::Node& node : writer_.graph().nodes) {
    // One chunk's activations may be gone before another's gradients begin.
    const bool may_be_absent = step_.virtual_stages() > 1 && node.holds == Op::GRADIENTS;
    held += may_be_absent ? 0 : node.buffer_bytes();
  }
  double most = held;
  for (const Run& run : runs_) most = std::max(most, (held += run.scan.saved_bytes()) + run.scan.gradient_bytes());
  return most;
}

// The last stage hands each chunk but its last on to the first stage.
bool PipelineStage::has_neighbour(int chunk, bool is_later) const {
  return is_later ? index_ + 1 < step_.stages() || chunk + 1 < step_.virtual_stages() : index_ > 0 || chunk > 0;
}

// Activations come from the stage before, and gradients from the one after. With two stages those are the same stage,
// so tags tell the messages apart.
std::optional<autodiff::NodeId> PipelineStage::receive(int chunk, bool is_backward) {
  if (!has_neighbour(chunk, is_backward)) return std::nullopt;
  const double bytes = stream_bytes(step_);
  Op op;
  op.set_name(is_backward ? "receive gradients" : "receive activations");
  op.mutable_recv()->set_size(ops::whole(bytes));
  op.mutable_recv()->set_tag(is_backward ? 1 : 0);
  is_backward ? op.mutable_recv()->set_from_next("stage") : op.mutable_recv()->set_from_previous("stage");
  return writer_.add_op(std::move(op), {}, bytes);
}

void PipelineStage::send(int chunk, std::optional<NodeId> stream, bool is_backward) {
  if (!stream || !has_neighbour(chunk, !is_backward)) return;
  Op op;
  op.set_name(is_backward ? "send gradients" : "send activations");
  op.mutable_send()->set_size(ops::whole(stream_bytes(step_)));
  op.mutable_send()->set_tag(is_backward ? 1 : 0);
  is_backward ? op.mutable_send()->set_to_previous("stage") : op.mutable_send()->set_to_next("stage");
  writer_.add_op(ops::async(std::move(op)), {*stream});
}

std::vector<PipelineStage::Run*> PipelineStage::runs_of(int chunk) {
  std::vector<Run*> own;
  for (Run& run : runs_) {
    if (run.chunk == chunk) own.push_back(&run);
  }
  return own;
}

void PipelineStage::write_pass(const MicrobatchPass& pass) {
  using Kind = MicrobatchPass::Kind;
  std::vector<Run*> runs = runs_of(pass.chunk);
  const bool is_backward = pass.kind != Kind::kForward;
  if (is_backward) {
    std::erase_if(runs, [](const Run* run) { return run->is_frozen; });
    std::ranges::reverse(runs);
  }
  const Scan::Sum sum = !sums_once(step_) ? Scan::Sum::kOwn : pass.is_last ? Scan::Sum::kAccumulated : Scan::Sum::kNone;
  if (pass.kind == Kind::kWeightGradients) {
    for (Run* run : runs) run->scan.finish_backward(sum);
    return;
  }
  std::optional<NodeId> stream = receive(pass.chunk, is_backward);
  for (Run* run : runs) {
    if (!is_backward && run->is_deferred) {
      run->scan.defer_forward(stream);
    } else {
      stream = is_backward ? run->scan.backward(stream, sum) : run->scan.forward(stream);
    }
  }
  send(pass.chunk, stream, is_backward);
}

void PipelineStage::add_variables(const PassLoop& loop, std::vector<NodeId*>& variables) {
  const auto add = [&](const std::vector<NodeId*>& stacks) {
    for (NodeId* stack : stacks) {
      if (std::ranges::count(variables, stack) == 0) variables.push_back(stack);
    }
  };
  for (const PassLoop& inner : loop.loops) add_variables(inner, variables);
  for (const MicrobatchPass& pass : loop.passes) {
    for (Run* run : runs_of(pass.chunk)) {
      add(pass.kind == MicrobatchPass::Kind::kForward ? run->scan.saved_stacks() : run->scan.gradient_stacks());
      if (pass.kind == MicrobatchPass::Kind::kBackward) add(run->scan.postponed_stacks());
    }
  }
}

void PipelineStage::write_loop(const PassLoop& loop) {
  const auto body = [&] {
    for (const PassLoop& inner : loop.loops) write_loop(inner);
    for (const MicrobatchPass& pass : loop.passes) write_pass(pass);
  };
  // A lone microbatch needs no loop, and so can free its saved activations as it goes.
  if (step_.trains() && step_.work.microbatches() == 1) return body();
  std::vector<NodeId*> variables;
  add_variables(loop, variables);
  writer_.loop(kMicrobatchLoop, loop.times, variables, body);
}

compiler::Graph PipelineStage::write_step() {
  for (const PassLoop& loop : schedule_.loops()) write_loop(loop);
  if (!step_.trains()) return writer_.take_graph();
  std::vector<NodeId> gradients;
  for (Run& run : runs_) {
    if (sums_after_microbatches(step_)) run.scan.sum_accumulated();
    for (const NodeId* stack : run.scan.gradient_stacks()) gradients.push_back(*stack);
  }
  write_optimizer_step(step_, layers_.runs, std::move(gradients), writer_);
  return writer_.take_graph();
}

compiler::Graph PipelineStage::write_microbatch() {
  using Kind = MicrobatchPass::Kind;
  for (const Kind kind : {Kind::kForward, Kind::kBackward, Kind::kWeightGradients}) {
    for (int chunk = 0; chunk < step_.virtual_stages() && (kind == Kind::kForward || step_.trains()); ++chunk)
      write_pass({kind, chunk});
  }
  return writer_.take_graph();
}

}  // namespace podsim
