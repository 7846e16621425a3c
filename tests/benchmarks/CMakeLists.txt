find_library(SIMGRID simgrid REQUIRED)
add_executable(simgrid_baseline simgrid_baseline.cc)
target_link_libraries(simgrid_baseline PRIVATE ${SIMGRID})
add_custom_target(benchmarks DEPENDS podsim simgrid_baseline)
