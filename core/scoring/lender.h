#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace rectool {

// Lends objects that serve one thread at a time, such as sessions. It makes as many as are ever in use at once.
template <class T>
class Lender {
 public:
  explicit Lender(std::function<std::unique_ptr<T>()> make) : make_(std::move(make)) {}

  // The object goes back when the pointer does, which must be before the lender goes.
  auto borrow() {
    const auto give_back = [this](T* object) {
      std::unique_ptr<T> owned(object);
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(owned));
    };
    std::unique_ptr<T> object = take_idle();
    return std::unique_ptr<T, decltype(give_back)>((object ? std::move(object) : make_()).release(), give_back);
  }

 private:
  std::unique_ptr<T> take_idle() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<T> object = std::move(idle_.back());
    idle_.pop_back();
    return object;
  }

  std::function<std::unique_ptr<T>()> make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace rectool
