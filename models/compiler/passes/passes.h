#pragma once

#include "models/compiler/tasks.h"

// Each pass is a file of this folder, with its rule at its head. compile.cc lists their order.
namespace podsim::compiler {

// Before fusion, on the nodes of a graph.
void narrow_gathers(Graph& graph);
void merge_equal_collectives(Graph& graph);
void add_before_summing(Graph& graph);
void combine_sums(Graph& graph);
void hoist_casts(Graph& graph);
void pad_kernel_arrays(Graph& graph);

// After it, on the tasks of one region.
void schedule_for_memory(const Graph& graph, RegionId region, Schedule& schedule);
void end_offloads(Schedule& schedule);
void hide_latency(Schedule& schedule, double room, bool core_drives);
void form_collective_matmuls(Schedule& schedule, double least_bytes);
void pipeline_reloads(const Graph& graph, Schedule& schedule, bool from_host, bool gathers);
void preload(Schedule& schedule, const DeviceModel& device, bool takes_cache);
void drive_gathers(Schedule& schedule);

// On the tasks of all regions, as schedule_for_memory leaves them. It returns the peak that remains.
double rematerialise(const Graph& graph, IdVector<RegionId, Schedule>& schedules, double limit);

// Last, on the program.
void pack_heap(Program& program);

}  // namespace podsim::compiler
