# rectool_gpu implements kernels/gpu.h: with CUDA if there is a toolkit of version 12 or later, and else by refusing.
file(GLOB cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cpp kernels/cuda/*.cu)
if(RECTOOL_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()

if(NOT RECTOOL_CUDA OR NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  add_library(rectool_gpu STATIC kernels/no_cuda/gpu.cpp)
  target_link_libraries(rectool_gpu PUBLIC rectool_kernels)
  return()
endif()

set(RECTOOL_HAS_CUDA ON)
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "Machine code for each; also PTX unless it ends with -real")
enable_language(CUDA)
# CMake learnt this flag in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(rectool_gpu STATIC ${cuda_sources})
target_link_libraries(rectool_gpu PUBLIC rectool_kernels PRIVATE fmt::fmt CUDA::cudart_static)
string(REPLACE ";" "," architectures "${CMAKE_CUDA_ARCHITECTURES}")
target_compile_definitions(rectool_gpu PRIVATE $<$<COMPILE_LANGUAGE:CXX>:RECTOOL_CUDA_ARCHITECTURES="${architectures}">)
# 554 is about View<const T> converting to itself.
set(nvcc_options --extended-lambda --expt-relaxed-constexpr -Xptxas=--warn-on-spills --diag-suppress=554)
if(RECTOOL_WERROR)
  list(APPEND nvcc_options -Werror=all-warnings)
endif()
target_compile_options(rectool_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
