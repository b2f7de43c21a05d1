#pragma once

#include <duraq/core/mirror_status.hpp>

#include <chrono>
#include <functional>
#include <optional>

namespace duraq {

namespace detail {
struct opening_steps;
}

/// From a storage whose batches become safe only some time after apply() has returned. Any thread may call it.
class storage_confirmations { // NOLINT(*-special-member-functions): only ever behind a pointer
public:
    virtual ~storage_confirmations() = default;

    /// Whether a batch counts as synced only once it is confirmed.
    [[nodiscard]] virtual bool delays_sync() const noexcept = 0;
    /// Calls `done` once every batch so far is confirmed, unless the storage is destroyed first. A later call may take
    /// this one's place.
    virtual void when_confirmed(std::function<void()> done) = 0;
    /// Returns once every batch so far is confirmed, or throws.
    virtual void await_confirmation() = 0;

    /// For store_statistics::mirror.
    [[nodiscard]] virtual std::optional<mirror_status> mirror() const { return std::nullopt; }

private:
    friend struct detail::opening_steps;

    virtual void expect_opening_step() noexcept {}
    virtual void end_opening_step() noexcept {}
};

namespace detail {

/// Opening the store is one step, and restoring its subscriptions is a second that is announced beforehand.
/// A mirror that is being promoted leaves the shared storage alone until each has ended.
struct opening_steps {
    static void expect(storage_confirmations& later) noexcept { later.expect_opening_step(); }
    static void end(storage_confirmations& later) noexcept { later.end_opening_step(); }
};

/// The age of the oldest batch that is not confirmed, if the storage tells it.
[[nodiscard]] inline std::optional<std::chrono::nanoseconds> confirmation_lag(const storage_confirmations* later) {
    const std::optional<mirror_status> status = later != nullptr ? later->mirror() : std::nullopt;
    if (!status) return std::nullopt;
    return status->lag;
}

} // namespace detail

} // namespace duraq
