#pragma once

#include <duraq/queue/detail/value_codec.hpp>
#include <duraq/subscription/detail/recording.hpp>

#include <cstdint>
#include <optional>
#include <string>

namespace duraq::detail {

/// Gives an item only the values that it would have sampled itself: the last of each of its intervals, through its
/// filter. The first value, a change of status and a gap are never left out.
template <any_subscription_store Store>
class thinner {
public:
    struct outcome {
        /// The index of the first value that has not been dealt with.
        std::uint64_t reached = 0;
        /// If the value at `reached` is the newest and must wait: when its interval ends, by the wall clock.
        std::optional<ticks> waits_until{};
    };

    /// Call this before values that do not follow the previous values.
    void reset() noexcept { *this = {}; }

    /// `result` is up to date also if this throws.
    template <entry_sink Sink>
    void walk(queue_view& view, const sampling_wish& wish, std::uint64_t end, ticks wall_time, Sink& sink,
              outcome& result) {
        const auto interval = static_cast<ticks>(std::min(wish.interval_ms * ticks_per_millisecond, 1e17));
        const auto period_of = [&](ticks time) {
            return interval > 0 && time > 0 ? std::optional{time / interval} : std::nullopt;
        };
        result.reached = view.first();
        std::optional<entry> held;
        std::string bytes;
        bool refused = false;
        const auto is_special = [this](const entry& value) { return value.gap || value.status != last_status_; };
        const auto release = [&] {
            refused = !pass(*held, wish.filter, sink);
            if (!refused) ++result.reached;
        };
        view.walk([&](const entry& value, bool /*marker*/) {
            if (held) {
                const auto period = period_of(time_of(*held));
                const bool is_superseded =
                    period && period == period_of(time_of(value)) && !is_special(*held) && !is_special(value);
                is_superseded ? void(++result.reached) : release();
            }
            if (!refused) held = copy_into(bytes, value);
            return !refused;
        });
        if (!held || refused) return;
        const auto period = period_of(time_of(*held));
        const bool is_open = period && period == period_of(wall_time) && !is_special(*held);
        if (result.reached + 1 < end || !is_open) return release();
        result.waits_until = (*period + 1) * interval;
    }

private:
    using value_type = typename Store::value_type;
    using payload_type = typename data_kind<value_type>::payload_type;

    [[nodiscard]] static entry copy_into(std::string& bytes, entry value) {
        const std::string_view both = bytes.assign(value.payload).append(value.diagnostics);
        value.diagnostics = both.substr(value.payload.size());
        value.payload = both.substr(0, value.payload.size());
        return value;
    }

    /// False if the sink refuses the value.
    template <entry_sink Sink>
    bool pass(const entry& value, const data_change_filter& filter, Sink& sink) {
        std::optional<data_value<payload_type>> decoded;
        if (filter.trigger != data_change_trigger::every_sample)
            decoded =
                data_kind<payload_type>::template decode<typename Store::store_type::serializer_type>(value, false);
        if (decoded && baseline_ && !value.gap && !passes_filter(filter, *baseline_, *decoded)) return true;
        if (!sink(value, false)) return false;
        baseline_ = std::move(decoded);
        last_status_ = value.status;
        return true;
    }

    std::optional<data_value<payload_type>> baseline_;
    std::optional<status_code> last_status_;
};

} // namespace duraq::detail
