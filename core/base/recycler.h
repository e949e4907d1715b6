#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace rectool {

// Lends objects that own large buffers, and takes them back, so that a steady loop asks the system for no fresh pages.
// Copies share one stock, which lasts as long as any copy or handle does. Any number of threads may use it.
template <class T>
class Recycler {
  struct Stock {
    std::mutex mutex;
    std::vector<std::unique_ptr<T>> objects;
  };

 public:
  // Returns an object after calling its `clear`, which must keep its buffers.
  struct Return {
    std::shared_ptr<Stock> stock;

    void operator()(T* used) const {
      std::unique_ptr<T> object(used);
      object->clear();
      const std::lock_guard lock(stock->mutex);
      stock->objects.push_back(std::move(object));
    }
  };
  using Handle = std::unique_ptr<T, Return>;

  Handle take() const {
    const std::lock_guard lock(stock_->mutex);
    if (stock_->objects.empty()) return Handle(new T, {stock_});
    Handle handle(stock_->objects.back().release(), {stock_});
    stock_->objects.pop_back();
    return handle;
  }

 private:
  std::shared_ptr<Stock> stock_ = std::make_shared<Stock>();
};

}  // namespace rectool
