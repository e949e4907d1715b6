#pragma once

#include <array>
#include <optional>
#include <string>

#include "kernels/nvidia/catalogue.h"

namespace rectool {

struct LibraryName {
  std::string_view name;   // as people type it
  std::string_view title;  // as messages show it
};

// The entries are in the order of Library.
inline constexpr std::array<LibraryName, 6> kLibraries{{{"cuda", "CUDA runtime"},
                                                        {"driver", "CUDA driver"},
                                                        {"cublas", "cuBLAS"},
                                                        {"cudnn", "cuDNN"},
                                                        {"curand", "cuRAND"},
                                                        {"nccl", "NCCL"}}};

inline const LibraryName& name_of(Library library) { return kLibraries.at(static_cast<size_t>(library)); }

// It also knows the numbers of cuDNN 8, and the names that cuDNN 9 has replaced.
std::optional<Status> find_status(Library library, int code);
std::optional<Status> find_status(std::string_view name);
// For a number that a library has really returned, known or not.
Status status_of(Library library, int code);

// Gives text such as "cuBLAS error 13 (CUBLAS_STATUS_EXECUTION_FAILED)".
std::string title_of(const Status& status);
// That, what it means and, indented, what to do.
std::string describe(const Status& status);

}  // namespace rectool
