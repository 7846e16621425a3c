#pragma once

#include <vector>

#include "models/workloads/diffusion/diffusion.pb.h"
#include "models/workloads/transformer/layer.h"

// A diffusion transformer, made of a language model's blocks.
namespace podsim {

Architecture architecture_of(const DiffusionModel& model);

int latent_frames(const DiffusionModel& model, const DiffusionWorkload& work);

// The tokens of one image or video, and of its text unless cross-attention reads that.
double denoiser_tokens(const DiffusionModel& model, const DiffusionWorkload& work);

std::vector<LayerRun> describe_denoiser(const DiffusionModel& model, const TransformerStep& step);

// Of one forward pass over one image or video.
double denoiser_flops(const DiffusionModel& model, double tokens);

}  // namespace podsim
