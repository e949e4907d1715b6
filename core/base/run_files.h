#pragma once

#include <string_view>

#include "core/base/file_identity.h"

// The names in a run's directory. Those who look for data must know them too, since they are not data.
namespace rectool::run_files {

inline constexpr std::string_view kCheckpoints = "checkpoints";
inline constexpr std::string_view kConfig = "config.yaml";
inline constexpr std::string_view kCurves = "curves.jsonl";
inline constexpr std::string_view kLock = ".lock";
inline constexpr std::string_view kLogs = "logs";
inline constexpr std::string_view kMetrics = "metrics.jsonl";
inline constexpr std::string_view kProfile = "profile.json";
inline constexpr std::string_view kReport = "report.html";
inline constexpr std::string_view kResult = "result.json";
inline constexpr std::string_view kState = "state.json";

// Says whether `train` has written there.
bool is_run(const Path& directory);
// Says whether a run wrote this file or directory. Users keep files of their own beside those.
bool belongs_to_run(const Path& path);

}  // namespace rectool::run_files
