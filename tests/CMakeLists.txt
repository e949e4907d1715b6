find_package(Catch2 REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# The tests are quick to run and slow to compile.
function(test_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PUBLIC rectool_eval Catch2::Catch2)
  target_compile_options(${target} PRIVATE -O0)
endfunction()

set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
test_sources(any_backend_tests support/*.cpp kernels/backend_test.cpp kernels/skip_gram_test.cpp)
test_sources(cpu_tests kernels/cpu_*.cpp kernels/thread_pool_test.cpp core/*.cpp eval/*.cpp fuzz/targets.cpp)
test_sources(gpu_tests gpu/*.cpp)

add_executable(rectool_tests)
target_link_libraries(rectool_tests PRIVATE any_backend_tests cpu_tests)
add_test(NAME unit COMMAND rectool_tests)

if(RECTOOL_HAS_CUDA)
  add_executable(rectool_gpu_tests)
  target_link_libraries(rectool_gpu_tests PRIVATE any_backend_tests gpu_tests rectool_gpu)
  add_test(NAME gpu COMMAND rectool_gpu_tests)
  set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The CUDA sources again, as plain C++ on an emulated GPU. One library stands in for all of NVIDIA's, under their names.
set(stand_ins ${PROJECT_BINARY_DIR}/stand_ins)
file(GLOB sources CONFIGURE_DEPENDS gpu/emulator/*.cpp)
add_library(emulator SHARED ${sources})
target_include_directories(emulator PUBLIC gpu/emulator/include ${PROJECT_SOURCE_DIR})
file(MAKE_DIRECTORY ${stand_ins})
foreach(name cuda.so.1 cublas.so.0 cudnn.so.0 curand.so.0 nccl.so.0)
  file(CREATE_LINK ${CMAKE_CURRENT_BINARY_DIR}/libemulator.so ${stand_ins}/lib${name} SYMBOLIC)
endforeach()

add_library(emulated_gpu STATIC ${cuda_sources})
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
target_link_libraries(emulated_gpu PUBLIC emulator rectool_kernels PRIVATE fmt::fmt)
target_compile_definitions(emulated_gpu PRIVATE RECTOOL_CUDA_ARCHITECTURES="90")
target_compile_options(emulated_gpu PRIVATE -Wno-unknown-pragmas $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

add_executable(rectool_emulated)
target_link_libraries(rectool_emulated PRIVATE rectool_cli emulated_gpu)
add_executable(rectool_emulated_tests)
target_link_libraries(rectool_emulated_tests PRIVATE any_backend_tests gpu_tests emulated_gpu)
set_target_properties(rectool_emulated rectool_emulated_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_test(NAME emulated_gpu COMMAND rectool_emulated_tests)
set_tests_properties(emulated_gpu PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${stand_ins})

file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME ${name} COMMAND ${PYTEST} -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT "RECTOOL=$<TARGET_FILE:rectool>;RECTOOL_SANITIZE=${RECTOOL_SANITIZE}")
endforeach()
