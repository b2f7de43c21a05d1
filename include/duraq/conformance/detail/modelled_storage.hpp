#pragma once

#include <duraq/conformance/detail/rule.hpp>
#include <duraq/conformance/detail/storage_place.hpp>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::conformance::detail {

inline constexpr std::string_view atomicity_rule = "a batch is applied whole or not at all";
inline constexpr int apply_attempts = 3;

/// A storage_write that owns its bytes.
struct step {
    storage_write::action what;
    std::string key;
    std::string value_or_end;
};

using batch = std::vector<step>;

[[nodiscard]] inline step put(std::string_view key, std::string_view value) {
    return {storage_write::action::put, std::string{key}, std::string{value}};
}

[[nodiscard]] inline step erase(std::string_view from, std::string_view to) {
    return {storage_write::action::erase, std::string{from}, std::string{to}};
}

/// A storage, and a map of what it should hold. No view that the storage gets is followed by a zero byte.
class modelled_storage {
public:
    explicit modelled_storage(const storage_opener& open) : place{open} {}

    [[nodiscard]] const any_storage& storage() const noexcept { return place.storage(); }

    void apply(const batch& steps) {
        for (int attempts = 1;; ++attempts) {
            try {
                send(steps);
                break;
            } catch (...) {
                expect_whole_or_nothing(steps);
                if (attempts == apply_attempts) throw;
            }
        }
        perform(steps, model_);
    }

    void expect_get(std::string_view key) const {
        const auto found = storage().get(unterminated(key));
        const auto wanted = model_.find(key);
        if (wanted == model_.end())
            return expect(!found, "get({}) gave {} for a key that is not there", shown(key), shown(found.value_or("")));
        expect(found == wanted->second, "get({}) gave {} in place of {}", shown(key), found ? shown(*found) : "nothing",
               shown(wanted->second));
    }

    void expect_scan(std::string_view from, std::string_view to, std::size_t stop_after = no_stop) const {
        const auto difference = compare_scan(model_, from, to, stop_after);
        expect(!difference, "scan({}, {}) {}", shown(from), shown(to), difference.value_or(""));
    }

    void expect_contents() const { expect_scan(first_key, past_all_keys); }

    /// Applies the batch, and compares the contents and the keys that it names.
    void expect_effect(const batch& steps) {
        apply(steps);
        expect_contents();
        for (const step& one : steps) expect_get(one.key);
    }

    /// Starts again at a fresh place, and leaves the old one as it is.
    void move_on() {
        place.move_on();
        model_.clear();
    }

private:
    using model = std::map<std::string, std::string, std::less<>>;
    static constexpr std::size_t no_stop = std::numeric_limits<std::size_t>::max();

    static void perform(const batch& steps, model& target) {
        for (const auto& [what, key, value_or_end] : steps) {
            if (what == storage_write::action::put) {
                target[key] = value_or_end;
            } else if (key < value_or_end) {
                target.erase(target.lower_bound(key), target.lower_bound(value_or_end));
            }
        }
    }

    std::string_view unterminated(std::string_view bytes) const {
        if (bytes.empty()) return {};
        return std::string_view{lent_.emplace_back(bytes).append("?")}.substr(0, bytes.size());
    }

    void send(const batch& steps) {
        std::vector<storage_write> writes;
        for (const auto& [what, key, value_or_end] : steps) {
            storage_write& write = writes.emplace_back(storage_write{.what = what, .key = unterminated(key)});
            (what == storage_write::action::put ? write.value : write.end_key) = unterminated(value_or_end);
        }
        storage().apply(writes);
        // A storage that still holds a view now reads question marks, and not freed memory.
        for (std::string& bytes : lent_) bytes.assign(bytes.size(), '?');
        spoiled_.splice(spoiled_.end(), lent_);
    }

    void expect_whole_or_nothing(const batch& steps) const {
        model whole = model_;
        perform(steps, whole);
        std::optional<std::string> difference;
        // Until a batch succeeds again, reads may fail too.
        attempt([&] {
            if (compare_scan(model_, first_key, past_all_keys, no_stop))
                difference = compare_scan(whole, first_key, past_all_keys, no_stop);
        });
        if (!difference) return;
        throw violation{fmt::format("apply() threw '{}' and changed the contents, but then a scan {}",
                                    printable(current_failure()), *difference),
                        atomicity_rule};
    }

    /// The first thing that the scan does wrong.
    [[nodiscard]] std::optional<std::string> compare_scan(const model& contents, std::string_view from,
                                                          std::string_view to, std::size_t stop_after) const {
        auto next = contents.lower_bound(from);
        const auto end = contents.lower_bound(std::max(from, to));
        std::size_t visits = 0;
        std::optional<std::string> difference;
        storage().scan(unterminated(from), unterminated(to), [&](std::string_view key, std::string_view value) {
            if (difference) return false;
            if (visits == stop_after) {
                difference = fmt::format("went on to {} after the visitor returned false", shown(key));
            } else if (next == end) {
                difference = fmt::format("visited {} where it should have ended", shown(key));
            } else if (key != next->first) {
                difference = fmt::format("visited {} in place of {}", shown(key), shown(next->first));
            } else if (value != next->second) {
                difference =
                    fmt::format("gave {} for {} in place of {}", shown(value), shown(key), shown(next->second));
            } else {
                ++next;
                return ++visits != stop_after;
            }
            return false;
        });
        if (difference || next == end || visits == stop_after) return difference;
        return fmt::format("ended after {} keys, without {}", visits, shown(next->first));
    }

    model model_;
    mutable std::list<std::string> lent_;
    std::list<std::string> spoiled_;

public:
    // Declared last, so that the storage is closed before the bytes that it was lent are freed.
    storage_place place;
};

} // namespace duraq::conformance::detail
