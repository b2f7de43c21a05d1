#pragma once

#include <duraq/subscription/records.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace duraq::detail {

[[nodiscard]] inline bool was_delivered(const keep_state& kept, std::uint32_t number) noexcept {
    return std::ranges::binary_search(kept.notes.delivered, number);
}

/// For a kept subscription: the messages that may have gone into a dead connection, and that Publish sends again.
class resend_list {
public:
    /// Reading the next one has failed in this publishing interval.
    bool blocked = false;

    [[nodiscard]] std::size_t size() const noexcept { return newest_first_.size(); }
    [[nodiscard]] std::uint32_t next() const noexcept { return newest_first_.back(); }

    /// For a new channel.
    [[nodiscard]] static resend_list of(std::span<const retained_message> sent, const keep_state& kept) {
        resend_list made;
        for (std::size_t index = sent.size(); index-- > 0;) {
            if (const std::uint32_t number = sent[index].sequence_number; !was_delivered(kept, number))
                made.newest_first_.push_back(number);
        }
        return made;
    }

    /// It has been sent again, or is no longer retained.
    void remove(std::uint32_t number) noexcept {
        std::erase(newest_first_, number);
        republished_.erase(number);
    }

    /// `next_number` is that of the first message that will follow the answer to Republish.
    void note_republished(std::uint32_t number, std::uint32_t next_number) {
        republished_.emplace(number, next_number);
        std::erase(newest_first_, number);
    }

    /// Clients do not acknowledge what they got by Republish. But a channel keeps its order, so a message that
    /// followed the answer proves it. One that was only sent again does not: the client may have had it before.
    void add_proved_by(std::uint32_t acknowledged, keep_state& kept) const {
        for (const auto& [number, next_number] : republished_) {
            const bool followed = acknowledged - next_number < 0x8000'0000U;
            if (followed && number != acknowledged && !was_delivered(kept, number))
                kept.notes.delivered.insert(std::ranges::upper_bound(kept.notes.delivered, number), number);
        }
    }

private:
    std::vector<std::uint32_t> newest_first_;
    /// On the present channel, each with the number that was next then.
    std::map<std::uint32_t, std::uint32_t> republished_;
};

} // namespace duraq::detail
