#include "scenarios/setup/contradictions.h"

#include <fmt/format.h>

namespace podsim {
namespace {

void warn_if_above(double part, double whole, std::string_view part_name, std::string_view whole_name,
                   std::string_view outcome, Notices& notices) {
  constexpr double kRounding = 1 + 1e-9;
  if (part > whole * kRounding)
    notices.warn("contradiction", fmt::format("{} is more than {}, {}", part_name, whole_name, outcome));
}

void check_op_figures(const google::protobuf::RepeatedPtrField<Op>& ops, Notices& notices) {
  constexpr const char* kIsPart = "of which it should be a part";
  for (const Op& op : ops) {
    check_op_figures(op.repeat().ops(), notices);
    warn_if_above(static_cast<double>(op.compute().written_bytes()), static_cast<double>(op.compute().bytes()),
                  "an op's `written_bytes`", "its `bytes`", kIsPart, notices);
    const Matmul& matmul = op.matmul();
    const double products = static_cast<double>(matmul.batch()) * static_cast<double>(matmul.m()) *
                            static_cast<double>(matmul.k()) * static_cast<double>(matmul.n());
    warn_if_above(matmul.flops(), 2 * products, "a matmul's `flops`", "2 x batch x m x k x n", kIsPart, notices);
    warn_if_above(matmul.fused().lhs_vector_ops() + matmul.fused().rhs_vector_ops(), matmul.vector_ops(),
                  "a matmul's `lhs_vector_ops` with its `rhs_vector_ops`", "its `vector_ops`", kIsPart, notices);
  }
}

void check_model_figures(const Architecture& model, Notices& notices) {
  if (model.experts() > 0) {
    warn_if_above(model.dense_layers(), model.layers(), "the model's `dense_layers`", "its `layers`",
                  "so no layer has experts", notices);
  }
  if (model.has_global_kv_heads() && model.heads() % model.global_kv_heads() != 0) {
    notices.warn("contradiction", fmt::format("{} heads cannot share the {} `global_kv_heads` evenly", model.heads(),
                                              model.global_kv_heads()));
  }
}

void check_serving_figures(const ServingWorkload& work, const Pod& pod, Notices& notices) {
  if (work.has_requests())
    warn_if_above(work.concurrency(), work.requests(), "`concurrency`", "`requests`", "so it is never reached",
                  notices);
  warn_if_above(static_cast<double>(work.kv_capacity()), static_cast<double>(pod.device.hbm_capacity()),
                "`kv_capacity`", "a device's HBM", "so a full cache would not fit", notices);
  const ServingWorkload::Target& target = work.target();
  notices.no_effect(
      work.has_target() && !target.has_first_token() && !target.has_per_token() && !target.has_token_gap(), "target",
      "without `first_token`, `per_token` or `token_gap`");
  if (target.has_token_gap()) {
    warn_if_above(target.per_token(), target.token_gap(), "the target's `per_token`", "its `token_gap`",
                  "but a mean gap is never longer than the longest", notices);
  }
}

}  // namespace

void warn_of_contradictions(const Scenario& scenario, const Pod& pod, const LoweredWorkload& lowered,
                            Notices& notices) {
  const TimelineOptions& timeline = scenario.options().timeline();
  notices.no_effect(timeline.has_bin_width() && timeline.bins() != TimelineOptions().bins(), "options.bins",
                    "where `bin_width` is given");
  const Workload& workload = scenario.workload();
  if (lowered.program) {
    const Program& program = lowered.program->program;
    if (workload.has_program()) check_op_figures(program.ops(), notices);
    if (program.yield().has_total_tokens()) {
      warn_if_above(program.yield().tokens(), program.yield().total_tokens(), "one step", "`total_tokens`",
                    "so the whole run is one step", notices);
    }
  }
  if (lowered.model) check_model_figures(*lowered.model, notices);
  if (workload.has_serving()) check_serving_figures(workload.serving(), pod, notices);
  for (const FleetWorkload::Job& job : workload.fleet().jobs()) {
    warn_if_above(job.checkpoint_time(), job.checkpoint_every(), "a job's `checkpoint_time`", "its `checkpoint_every`",
                  "so it spends most of its time on checkpoints", notices);
  }
}

}  // namespace podsim
