# `cmake --install`, and the packages. A .deb depends on the system's libraries. A tarball brings its own, in the
# component `libraries`, and needs only glibc and libstdc++ as new as the builder's.
include(GNUInstallDirs)

# An RPATH, unlike a RUNPATH, also serves the libraries' own needs. It is final from the start: CMake's placeholder for
# it is a row of colons, each of which means the working directory.
function(find_own_libraries target folder)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${folder}")
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME rectool)
find_own_libraries(rectool ../lib/rectool)
install(TARGETS rectool RUNTIME_DEPENDENCY_SET libraries)
install(RUNTIME_DEPENDENCY_SET libraries PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc..)\\.so"
        DESTINATION lib/rectool COMPONENT libraries EXCLUDE_FROM_ALL)

# Few systems have Arrow, so the copy that run.sh supplies is installed too, with its licence. Any other is left alone.
if(TARGET rectool_parquet)
  find_own_libraries(rectool_parquet .)
  install(TARGETS rectool_parquet DESTINATION lib/rectool COMPONENT parquet)
  cmake_path(GET ARROW_LIBRARY PARENT_PATH arrow_folder)
  if(EXISTS ${arrow_folder}/../licenses)
    file(GLOB arrow_libraries ${arrow_folder}/libarrow.so.* ${arrow_folder}/libparquet.so.*)
    # The module finds them beside itself, in the build too.
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/rectool)
    foreach(library ${arrow_libraries})
      cmake_path(GET library FILENAME name)
      file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/lib/rectool/${name} SYMBOLIC)
    endforeach()
    install(PROGRAMS ${arrow_libraries} DESTINATION lib/rectool COMPONENT parquet)
    install(DIRECTORY ${arrow_folder}/../licenses/ DESTINATION ${CMAKE_INSTALL_DATADIR}/rectool/arrow COMPONENT parquet)
  endif()
endif()

# The checkout's layout, which the manual's links rely on.
set(shared_files ${CMAKE_INSTALL_DATADIR}/rectool)
install(DIRECTORY configs docs examples DESTINATION ${shared_files} USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION ${shared_files})
install(FILES cli/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME rectool)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The rectool developers")
set(CPACK_PACKAGE_FILE_NAME rectool-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/by_generator.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "DeepFM, multi-task graphs and word2vec, on CPU threads, a GPU or a cluster.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
