# Builds rectool without apt. docs/install.md has the commands.
name: rectool
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - cli11
  - cppzmq
  - eigen
  - fmt
  - libarrow
  - libboost-headers
  - libhwy
  - libiconv
  - libonnx
  - libparquet
  - libprotobuf
  - libsodium
  - libutf8proc
  - nlohmann_json
  - pugixml
  - simdjson
  - spdlog>=1.15  # old builds bring a second fmt
  - xxhash
  - yaml-cpp
  - zeromq
  - zlib
  - zstd
