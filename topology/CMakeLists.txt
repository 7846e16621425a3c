podsim_library(topology)
target_link_libraries(podsim_topology PUBLIC podsim_engine PRIVATE Boost::headers)
