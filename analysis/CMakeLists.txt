podsim_library(analysis)
target_link_libraries(podsim_analysis PUBLIC podsim_models PRIVATE hdf5::hdf5_hl hdf5::hdf5)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS PODSIM_VERSION="${PROJECT_VERSION}")
