#pragma once

#include <ostream>
#include <string>

namespace duraq::conformance {

/// True if the policy followed every rule. A check ends at the first that is broken, since later ones build on it.
struct result {
    /// Empty if there is none.
    std::string broken_rule{};
    /// What the policy did instead.
    std::string evidence{};

    explicit operator bool() const noexcept { return broken_rule.empty(); }

    friend std::ostream& operator<<(std::ostream& out, const result& checked) {
        if (checked) return out << "conforms";
        return out << "breaks the rule \"" << checked.broken_rule << "\": " << checked.evidence;
    }
};

} // namespace duraq::conformance
