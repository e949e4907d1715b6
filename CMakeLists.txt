cmake_minimum_required(VERSION 3.22)
project(rectool VERSION 0.1.0 DESCRIPTION "Trains sparse recommendation models" LANGUAGES CXX)

option(RECTOOL_TESTS "Build the tests" OFF)
option(RECTOOL_FUZZ "Build the fuzzer, with clang" OFF)
option(RECTOOL_WERROR "Treat warnings as errors" OFF)
option(RECTOOL_CUDA "Build for NVIDIA GPUs, if there is a toolkit" ON)
set(RECTOOL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The Python extension has the same objects as the executable.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Most of a small file's time goes on library headers and templates, so files are compiled some at a time.
option(CMAKE_UNITY_BUILD "Compile several sources as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

set(cxx_options -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND cxx_options -Wno-restrict)  # GCC 12 raises it on plain string concatenation
endif()
if(RECTOOL_WERROR)
  list(APPEND cxx_options -Werror)
endif()
if(RECTOOL_SANITIZE)
  list(APPEND cxx_options -fsanitize=${RECTOOL_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${RECTOOL_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(Iconv REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf CONFIG QUIET)  # only this knows what a new Protobuf needs, and Debian 12 lacks it
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(ONNX REQUIRED)
if(NOT TARGET ONNX::onnx_proto)  # as in Debian 12
  add_library(ONNX::onnx_proto ALIAS onnx_proto)
endif()
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(highway REQUIRED IMPORTED_TARGET libhwy>=1.0)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml>=1.11)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq>=4.3)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

# Sets `variable` to the sources below the folders. Those of one folder are compiled as one.
function(find_sources variable)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Includes point one way: cli -> {net, eval} -> core -> kernels.
function(rectool_library folder)
  find_sources(sources ${folder})
  get_filename_component(name ${folder} NAME)
  list(FILTER sources EXCLUDE REGEX "/kernels/(no_)?cuda/[^/]*$")
  if(name STREQUAL core)
    list(FILTER sources EXCLUDE REGEX "/core/(onnx|parquet)/[^/]*$")
  endif()
  add_library(rectool_${name} STATIC ${sources})
  set_target_properties(rectool_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  target_include_directories(rectool_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(rectool_${name} ${ARGN})
endfunction()

rectool_library(kernels PUBLIC Threads::Threads PRIVATE Eigen3::Eigen fmt::fmt PkgConfig::highway ${CMAKE_DL_LIBS})
# Highway includes these again by name.
set_source_files_properties(kernels/cpu/simd.cpp kernels/cpu/byte_marks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Only the multiply-adds that the kernels spell out are fused, so a vector's tail rounds as its body does.
target_compile_options(rectool_kernels PRIVATE -ffp-contract=off)
target_compile_definitions(rectool_kernels PRIVATE EIGEN_DONT_PARALLELIZE)

rectool_library(core PUBLIC rectool_kernels fmt::fmt nlohmann_json::nlohmann_json
                PRIVATE Iconv::Iconv simdjson::simdjson spdlog::spdlog ZLIB::ZLIB PkgConfig::utf8proc PkgConfig::xxhash
                        PkgConfig::yaml PkgConfig::zstd ${CMAKE_DL_LIBS})
# It is apart from the rest of core, so that a program which only scores does not need Protobuf.
rectool_library(core/onnx PUBLIC rectool_core PRIVATE ONNX::onnx_proto protobuf::libprotobuf)
rectool_library(eval PUBLIC rectool_core PRIVATE Boost::headers PkgConfig::pugixml)
rectool_library(net PUBLIC rectool_core PRIVATE Boost::headers PkgConfig::sodium PkgConfig::zmq)

# For GCC: the loops that add up rows are worth vectorizing, and a unity build makes private types look public.
target_compile_options(rectool_net PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic -Wno-subobject-linkage>)

include(cmake/gpu.cmake)

# Python loads models through this part of cli too.
find_sources(job_sources cli/job cli/launch)
add_library(rectool_job OBJECT ${job_sources})
set_target_properties(rectool_job PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(rectool_job PUBLIC rectool_eval rectool_net)

find_sources(cli_sources cli)
list(FILTER cli_sources EXCLUDE REGEX "/cli/(main.cpp|(job|launch)/.*)$")
add_library(rectool_cli OBJECT ${cli_sources})
set_target_properties(rectool_cli PROPERTIES UNITY_BUILD_MODE GROUP)
target_link_libraries(rectool_cli PUBLIC rectool_job rectool_onnx PRIVATE CLI11::CLI11)
foreach(target rectool_job rectool_cli)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)  # nothing here is hot, and it builds much faster
  target_compile_definitions(${target} PRIVATE RECTOOL_VERSION="${PROJECT_VERSION}")
endforeach()

add_library(rectool_main OBJECT cli/main.cpp)
target_link_libraries(rectool_main PRIVATE rectool_core)

add_executable(rectool)
target_link_libraries(rectool PRIVATE rectool_main rectool_cli rectool_job rectool_gpu)

include(cmake/parquet.cmake)
include(cmake/install.cmake)
if(SKBUILD OR (RECTOOL_TESTS AND NOT RECTOOL_SANITIZE AND NOT CMAKE_CROSSCOMPILING))
  include(cmake/python.cmake)
endif()

if(RECTOOL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RECTOOL_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
