# With clang. Only the sources that read input are built, since instrumenting them is slow.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/core/base/*.cpp ${PROJECT_SOURCE_DIR}/core/config/*.cpp
     ${PROJECT_SOURCE_DIR}/core/data/*.cpp ${PROJECT_SOURCE_DIR}/core/diagnosis/log_scan.cpp
     ${PROJECT_SOURCE_DIR}/core/word2vec/word_reader.cpp ${PROJECT_SOURCE_DIR}/kernels/nvidia/*.cpp
     ${PROJECT_SOURCE_DIR}/kernels/thread_pool.cpp)
set(byte_marks ${PROJECT_SOURCE_DIR}/kernels/cpu/byte_marks.cpp)
set_source_files_properties(${byte_marks} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_executable(rectool_fuzzer ${sources} ${byte_marks})
get_target_property(libraries rectool_core LINK_LIBRARIES)
list(REMOVE_ITEM libraries rectool_kernels)
target_link_libraries(rectool_fuzzer PRIVATE ${libraries} PkgConfig::highway)
target_include_directories(rectool_fuzzer PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(rectool_fuzzer PRIVATE -fsanitize=fuzzer)
target_link_options(rectool_fuzzer PRIVATE -fsanitize=fuzzer)
if(TARGET rectool_parquet)
  add_dependencies(rectool_fuzzer rectool_parquet)
endif()
