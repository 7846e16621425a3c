#pragma once

#include "models/chips/device_model.h"
#include "models/workloads/hlo/graph/module_graph.h"

// What a module's arrays and matmuls are for, as far as the flow of data tells.
namespace podsim::hlo {

// Sets what each node holds. A module with no matmul of an argument is left as it is.
// - A cache is an argument that is updated in place and read by a matmul or an attention kernel.
// - Weights are the other arguments that reach a matmul's operand, or a gather's table, on their own. Where both of a
//   matmul's operands do, they are the right one. Casts and gathers of weights are weights too.
// - Optimizer state is any other argument that has the size of some weights.
// - Gradients are what the new weights and state are made of, back to the last matmuls.
// - All else is activations.
void infer_contents(ModuleGraph& graph);

// One device's FLOPs in matmuls and attention, without what is computed a second time to save memory.
double count_model_flops(const ModuleGraph& graph, const DeviceModel& device);

}  // namespace podsim::hlo
