#pragma once

namespace podsim {

// Starts the heap on huge pages where the system has them. Page faults are otherwise a quarter of a short run.
void prepare_heap();

}  // namespace podsim
