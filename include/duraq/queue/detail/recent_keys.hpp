#pragma once

#include <duraq/queue/event.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace duraq::detail {

/// The keys of the latest events. The count of keys seen lives in the queue, where a rollback lowers it.
class recent_keys {
public:
    static constexpr std::size_t window = 1000;

    /// Adds the key as number `seen`. Returns false, and adds nothing, if the previous `window` keys include it.
    [[nodiscard]] bool add(event_key key, std::uint64_t seen) {
        forgotten_ = std::min(forgotten_, seen);
        while (forgotten_ + keys_.size() > seen) keys_.pop_back();
        const auto recent = keys_.end() - static_cast<std::ptrdiff_t>(std::min(window, keys_.size()));
        if (std::find(recent, keys_.end(), key) != keys_.end()) return false;
        if (keys_.size() == 2 * window) {
            keys_.erase(keys_.begin(), recent);
            forgotten_ += window;
        }
        keys_.push_back(key);
        return true;
    }

private:
    std::vector<event_key> keys_;
    std::uint64_t forgotten_ = 0;
};

} // namespace duraq::detail
