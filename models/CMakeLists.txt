podsim_library(models)
podsim_embed(chips/data)
target_link_libraries(podsim_models PUBLIC podsim_topology)
