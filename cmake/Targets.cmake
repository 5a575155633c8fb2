# The sources of one folder, without its subfolders. Cap'n Proto schemas and SQL files become C++.
function(fanlog_sources folder result)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  file(GLOB schemas CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.capnp)
  file(GLOB scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.sql)
  file(MAKE_DIRECTORY ${FANLOG_GENERATED}/${folder})
  foreach(schema IN LISTS schemas)
    get_filename_component(name ${schema} NAME)
    set(output ${FANLOG_GENERATED}/${folder}/${name})
    add_custom_command(
      OUTPUT ${output}.c++ ${output}.h
      COMMAND ${CAPNP_PROGRAM} compile -oc++:${FANLOG_GENERATED} --src-prefix=${PROJECT_SOURCE_DIR}
              -I${PROJECT_SOURCE_DIR} ${schema}
      DEPENDS ${schema})
    list(APPEND sources ${output}.c++)
  endforeach()
  foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME)
    set(output ${FANLOG_GENERATED}/${folder}/${name}.inc)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_COMMAND} -DINPUT=${script} -DOUTPUT=${output} -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
      DEPENDS ${script})
    list(APPEND sources ${output})
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Builds the files of a folder into `target`, as FOLDER.inc.
function(fanlog_embed_folder target folder)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*)
  set(output ${FANLOG_GENERATED}/${folder}.inc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${PROJECT_SOURCE_DIR}/${folder} -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/EmbedFolder.cmake
    DEPENDS ${files})
  target_sources(${target} PRIVATE ${output})
endfunction()

# The library of a folder: `sink/postgres` becomes `fanlog_sink_postgres`.
function(fanlog_library folder)
  string(REPLACE "/" "_" name fanlog_${folder})
  fanlog_sources(${folder} sources)
  if(NOT sources)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE fanlog_options ${ARGN})
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC fanlog_options ${ARGN})
endfunction()

# The Catch2 program of a folder under tests/: `relay` becomes `relay_tests`.
function(fanlog_tests folder)
  fanlog_sources(tests/${folder} sources)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE fanlog_tests_harness ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_tests)
endfunction()
