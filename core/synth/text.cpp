#include "core/synth/text.h"

#include <fmt/format.h>

#include <utility>

#include "core/base/atomic_file.h"
#include "core/synth/zipf.h"

namespace rectool {
namespace {

constexpr uint64_t kThings = 50;
constexpr uint64_t kRoles = 6;
constexpr uint64_t kCompanions = 8;  // of each thing and role
constexpr size_t kOtherWords = 30'000;
constexpr size_t kLineWords = 16;

std::string name_of(uint64_t thing, uint64_t role) { return fmt::format("thing{}_role{}", thing, role); }

std::string questions() {
  std::string text;
  for (uint64_t role = 1; role < kRoles; ++role) {
    text += fmt::format(": role0-role{}\n", role);
    for (uint64_t thing = 0; thing < kThings; ++thing) {
      for (const uint64_t other : {(thing + 1) % kThings, (thing + 7) % kThings}) {
        text += fmt::format("{} {} {} {}\n", name_of(thing, 0), name_of(thing, role), name_of(other, 0),
                            name_of(other, role));
      }
    }
  }
  return text;
}

}  // namespace

void write_synthetic_text(uint64_t lines, uint64_t seed, const Path& text_file, const Path& questions_file) {
  const Zipf zipf(kOtherWords);
  Random random(seed);
  AtomicFile file(text_file);
  std::string text;
  for (uint64_t line = 0; line < lines; ++line) {
    const uint64_t thing = random.below(kThings);
    const uint64_t role = random.below(kRoles);
    for (size_t place = 0; place < kLineWords; ++place) {
      const uint64_t kind = random.below(8);
      if (place == kLineWords / 2) {
        text += name_of(thing, role);
      } else if (kind < 2) {
        text += fmt::format("{}{}_{}", kind == 0 ? 't' : 'r', kind == 0 ? thing : role, random.below(kCompanions));
      } else {
        text += fmt::format("w{}", zipf.draw(random));
      }
      text += place + 1 < kLineWords ? ' ' : '\n';
    }
    if (text.size() >= kFlushBytes) file.write(std::exchange(text, {}));
  }
  file.write(text);
  file.commit();
  write_file(questions_file, questions());
}

}  // namespace rectool
