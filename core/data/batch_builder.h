#pragma once

#include "core/data/batch.h"
#include "core/data/dataset.h"

namespace rectool {

// The one place where text becomes ids, numbers and labels, and the only maker of Batches. A record with any problem
// adds nothing but the problem; what that means for the run is the caller's decision.
class BatchBuilder {
 public:
  // `first_position` is the place of records[0] among the records of the whole step.
  static Batch build(const Dataset& dataset, std::vector<Record> records, uint32_t first_position = 0,
                     std::vector<std::shared_ptr<const Window>> windows = {});

 private:
  // Rows mostly list their fields in the same order, so the last row's names save a lookup.
  struct Guess {
    std::string_view name;
    const Column* column = nullptr;
  };

  BatchBuilder(const Dataset& dataset, BatchContents& batch);

  void add_record(const Record& record);
  const Column* find_column(size_t place, std::string_view name);
  void add_field(const Column& column, std::string_view text);
  bool has_room();
  void add_id(const Column& column, std::string_view text);
  void add_dense(const Column& column, std::string_view text);
  void add_label(const Column& column, std::string_view text);
  std::optional<float> finite_number(const Column& column, std::string_view text);
  void check_complete();
  void accept_row();
  void drop_row();
  std::string at_column(std::string_view piece) const;
  void reject(const Column* column, const std::string& message, std::string advice = "");
  void index_keys();

  const Dataset& dataset_;
  const Schema& schema_;
  BatchContents& batch_;
  std::vector<std::vector<Key>> keys_;  // by slot, in the order of its entries
  std::vector<Guess> guesses_;

  // The row being read.
  size_t record_ = 0;
  bool names_its_fields_ = false;
  bool repeats_names_ = false;
  size_t values_ = 0;
  Fields fields_;
  std::vector<uint32_t> counts_;  // values met, by column
  std::vector<bool> missing_;     // by dense slot
};

}  // namespace rectool
