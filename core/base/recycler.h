#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace rectool {

// Lends objects that are costly to make, such as large buffers and sessions, and takes them back. It makes as many as
// are ever in use at once. Copies share one stock, which lasts as long as any copy or handle does. Any number of
// threads may use it.
template <class T>
class Recycler {
  struct Stock {
    std::mutex mutex;
    std::vector<std::unique_ptr<T>> objects;
  };

 public:
  // An object that has a `clear` is cleared on its return. That must keep its buffers.
  struct Return {
    std::shared_ptr<Stock> stock;

    void operator()(T* used) const {
      std::unique_ptr<T> object(used);
      if (!stock) return;
      if constexpr (requires { object->clear(); }) object->clear();
      const std::lock_guard lock(stock->mutex);
      stock->objects.push_back(std::move(object));
    }
  };
  using Handle = std::unique_ptr<T, Return>;

  Recycler() : Recycler([] { return std::make_unique<T>(); }) {}
  explicit Recycler(std::function<std::unique_ptr<T>()> make) : make_(std::move(make)) {}

  // Gives an object that goes back to no stock.
  static Handle single_use() { return Handle(new T); }

  Handle take() const {
    std::unique_ptr<T> object = take_from_stock();
    return Handle((object ? std::move(object) : make_()).release(), {stock_});
  }

 private:
  std::unique_ptr<T> take_from_stock() const {
    const std::lock_guard lock(stock_->mutex);
    if (stock_->objects.empty()) return nullptr;
    std::unique_ptr<T> object = std::move(stock_->objects.back());
    stock_->objects.pop_back();
    return object;
  }

  std::function<std::unique_ptr<T>()> make_;
  std::shared_ptr<Stock> stock_ = std::make_shared<Stock>();
};

}  // namespace rectool
