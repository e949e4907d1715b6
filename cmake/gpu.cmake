# rectool_gpu implements kernels/gpu.h: with CUDA if there is a working toolkit of version 12 or later, and else by refusing.
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cpp kernels/cuda/*.cu)
if(RECTOOL_CUDA)
  find_package(CUDAToolkit 12 QUIET)
endif()

# A toolkit may lack some headers, or its nvcc may refuse this GCC. Neither should cost the build for the CPU.
set(nvcc_works OFF)
if(RECTOOL_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  set(trial ${PROJECT_BINARY_DIR}/CMakeFiles/toolkit_trial.cu)
  file(WRITE ${trial} "#include <cublasLt.h>\n#include <curand.h>\n#include <cub/version.cuh>\n#include <span>\nint main() {}\n")
  if(DEFINED ENV{CUDAHOSTCXX})
    set(host_option -ccbin $ENV{CUDAHOSTCXX})
  elseif(CMAKE_CUDA_HOST_COMPILER)
    set(host_option -ccbin ${CMAKE_CUDA_HOST_COMPILER})
  endif()
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 ${host_option} ${trial} -o ${trial}.out
                  RESULT_VARIABLE nvcc_status OUTPUT_VARIABLE nvcc_output ERROR_VARIABLE nvcc_output)
  if(nvcc_status EQUAL 0)
    set(nvcc_works ON)
  else()
    message(WARNING "Building without CUDA, since ${CUDAToolkit_NVCC_EXECUTABLE} cannot compile a small program. "
                    "Install the whole toolkit, or name an older compiler in CUDAHOSTCXX. It said:\n${nvcc_output}")
  endif()
endif()

if(NOT nvcc_works)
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
set(nvcc_options --extended-lambda --expt-relaxed-constexpr -Xptxas=--warn-on-spills --diag-suppress=554 -Xfatbin=-compress-all)
if(RECTOOL_WERROR)
  list(APPEND nvcc_options -Werror=all-warnings)
endif()
target_compile_options(rectool_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")
