# The Parquet module, which rectool opens on demand. Without Apache Arrow it is not built, and all else works.
# Arrow is looked for under CMAKE_PREFIX_PATH and in the system's folders. Only its headers and two libraries are needed,
# so a pyarrow wheel serves as well as a system's package.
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
