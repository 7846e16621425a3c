#include "scenarios/cli/model_listing.h"

#include <fmt/format.h>

#include "analysis/text/text_table.h"
#include "models/workloads/diffusion/lower_diffusion.h"
#include "models/workloads/transformer/architecture.h"

namespace podsim {

ModelList list_models() {
  ModelList list;
  const auto add = [&](const std::string& name, const char* workload, double parameters) {
    ModelList::Entry* entry = list.add_models();
    entry->set_name(name);
    entry->set_workload(workload);
    entry->set_parameters(parameters);
    return entry;
  };
  for (const Architecture& model : model_presets().models())
    *add(model.name(), "transformer", count_parameters(model))->mutable_architecture() = model;
  for (const DiffusionModel& model : diffusion_models()) add(model.name(), "diffusion", count_parameters(model));
  return list;
}

std::string format_models(const ModelList& list) {
  std::vector<std::vector<std::string>> rows = {
      {"model", "workload", "parameters", "layers", "d_model", "heads", "kv_heads", "experts"}};
  for (const ModelList::Entry& entry : list.models()) {
    const Architecture& model = entry.architecture();
    rows.push_back({entry.name(), entry.workload(), fmt::format("{:.2f} B", entry.parameters() / 1e9)});
    for (const int count :
         {model.layers() + model.encoder_layers(), model.d_model(), model.heads(), model.kv_heads(), model.experts()}) {
      rows.back().push_back(count > 0 ? std::to_string(count) : "-");
    }
  }
  return format_table(rows, "llrrrrrr");
}

}  // namespace podsim
