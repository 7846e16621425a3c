podsim_library(scenarios)
find_package(Threads REQUIRED)
target_link_libraries(podsim_scenarios PUBLIC podsim_analysis PRIVATE Boost::headers Threads::Threads yaml-cpp::yaml-cpp ZLIB::ZLIB)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(podsim ${cli_sources})
target_link_libraries(podsim PRIVATE podsim_scenarios CLI11::CLI11)
set_target_properties(podsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(TARGETS podsim)
install(FILES capture/podsim_capture.py DESTINATION share/podsim/python)
install(DIRECTORY examples DESTINATION share/podsim)
