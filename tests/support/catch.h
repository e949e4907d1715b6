#pragma once

// Debian 12 has Catch2 2; newer systems have 3.
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
inline auto Says(const std::string& text) { return Catch::Matchers::ContainsSubstring(text); }
#else
#include <catch2/catch.hpp>
inline auto Says(const std::string& text) { return Catch::Matchers::Contains(text); }
#endif
