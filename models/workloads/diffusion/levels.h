#pragma once

#include "models/workloads/autodiff/graph_writer.h"
#include "models/workloads/diffusion/diffusion.pb.h"

namespace podsim {

// One device's part of a batch of images.
struct Canvas {
  double images = 1;
  double height = 0;  // In pixels.
  double width = 0;
  double row_share = 1;  // Of each image. The rows that neighbours exchange at its edges are left out.
};

// Writes one pass through a UNet or a VAE, and returns the count of its weights.
double write_levels(const DiffusionModel& model,
                    const google::protobuf::RepeatedPtrField<DiffusionModel::Level>& levels,
                    const DiffusionWorkload& work, const Canvas& canvas, autodiff::GraphWriter& writer);

}  // namespace podsim
