find_package(Catch2 REQUIRED)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS kernels/*.cpp core/*.cpp eval/*.cpp net/*.cpp support/*.cpp)
add_executable(rectool_tests ${sources})
target_link_libraries(rectool_tests PRIVATE rectool_eval Catch2::Catch2)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(rectool_tests PRIVATE -O0)  # the tests are quick to run and slow to compile

add_test(NAME unit COMMAND rectool_tests)

file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT "RECTOOL=$<TARGET_FILE:rectool>;RECTOOL_SANITIZE=${RECTOOL_SANITIZE}")
endforeach()
