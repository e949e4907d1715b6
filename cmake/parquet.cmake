# The Parquet module, which rectool opens on demand. Without Apache Arrow it is not built, and all else works.
# Arrow is looked for under CMAKE_PREFIX_PATH and in the system's folders. Only its headers and two libraries are needed,
# so a pyarrow wheel serves as well as a system's package.
if(SKBUILD)
  # pip has installed pyarrow for the build. It is laid out here as run.sh does it.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0])" OUTPUT_VARIABLE wheel
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(arrow ${PROJECT_BINARY_DIR}/arrow)
  file(GLOB licences ${wheel}-*.dist-info/licenses)
  file(COPY ${wheel}/include ${licences} DESTINATION ${arrow})
  foreach(name arrow parquet)
    file(GLOB library ${wheel}/lib${name}.so.*)
    file(COPY ${library} DESTINATION ${arrow}/lib)
    cmake_path(GET library FILENAME file_name)
    file(CREATE_LINK ${file_name} ${arrow}/lib/lib${name}.so SYMBOLIC)
  endforeach()
  list(PREPEND CMAKE_PREFIX_PATH ${arrow})
endif()
find_path(ARROW_HEADERS parquet/arrow/reader.h)
find_library(ARROW_LIBRARY arrow)
find_library(PARQUET_LIBRARY parquet)
if(NOT ARROW_HEADERS OR NOT ARROW_LIBRARY OR NOT PARQUET_LIBRARY)
  message(WARNING "Building without Parquet, since Apache Arrow was not found. `./run.sh build` installs it.")
  return()
endif()

add_library(rectool_parquet MODULE core/parquet/module.cpp)
target_include_directories(rectool_parquet PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(rectool_parquet SYSTEM PRIVATE ${ARROW_HEADERS})
target_link_libraries(rectool_parquet PRIVATE ${PARQUET_LIBRARY} ${ARROW_LIBRARY})
target_compile_options(rectool_parquet PRIVATE -O1)  # Arrow does the work, and this builds faster.
set_target_properties(rectool_parquet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rectool)
add_dependencies(rectool rectool_parquet)
