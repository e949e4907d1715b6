#include "core/synth/shop.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "core/base/atomic_file.h"
#include "core/data/values/time.h"
#include "core/synth/zipf.h"

namespace rectool {
namespace {

constexpr std::array kDepartments{"garden", "kitchen", "office", "bath",  "party",
                                  "travel", "baby",    "pet",    "sport", "craft"};
constexpr std::array kColours{"red", "blue", "green", "white", "black", "wooden", "steel"};
constexpr std::array kWares{"box", "bag", "set", "lamp", "towel", "basket", "brush", "mat", "jar", "clock", "tray"};
constexpr int64_t kOpeningTime = 1'767'225'600;  // 2026-01-01
constexpr int64_t kSecondsOpen = int64_t{300} * 86'400;
constexpr size_t kLargestBasket = 5;
constexpr size_t kFashions = 8;

class Shop {
 public:
  Shop(uint64_t purchases, uint64_t seed)
      : purchases_(purchases),
        random_(seed),
        shelf_(std::clamp<size_t>(purchases / 1000, 10, 100'000)),
        ranks_(shelf_),
        bought_(std::max<size_t>(purchases / 40, 10)) {}

  void write_products(const Path& path) {
    std::string text = "product,description,price\n";
    for (size_t product = 0; product < shelf_ * kDepartments.size(); ++product) {
      const char* colour = kColours.at(random_.below(kColours.size()));
      const char* thing = kWares.at(random_.below(kWares.size()));
      text += fmt::format("P{},{} {} {},{:.2f}\n", product, colour, kDepartments.at(product / shelf_), thing,
                          1 + 30 * random_.uniform());
    }
    write_file(path, text);
  }

  // Writes whole baskets until there have been so many purchases in all, and returns how many it wrote.
  uint64_t write_purchases(const Path& path, uint64_t until) {
    AtomicFile file(path);
    std::string text = "customer,product,bought_at\n";
    const uint64_t before = sold_;
    while (sold_ < until) {
      const size_t customer = random_.below(bought_.size());
      const std::string time = format_date(kOpeningTime + static_cast<int64_t>(kSecondsOpen * sold_ / purchases_));
      for (uint64_t left = std::min(1 + random_.below(kLargestBasket), until - sold_); left > 0; --left, ++sold_) {
        bought_[customer].push_back(choose_product(customer));
        text += fmt::format("C{},P{},{}\n", customer, bought_[customer].back(), time);
      }
      if (text.size() >= kFlushBytes) file.write(std::exchange(text, {}));
    }
    file.write(text);
    file.commit();
    return sold_ - before;
  }

 private:
  size_t choose_product(size_t customer) {
    const std::vector<size_t>& own = bought_[customer];
    const double motive = random_.uniform();
    if (motive < 0.2 && !own.empty()) return own[random_.below(own.size())];
    const size_t department =
        (motive < 0.9 ? substream(customer, random_.below(2)) : random_.next()) % kDepartments.size();
    // With each fashion, other products of a department are its bestsellers.
    const size_t fashion = random_.below(2) * std::min(sold_ * kFashions / purchases_, kFashions - 1);
    return department * shelf_ + (ranks_.draw(random_) + substream(department, fashion) % shelf_) % shelf_;
  }

  uint64_t purchases_;
  Random random_;
  size_t shelf_;  // the products of one department
  Zipf ranks_;
  std::vector<std::vector<size_t>> bought_;  // by customer
  uint64_t sold_ = 0;
};

}  // namespace

std::pair<uint64_t, uint64_t> write_synthetic_shop(uint64_t purchases, uint64_t seed, const Path& directory) {
  Shop shop(purchases, seed);
  shop.write_products(directory / "products.csv");
  return {shop.write_purchases(directory / "purchases.csv", purchases),
          shop.write_purchases(directory / "later.csv", purchases + (purchases + 4) / 5)};
}

}  // namespace rectool
