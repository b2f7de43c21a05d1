#pragma once

#include <duraq/subscription/detail/recorder_parts.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

struct value_loss {
    loss_cause cause = loss_cause::overflow;
    std::uint64_t count = 0;
    ticks from = 0;
    ticks to = 0;
    /// The ApplicationUri of the client that has lost most, if that is known.
    std::string application_uri{};
};

/// Counts one recording's losses, and logs them: the first at once, and then their sum once a minute.
template <any_subscription_store Store>
class loss_teller {
public:
    /// All three arguments must outlive this object.
    loss_teller(recorder_parts<Store>& parts, const identity& owner, const item_target& target) noexcept
        : parts_{&parts}, owner_{&owner}, target_{&target} {}
    loss_teller(const loss_teller&) = delete;
    loss_teller& operator=(const loss_teller&) = delete;
    ~loss_teller() { tell(); }

    void add(value_loss loss) noexcept {
        if (loss.count == 0) return;
        parts_->log.logging_failure("count a loss",
                                    [&] { parts_->clock.lost()[static_cast<std::size_t>(loss.cause)] += loss.count; });
        if (untold_.cause != loss.cause) tell();
        const ticks from = untold_.count != 0 ? untold_.from : std::min(loss.from, loss.to);
        untold_ = {loss.cause, untold_.count + loss.count, from, loss.to, std::move(loss.application_uri)};
        untold_.cause == loss_cause::expiry ? tell() : tell_if_due();
    }

    void tell_if_due() noexcept {
        if (untold_.count == 0) return;
        attempt([this] {
            if (!told_at_ || parts_->options.steady_clock() - *told_at_ >= 60 * ticks_per_second) tell();
        });
    }

    void tell() noexcept {
        constexpr std::array<std::string_view, 3> causes{"its recording is full", "no client came within the lifetime",
                                                         "the store refused them"};
        if (untold_.count == 0) return;
        parts_->log.logging_failure("describe a loss", [&] {
            told_at_ = parts_->options.steady_clock();
            identity loser = *owner_;
            if (!untold_.application_uri.empty()) loser.application_uri = untold_.application_uri;
            parts_->log.write(log_topic::loss, "{} has lost {} values of {} between {} and {}: {}",
                              logged_identity{&loser}, untold_.count, parts_->name_of(*target_),
                              to_iso_string(untold_.from), to_iso_string(untold_.to),
                              causes[static_cast<std::size_t>(untold_.cause)]);
        });
        untold_ = {};
    }

private:
    recorder_parts<Store>* parts_;
    const identity* owner_;
    const item_target* target_;
    value_loss untold_;
    std::optional<ticks> told_at_;
};

} // namespace duraq::detail
