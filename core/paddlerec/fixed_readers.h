#pragma once

#include "core/paddlerec/file.h"

// The stock readers whose slots are always the same. Each function completes a native `data` section that has its
// `train`.
namespace rectool {

void translate_logistic_regression_data(PaddleRecFile& file, Node& data);
void translate_autoint_data(PaddleRecFile& file, Node& data);
void translate_esmm_data(PaddleRecFile& file, Node& data);
void translate_din_data(PaddleRecFile& file, Node& data);
void translate_bst_data(PaddleRecFile& file, Node& data);
void translate_ncf_data(PaddleRecFile& file, Node& data);

}  // namespace rectool
