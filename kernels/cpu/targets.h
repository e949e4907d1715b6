#pragma once

// The instruction sets that Highway compiles for; to be included before it. Registers of unknown size (SVE, RVV) cannot
// form the arrays that the product keeps, and the other x86 targets add nothing for floats.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))
