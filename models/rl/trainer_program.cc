// Each model's step is compiled alone, as Tunix does, and their programs are joined.
#include "models/rl/trainer_program.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "models/compiler/compile.h"
#include "models/pod/result/run_record.h"
#include "models/program/ops.h"
#include "models/workloads/transformer/lower_transformer.h"

namespace podsim::rl {
namespace {

using Workload = TransformerWorkload;

// A compiled step, split into the allocations that outlive it and all other ops.
struct Part {
  ops::List held;
  ops::List work;
};

void rename(Ops& ops, const std::string& role) {
  for (Op& op : ops) {
    if (op.has_label() || op.has_name()) op.set_label(role + ' ' + (op.has_label() ? op.label() : op.name()));
    if (op.has_name()) op.set_name(role + '/' + op.name());
    if (op.has_free()) op.set_free(role + '/' + op.free());
    for (std::string& name : *op.mutable_after()) name.insert(0, role + '/');
    if (op.has_repeat()) rename(*op.mutable_repeat()->mutable_ops(), role);
  }
}

void add_freed(const Ops& ops, std::set<std::string>& names) {
  for (const Op& op : ops) {
    if (op.has_free()) names.insert(op.free());
    add_freed(op.repeat().ops(), names);
  }
}

// Each stage of a pipeline has its ops in a repeat of its own.
Part split(const Ops& ops) {
  std::set<std::string> freed;
  add_freed(ops, freed);
  Part part;
  for (const Op& op : ops) {
    if (op.where().empty() || !op.has_repeat()) {
      (op.has_allocate() && !freed.contains(op.name()) ? part.held : part.work).push_back(op);
      continue;
    }
    Part stage = split(op.repeat().ops());
    for (const auto& [own, all] : {std::pair(&stage.held, &part.held), {&stage.work, &part.work}})
      *all->emplace_back(ops::repeat(1, std::move(*own))).mutable_where() = op.where();
  }
  return part;
}

void drop_weights(ops::List& held) {
  const auto is_weights = [](const Op& op) { return op.holds() == Op::WEIGHTS; };
  std::erase_if(held, is_weights);
  for (Op& stage : held) {
    if (!stage.has_repeat()) continue;
    Ops& own = *stage.mutable_repeat()->mutable_ops();
    own.erase(std::remove_if(own.begin(), own.end(), is_weights), own.end());
  }
}

void scale_to_most(Op& op) {
  if (op.has_allocate()) op.set_allocate(std::llround(kMostHeld[op.certainty()] * static_cast<double>(op.allocate())));
  if (op.has_repeat()) std::ranges::for_each(*op.mutable_repeat()->mutable_ops(), scale_to_most);
}

// The high end of the range of the fullest stage's peak.
double peak_of(const ops::List& ops) {
  std::map<int, Program> stages;
  for (const Op& op : ops) {
    const int stage = op.where().empty() ? 0 : op.where().begin()->second;
    scale_to_most(*stages[stage].add_ops() = op);
  }
  std::int64_t most = 0;
  for (const auto& [stage, program] : stages) most = std::max(most, compiler::peak_bytes(program));
  return static_cast<double>(most);
}

class Composer {
 public:
  Composer(const RlWorkload& work, const TransformerStep& actor, const Pod& pod, Notices& notices)
      : work_(work), actor_(actor), pod_(pod), notices_(notices) {}

