#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/base/bytes.h"

namespace rectool {

// A server's side of the ReplicaStores: its runs of rows, by number.
class ReplicaSums {
 public:
  // Adds the changes in the order given, and replies with the new values of the runs that the first of them names.
  std::string add(std::span<ByteReader> changes);

 private:
  std::map<uint64_t, std::vector<float>> runs_;
};

}  // namespace rectool
