#pragma once

#include "core/config/node.h"
#include "core/data/data_config.h"
#include "core/data/infer/column_sample.h"

namespace rectool {

// A recipe is some settings that follow from the size of the data. They are written into the config of a new run, and
// from then on are like any that the user gave.

// Says whether the config leaves it to rectool how to train: it gives no epochs, no optimizer and none of the model's
// options.
bool leaves_training_open(const Node& config);

// Adds the settings that suit that many rows, and gives them as KEY=VALUE.
Names apply_recipe(Node& config, const DataConfig& data, const DataSample& sample, double rows);
Names apply_retrieval_recipe(Node& config, const DataConfig& data);
// This part waits until the events have been read, since those of a stream cannot be counted before.
size_t retrieval_batch_size(size_t events);

// Gives a run that resumes or continues a saved one what the recipe chose for that.
void inherit_recipe(Node& config, const Node& saved);

}  // namespace rectool
