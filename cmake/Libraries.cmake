set(PODSIM_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${PODSIM_GENERATED})

# Makes the library podsim_<name> of all sources and schemas below the current folder, except cli/ and api/.
function(podsim_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  list(FILTER sources EXCLUDE REGEX "/scenarios/(cli|api)/[^/]*$")
  foreach(schema IN LISTS schemas)
    string(REGEX REPLACE "proto$" "pb" stem ${PODSIM_GENERATED}/${schema})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc --proto_path=${PROJECT_SOURCE_DIR} --cpp_out=${PODSIM_GENERATED} ${schema}
      DEPENDS ${PROJECT_SOURCE_DIR}/${schema}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_source_files_properties(${stem}.cc PROPERTIES COMPILE_OPTIONS -w)
    list(APPEND sources ${stem}.cc)
  endforeach()
  add_library(podsim_${name} STATIC ${sources})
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
