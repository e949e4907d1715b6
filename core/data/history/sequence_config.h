#pragma once

#include <span>

#include "core/config/section.h"
#include "core/data/schema.h"

namespace rectool {

// Reads the options that order a sparse slot. Its other options must have been read.
void read_sequence_options(Section& options, SparseSlot& slot);
// Resolves and checks what those options say of other slots. `options` are those of the schema's last slots.
void link_sequences(std::span<Section> options, Schema& schema);

}  // namespace rectool
