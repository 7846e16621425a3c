podsim_library(scenarios)
podsim_add_model_fingerprint(podsim_scenarios)
target_link_libraries(podsim_scenarios PUBLIC podsim_analysis PRIVATE Boost::headers Eigen3::Eigen Threads::Threads yaml-cpp::yaml-cpp ZLIB::ZLIB)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cc$")
podsim_embed(cli/starter)
add_library(podsim_cli STATIC)
podsim_add_sources(podsim_cli ${cli_sources})
target_link_libraries(podsim_cli PUBLIC podsim_scenarios PRIVATE CLI11::CLI11)

add_executable(podsim cli/main.cc)
target_link_libraries(podsim PRIVATE podsim_cli)
set_target_properties(podsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_library(podsim_api SHARED api/podsim.cc)
target_link_libraries(podsim_api PRIVATE podsim_scenarios)
target_compile_features(podsim_api INTERFACE cxx_std_17)
set_target_properties(podsim_api PROPERTIES OUTPUT_NAME podsim EXPORT_NAME podsim VERSION ${PROJECT_VERSION} SOVERSION 0)
