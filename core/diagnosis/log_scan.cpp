#include "core/diagnosis/log_scan.h"

#include <algorithm>
#include <cctype>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/files/byte_source.h"

namespace rectool {
namespace {

constexpr size_t kLongestLogLine = size_t{1} << 20;  // the rest of a longer one is scanned as another
constexpr size_t kShownBytes = 240;

struct Phrase {
  std::string_view words;
  Library library;
  int code;
};

// PyTorch, TensorFlow and others often print only what the library calls an error. These are enough to know it by.
constexpr Phrase kPhrases[] = {{"out of memory", Library::kRuntime, 2},
                               {"initialization error", Library::kRuntime, 3},
                               {"driver shutting down", Library::kRuntime, 4},
                               {"invalid configuration argument", Library::kRuntime, 9},
                               {"is a stub library", Library::kRuntime, 34},
                               {"driver version is insufficient", Library::kRuntime, 35},
                               {"found no nvidia driver", Library::kRuntime, 35},
                               {"nvidia driver on your system is too old", Library::kRuntime, 35},
                               {"busy or unavailable", Library::kRuntime, 46},
                               {"invalid device function", Library::kRuntime, 98},
                               {"no cuda-capable device", Library::kRuntime, 100},
                               {"no cuda gpus are available", Library::kRuntime, 100},
                               {"invalid device ordinal", Library::kRuntime, 101},
                               {"no kernel image", Library::kRuntime, 209},
                               {"uncorrectable ecc", Library::kRuntime, 214},
                               {"uncorrectable nvlink", Library::kRuntime, 220},
                               {"unsupported toolchain", Library::kRuntime, 222},
                               {"invalid resource handle", Library::kRuntime, 400},
                               {"illegal memory access", Library::kRuntime, 700},
                               {"too many resources requested", Library::kRuntime, 701},
                               {"launch timed out", Library::kRuntime, 702},
                               {"device-side assert triggered", Library::kRuntime, 710},
                               {"illegal instruction was", Library::kRuntime, 715},
                               {"misaligned address", Library::kRuntime, 716},
                               {"unspecified launch failure", Library::kRuntime, 719},
                               {"system not yet initialized", Library::kRuntime, 802},
                               {"unsupported display driver", Library::kRuntime, 803},
                               {"forward compatibility was attempted", Library::kRuntime, 804},
                               {"when stream is capturing", Library::kRuntime, 900},
                               {"cuda error: invalid argument", Library::kRuntime, 1},
                               {"cuda error: unknown error", Library::kRuntime, 999},
                               {"cuda unknown error", Library::kRuntime, 999},
                               {"unhandled cuda error", Library::kNccl, 1},
                               {"unhandled system error", Library::kNccl, 2},
                               {"internal error", Library::kNccl, 3},
                               {"invalid usage", Library::kNccl, 5},
                               {"duplicate gpu detected", Library::kNccl, 5},
                               {"remote process exited", Library::kNccl, 6}};

// Without the terminal's colours, and with a space for each character that no status has in its name or phrase.
std::string plain_ascii(std::string_view line) {
  std::string plain;
  for (size_t at = 0; at < line.size(); ++at) {
    if (line.substr(at).starts_with("\x1b[")) {
      at = std::min(line.find_first_not_of("0123456789;", at + 2), line.size());
    } else if (const auto byte = static_cast<unsigned char>(line[at]); byte < 0x80 || byte >= 0xc0) {
      plain += byte < 0x80 ? line[at] : ' ';
    }
  }
  return plain;
}

bool is_word_letter(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (const auto* at = line.begin(); (at = std::find_if(at, line.end(), is_word_letter)) != line.end();) {
    const auto* end = std::find_if_not(at, line.end(), is_word_letter);
    words.emplace_back(std::exchange(at, end), end);
  }
  return words;
}

// Finds the library that a word such as "cublassgemm" belongs to. A device such as "cuda:0" counts too, but proves
// little.
std::optional<Library> library_named(std::string_view word) {
  if (word == "cu" || word == "cuinit") return Library::kDriver;
  for (const Library library :
       {Library::kRuntime, Library::kCublas, Library::kCudnn, Library::kCurand, Library::kNccl}) {
    if (word.starts_with(name_of(library).name)) return library;
  }
  return std::nullopt;
}

std::optional<int> parse_code(std::string_view text) {
  const std::optional<uint64_t> number = parse_canonical(text);
  return number && *number <= INT32_MAX ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

// As in "CUDA error(35)" and "cudaGetDeviceCount failed, error code 35": a library, words of failure, and the number.
std::vector<Status> failures_by_number(const std::vector<std::string_view>& words) {
  constexpr std::array kFailing{"error", "failed", "failure", "returned", "status", "code", "err"};
  constexpr std::array kBetween{"with", "runtime", "driver", "call", "api", "is", "warn"};
  std::vector<Status> found;
  for (size_t start = 0; start < words.size(); ++start) {
    const std::optional<Library> library = library_named(words[start]);
    bool failing = false;
    for (size_t at = start + 1; library && at < words.size(); ++at) {
      if (const std::optional<int> code = parse_code(words[at]); code && failing)
        found.push_back(status_of(*library, *code));
      const bool fails = std::ranges::count(kFailing, words[at]) > 0;
      failing = failing || fails;
      if (!fails && std::ranges::count(kBetween, words[at]) == 0) break;
    }
  }
  return found;
}

}  // namespace

std::vector<Status> look_up_statuses(std::string_view query) {
  query = trim(query);
  if (const std::optional<Status> named = find_status(query)) return {*named};
  const size_t colon = query.find(':');
  const bool qualified = colon != std::string_view::npos;
  const std::optional<int> code = parse_code(qualified ? trim(query.substr(colon + 1)) : query);
  const std::optional<size_t> chosen =
      qualified ? find_named(kLibraries, lower_case(query.substr(0, colon))) : std::nullopt;
  if (!code || (qualified && !chosen)) {
    throw ConfigError(
        "--explain: {} is not a status{}\n  give a number, a symbolic name, or LIBRARY:NUMBER with one of {}",
        quote(query), suggestion(query, names_of(all_statuses())), list_names(names_of(kLibraries)));
  }
  std::vector<Status> found;
  for (size_t library = 0; library < kLibraries.size(); ++library) {
    const std::optional<Status> status = find_status(static_cast<Library>(library), *code);
    if (status && (chosen ? *chosen == library : status->code == *code)) found.push_back(*status);
  }
  if (found.empty()) {
    throw ConfigError(
        "--explain: {} has a status {}\n  if it is newer than this rectool, look in the library's header",
        chosen ? fmt::format("no version of {} known here", kLibraries.at(*chosen).title) : "none of the libraries",
        *code);
  }
  return found;
}

std::vector<Status> failures_in(std::string_view line) {
  const std::string lower = lower_case(plain_ascii(line));
  const auto has = [&](std::string_view text) { return lower.find(text) != std::string::npos; };
  if (!has("cu") && !has("nccl") && !has("nvidia")) return {};

  std::vector<Status> found;
  const auto none = [&] {
    std::erase_if(found, [](const Status& status) { return !status.is_failure(); });
    return found.empty();
  };
  const std::vector<std::string_view> words = words_of(lower);
  for (const std::string_view word : words) {
    if (const std::optional<Status> status = library_named(word) ? find_status(word) : std::nullopt)
      found.push_back(*status);
  }
  if (!none()) return found;
  for (const Phrase& phrase : kPhrases) {
    const bool in_context = phrase.library == Library::kNccl ? has("nccl") : has("cuda") || has("nvidia");
    if (in_context && has(phrase.words)) found.push_back(status_of(phrase.library, phrase.code));
  }
  if (none()) found = failures_by_number(words);
  return none() ? std::vector<Status>() : found;
}

std::vector<LoggedFailure> scan_log(const Path& path) {
  std::vector<LoggedFailure> failures;
  const auto scan = [&](std::string_view text, uint64_t line) {
    for (const Status& status : failures_in(text)) {
      const auto known = std::ranges::find_if(failures, [&](const LoggedFailure& each) {
        return each.status.library == status.library && each.status.code == status.code;
      });
      if (known != failures.end()) {
        ++known->lines;
        continue;
      }
      const bool failed = std::ranges::any_of(failures, [](const LoggedFailure& each) { return each.status.sticky; });
      const std::string_view last_drawn = trim(text).substr(trim(text).rfind('\r') + 1);  // as a terminal shows a bar
      failures.push_back({status, line, std::string(last_drawn.substr(0, kShownBytes)), 1, failed});
    }
  };

  const std::unique_ptr<ByteSource> bytes = open_bytes(DataFile(path));
  std::string text;
  bool is_first = true;
  for (uint64_t line = 1;;) {
    const size_t kept = text.size();
    text.resize(kept + kLongestLogLine);
    text.resize(kept + bytes->read(std::span(text).subspan(kept)));
    if (std::exchange(is_first, false)) refuse_unreadable(shown(path), text);
    const bool at_end = text.size() == kept;
    std::string_view rest = text;
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1))
      scan(rest.substr(0, end), line++);
    if (at_end || rest.size() >= kLongestLogLine) scan(std::exchange(rest, {}), line);
    if (at_end) return failures;
    text = std::string(rest);
  }
}

}  // namespace rectool
