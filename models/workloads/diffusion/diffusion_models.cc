#include "models/workloads/diffusion/diffusion_models.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/embedded.h"
#include "engine/base/text.h"
#include "models/chips/data_type.h"
#include "models/workloads/batch.h"

namespace podsim {
namespace {

std::vector<DiffusionModel> read_diffusion_models() {
  const auto files = parse_embedded<DiffusionModel>({
#include "models/workloads/diffusion/data.inc"
  });
  std::vector<DiffusionModel> models;
  for (const DiffusionModel& file : files) {
    const auto base = std::ranges::find(files, file.base(), &DiffusionModel::name);
    DiffusionModel& model = models.emplace_back(base == files.end() ? DiffusionModel() : *base);
    model.clear_aliases();
    model.MergeFrom(file);
  }
  return models;
}

// The size must be `first` more than a multiple of `step`.
void check_size(const char* field, int size, int step, int first) {
  const int below = (size - first) / step * step + first;
  if (below == size) return;
  const int lower = below > 0 ? below : step;
  throw InputError(field, fmt::format("{} is no multiple of {}{}", size, step, first > 0 ? ", plus one" : ""),
                   fmt::format("the nearest that work are {} and {}", lower, lower + step));
}

void complete_sizes(DiffusionWorkload& work, const DiffusionModel& model, Notices& notices) {
  const DiffusionWorkload& usual = model.usual();
  int coarsest = std::max(1, model.transformer().shrink());
  for (const DiffusionModel::Level& level : model.unet()) coarsest = std::max(coarsest, level.shrink());
  notices.no_effect(work.has_resolution() && work.has_height() && work.has_width(), "resolution",
                    "beside `height` and `width`");
  if (work.has_resolution()) check_size("resolution", work.resolution(), coarsest, 0);
  const auto side = [&](int usual_side) {
    return work.has_resolution() ? work.resolution() : (usual.has_resolution() ? usual.resolution() : usual_side);
  };
  if (!work.has_height()) work.set_height(side(usual.height()));
  if (!work.has_width()) work.set_width(side(usual.width()));
  work.clear_resolution();
  check_size("height", work.height(), coarsest, 0);
  check_size("width", work.width(), coarsest, 0);
  if (!model.has_frames_per_latent()) {
    if (work.frames() > 1)
      throw InputError("frames", fmt::format("{} makes still images", model.name()), "use a model such as wan2.1-14b");
    return;
  }
  if (!work.has_frames()) work.set_frames(usual.frames());
  check_size("frames", work.frames(), model.frames_per_latent(), 1);
}

}  // namespace

const std::vector<DiffusionModel>& diffusion_models() {
  static const std::vector<DiffusionModel> models = read_diffusion_models();
  return models;
}

const DiffusionModel& find_diffusion_model(const std::string& name) {
  const auto is_meant = [&](const std::string& known) { return spelling_key(known) == spelling_key(name); };
  std::vector<std::string> names;
  for (const DiffusionModel& model : diffusion_models()) {
    if (is_meant(model.name()) || std::ranges::any_of(model.aliases(), is_meant)) return model;
    names.push_back(model.name());
  }
  throw InputError("model", fmt::format("there is no diffusion model {}", in_quotes(name)), suggest(name, names));
}

void complete_diffusion(DiffusionWorkload& work, const Chip& chip, Notices& notices) {
  const DiffusionModel& model = find_diffusion_model(work.model());
  const bool trains = work.phase() == DiffusionWorkload::TRAIN;
  if (trains && !model.has_transformer())
    throw InputError("phase", "only a diffusion transformer can be trained", "use a model such as flux.1-dev");
  if (trains) check_can_train(chip, "phase");
  check_one_batch(work.has_batch(), work.has_batch_per_device());
  complete_sizes(work, model, notices);
  notices.no_effect(trains && work.steps() > 1, "steps", "in training");
  notices.no_effect(trains && work.guidance(), "guidance", "in training");
  notices.no_effect(!trains && work.has_remat(), "remat", "outside training");
  notices.no_effect(!model.has_transformer() && work.has_context_method(), "context_method", "on a UNet");
  notices.no_effect(!model.has_transformer() && work.has_weights(), "weights", "on a UNet");

  if (!trains && !work.has_steps()) work.set_steps(model.usual().steps());
  if (!trains && !work.has_guidance()) work.set_guidance(model.usual().guidance());
  if (!work.has_flash_attention()) work.set_flash_attention(model.usual().flash_attention());
  if (!work.has_precision()) work.set_precision(usual_type(chip));
  if (model.has_transformer() && !work.has_weights()) work.set_weights(trains ? F32 : usual_type(chip));
}

}  // namespace podsim
