#include "scenarios/studies/plan/configuration.h"

#include <fmt/format.h>

#include "engine/base/text.h"

namespace podsim {

ScenarioDraft Configuration::applied_to(ScenarioDraft draft) const {
  const auto choose = [&](const char* field) -> Scenario& {
    draft.note_origin(field, "podsim plan");
    return draft.values();
  };
  if (slice.chip) choose("system.chip").mutable_system()->set_chip(*slice.chip);
  if (slice.shape) choose("system.shape").mutable_system()->mutable_layout()->set_shape(*slice.shape);
  if (slice.twisted) choose("system.twisted").mutable_system()->mutable_layout()->set_twisted(true);
  if (strategy.mesh) choose("mesh").mutable_mesh_spec()->set_mesh(*strategy.mesh);
  if (strategy.remat)
    choose("workload.transformer.remat").mutable_workload()->mutable_transformer()->set_remat(*strategy.remat);
  if (strategy.microbatches) {
    Workload& workload = *choose("workload.transformer.microbatches").mutable_workload();
    workload.mutable_transformer()->set_microbatches(*strategy.microbatches);
  }
  if (!tensor_axes.empty()) {
    auto& axes = *choose("placement.axes.tensor").mutable_mesh_spec()->mutable_placement()->mutable_axes();
    axes["tensor"].mutable_on()->Assign(tensor_axes.begin(), tensor_axes.end());
  }
  return draft;
}

std::string Configuration::text() const {
  std::vector<std::string> parts;
  if (slice.chip) parts.push_back(*slice.chip);
  if (slice.shape) parts.push_back(*slice.shape);
  if (slice.twisted) parts.emplace_back("twisted");
  if (strategy.mesh) parts.push_back(replace_all(*strategy.mesh, "data=1,", ""));
  if (strategy.remat) parts.push_back("remat:" + lower_case(TransformerWorkload::Remat_Name(*strategy.remat)));
  if (const int count = strategy.microbatches.value_or(1); count > 1)
    parts.push_back(fmt::format("microbatches:{}", count));
  if (!tensor_axes.empty()) parts.push_back(fmt::format("tensor:[{}]", join(tensor_axes)));
  return parts.empty() ? "as given" : join(parts, " ");
}

}  // namespace podsim
