podsim_library(analysis)
podsim_embed(summary/data)
foreach(suffix .html .css .js)
  podsim_embed(page/web ${suffix})
endforeach()
target_link_libraries(podsim_analysis PUBLIC podsim_models nlohmann_json::nlohmann_json
  PRIVATE Boost::headers Threads::Threads hdf5::hdf5_hl hdf5::hdf5 simdjson::simdjson ZLIB::ZLIB)
target_include_directories(podsim_analysis SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/analysis/storage/version.inc CONTENT "\"${PROJECT_VERSION}\"")
