#pragma once

#include <duraq/conformance.hpp>

#include <doctest/doctest.h>

#include <string>

namespace testing {

/// Checks that the rule whose text holds `phrase` is the one reported, with evidence.
inline void expect_broken(const duraq::conformance::result& checked, const std::string& phrase) {
    INFO("expected '", phrase, "', and the policy ", checked);
    CHECK_FALSE(checked);
    CHECK(checked.broken_rule.find(phrase) != std::string::npos);
    CHECK_FALSE(checked.evidence.empty());
}

} // namespace testing
