#pragma once

#include <map>
#include <optional>

#include "core/base/file.h"
#include "core/base/text.h"

namespace rectool {

// What the system shows of NVIDIA's hardware and driver without a call to either. A sandbox may hide any of it, so it
// explains a failure of the driver, and is never one itself.
struct MachineFacts {
  struct Card {
    std::string address;
    std::string bound_to;  // the kernel driver that has it, if any
  };

  std::vector<Card> cards;            // on the PCI bus
  std::optional<std::string> module;  // the version of the nvidia kernel module, if that is loaded
  Names device_files;
  Names forbidden_files;  // those of them that this user cannot open
  bool wsl = false;
  bool container = false;
  std::map<std::string, std::string> variables;  // those that bear on the GPU and are set, even to nothing

  // Gives "NAME='value'" if the variable is set.
  std::optional<std::string> setting(const std::string& name) const;
};

MachineFacts read_machine_facts(const Path& root = "/");

}  // namespace rectool
