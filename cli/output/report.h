#pragma once

#include <nlohmann/json.hpp>

#include "core/base/json.h"
#include "core/base/log.h"
#include "core/base/text.h"

namespace rectool {

// What a command has to say on stdout: `json` with --json, and otherwise `text`.
struct Report {
  Json json = Json::object();
  std::string text;
  int exit_code = 0;
  bool silent = false;  // In a job that has succeeded, only rank 0 speaks.

  void set_warnings(const Log& log) {
    Json& list = json["warnings"] = Json::array();
    for (const Warning& warning : log.warnings())
      list.push_back({{"code", warning.code}, {"message", warning.message}});
  }
};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace rectool
