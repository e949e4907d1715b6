# The extension of the Python package. It is built for a wheel, and for the tests if pybind11 is found.
find_package(Python COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_DIR
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 CONFIG QUIET)
endif()
if(NOT pybind11_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The wheel needs Python's headers (python3-dev) and pybind11.")
  endif()
  return()
endif()

pybind11_add_module(rectool_python NO_EXTRAS python/extension.cpp)
target_link_libraries(rectool_python PRIVATE rectool_job rectool_gpu)
target_compile_options(rectool_python PRIVATE -O1)
# Another extension may have its own copy of a library, so this one shows Python only its entry.
file(CONFIGURE OUTPUT python/exports.map CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(rectool_python PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/python/exports.map)
set(package ${PROJECT_BINARY_DIR}/python/rectool)
set_target_properties(rectool_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
find_own_libraries(rectool_python lib/rectool)
install(TARGETS rectool_python DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)

# With these links, the build has the package as a wheel lays it out.
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB modules CONFIGURE_DEPENDS python/rectool/*.py)
foreach(module ${modules})
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/rectool ${package}/bin/rectool SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)
