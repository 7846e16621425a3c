set(PODSIM_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${PODSIM_GENERATED})

# Most of a source's compile time would go into the headers of Protobuf, fmt and the standard library. They are
# precompiled once, and the sources of each folder are compiled as one unit.
file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/empty.cc CONTENT "")
add_library(podsim_headers OBJECT ${PODSIM_GENERATED}/empty.cc)
target_link_libraries(podsim_headers PRIVATE fmt::fmt protobuf::libprotobuf)
target_precompile_headers(podsim_headers PRIVATE
  <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional> <set> <span> <string>
  <unordered_map> <vector> <fmt/format.h> <google/protobuf/descriptor.pb.h> <google/protobuf/map_entry.h>
  <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)

# Each unit names its sources relative to the project, so that ccache serves a copy of the tree anywhere.
function(podsim_add_sources target)
  if(NOT PODSIM_UNITY)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  foreach(source IN LISTS ARGN)
    file(RELATIVE_PATH source ${PROJECT_SOURCE_DIR} ${source})
    get_filename_component(folder ${source} DIRECTORY)
    string(REGEX MATCH "^[^/]*(/[^/]*)?(/[^/]*)?" folder ${folder})  # Deeper folders join their parent's unit.
    string(MAKE_C_IDENTIFIER ${folder} unit)
    list(APPEND units ${unit})
    string(APPEND includes_of_${unit} "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  list(REMOVE_DUPLICATES units)
  foreach(unit IN LISTS units)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/units/${unit}.cc CONTENT "${includes_of_${unit}}")
    target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/units/${unit}.cc)
  endforeach()
  target_precompile_headers(${target} REUSE_FROM podsim_headers)
endfunction()

# Makes the library podsim_<name> of all sources and schemas below the current folder, except the three ways in.
function(podsim_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  list(FILTER sources EXCLUDE REGEX "/scenarios/(api|cli|python)/[^/]*$")
  add_library(podsim_${name} STATIC)
  podsim_add_sources(podsim_${name} ${sources})
  foreach(schema IN LISTS schemas)
    string(REGEX REPLACE "proto$" "pb" stem ${PODSIM_GENERATED}/${schema})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PODSIM_GENERATED} ${schema}
      DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
    target_sources(podsim_${name} PRIVATE ${stem}.cc)
  endforeach()
  target_include_directories(podsim_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(podsim_${name} SYSTEM PUBLIC ${PODSIM_GENERATED})
endfunction()

# Compiles a folder of text files into the binary: `#include "<folder>.inc"` is a list of string literals, one a file.
# With a suffix such as .js as well, it is those files alone, as "<folder>.js.inc".
function(podsim_embed folder)
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*${ARGN})
  set(literals "")
  foreach(file IN LISTS files)
    file(READ ${file} content)
    string(APPEND literals "R\"embedded(${content})embedded\",\n")
  endforeach()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/${name}${ARGN}.inc CONTENT "@literals@" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
endfunction()

# Compiles the schemas' comments into the binary: "schemas.inc" is a string literal that holds a FileDescriptorSet.
function(podsim_embed_schemas)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.proto" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schemas})
  get_target_property(protoc protobuf::protoc LOCATION)
  execute_process(COMMAND ${protoc} --proto_path=${PROJECT_SOURCE_DIR} --include_source_info
                          --descriptor_set_out=${PODSIM_GENERATED}/schemas.pb ${schemas} COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${PODSIM_GENERATED}/schemas.pb digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped ${digits})
  file(CONFIGURE OUTPUT ${PODSIM_GENERATED}/schemas.inc CONTENT "\"@escaped@\"" @ONLY)
endfunction()