  TrainerProgram compose() {
    TrainerProgram trainer{lower_transformer(actor_, pod_, notices_)};
    Part own = split(trainer.program.ops());
    held_ = std::move(own.held);
    saved_bytes_ = trainer.program.yield().checkpoints().size();
    ops::List updates = std::move(own.work);
    if (has_critic()) append(updates, add_model("critic", as_critic(actor_), true));
    const double of_updates = peak_of(updates);

    ops::List first = updates;
    const auto loop = std::ranges::find(first, kMicrobatchLoop, &Op::name);
    const bool streams = may_stream() && loop != first.end() && loop->has_repeat();
    ops::List before = prepare_samples(streams ? actor_.work.microbatches() : 1);
    if (streams) {
      Ops& body = *loop->mutable_repeat()->mutable_ops();
      before.insert(before.end(), body.begin(), body.end());
      body.Assign(before.begin(), before.end());
    } else {
      first.insert(first.begin(), before.begin(), before.end());
    }
    if (trainer.program.yield().has_checkpoints() && !actor_.work.checkpoints().has_size())
      trainer.program.mutable_yield()->mutable_checkpoints()->set_size(saved_bytes_);
    trainer.held_bytes = peak_of(held_);
    trainer.peak_bytes = trainer.held_bytes + std::max(of_updates, of_scoring_);
    append(held_, std::move(first));
    if (work_.iterations() > 1) held_.push_back(ops::repeat(work_.iterations() - 1, std::move(updates)));
    trainer.program.mutable_ops()->Assign(held_.begin(), held_.end());
    return trainer;
  }

 private:
  static void append(ops::List& list, ops::List more) { std::ranges::move(more, std::back_inserter(list)); }

  static TransformerStep as_critic(TransformerStep step) {
    step.is_critic = true;
    step.model.clear_mtp_layers();
    step.work.clear_logit_tiles();
    return step;
  }

  bool has_critic() const { return work_.algorithm() == RlWorkload::PPO; }
  bool is_split() const { return work_.sampler_share() > 0; }
  bool is_stale() const { return is_split() && work_.staleness() > 0; }

  // On chips of its own, the trainer begins with the first microbatch that is sampled. PPO's critic and packing need
  // all samples first, and a pipeline's microbatches are not one loop.
  bool may_stream() const { return is_split() && !is_stale() && !has_critic() && !work_.packing(); }

  // Compiles a model's step, holds its state from the start, and returns its other ops.
  ops::List add_model(const std::string& role, const TransformerStep& step, bool has_own_weights) {
    Notices unheard;
    Program program = lower_transformer(step, pod_, unheard);
    saved_bytes_ += program.yield().checkpoints().size();
    rename(*program.mutable_ops(), role);
    Part part = split(program.ops());
    if (!has_own_weights) drop_weights(part.held);
    append(held_, std::move(part.held));
    return std::move(part.work);
  }

  // Waits for one of `parts` parts of the batch, and scores it. Stale samples need no wait. With LoRA, the reference
  // model shares the actor's base weights.
  ops::List prepare_samples(int parts) {
    ops::List ops;
    if (!is_stale()) {
      Op& wait = ops.emplace_back();
      wait.set_label(kWaitForSamples);
      wait.mutable_wait_for_job()->set_job(kSampler);
      wait.mutable_wait_for_job()->set_parts(parts);
    }
    TransformerStep forward = actor_;
    forward.work.set_phase(Workload::FORWARD);
    forward.work.set_microbatches(actor_.work.microbatches() / parts);
    forward.work.clear_total_tokens();
    forward.batch /= parts;
    ops::List scoring;
    if (work_.reference()) scoring = add_model("reference", forward, !actor_.work.has_lora_rank());
    if (has_critic()) append(scoring, add_model("values", as_critic(forward), false));
    of_scoring_ = peak_of(scoring);
    if (!scoring.empty()) ops.emplace_back(ops::repeat(1, std::move(scoring))).set_label(kScoring);
    return ops;
  }

  const RlWorkload& work_;
  const TransformerStep& actor_;
  const Pod& pod_;
  Notices& notices_;
  ops::List held_;
  double of_scoring_ = 0;
  std::int64_t saved_bytes_ = 0;  // In a checkpoint, of all models that are trained.
};

}  // namespace

TrainerProgram compose_trainer(const RlWorkload& work, const TransformerStep& actor, const Pod& pod, Notices& notices) {
  return Composer(work, actor, pod, notices).compose();
}

}  // namespace podsim::rl
