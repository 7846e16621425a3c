find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(podsim_python NB_SUPPRESS_WARNINGS core.cc)
target_link_libraries(podsim_python PRIVATE podsim_cli)
set_target_properties(podsim_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS podsim_python LIBRARY DESTINATION podsim)
install(FILES ../capture/podsim_capture.py DESTINATION .)
