#pragma once

#include <duraq/core/detail/start_thread.hpp>
#include <duraq/failover/detail/promotion.hpp>
#include <duraq/failover/detail/shipper.hpp>
#include <duraq/failover/mirror_options.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace duraq {

/// A local storage, and a copy of it on a shared one, which a thread of its own keeps up to date.
/// Reads and commits use only the local storage. The keys that start with byte 0xFF belong to the mirror.
/// Errors are those of the local storage, and errc::fenced from apply(). Any thread may call status().
template <storage_policy Local, shared_storage_policy Shared>
class mirror_storage {
public:
    static constexpr bool durable = Local::durable;
    static constexpr bool concurrent_reads = true;

    /// An active starts even if the shared storage cannot be reached. It throws if that refuses it: errc::fenced after
    /// a promotion or for a stale directory, errc::in_use if it holds another store, and errc::access_denied.
    /// With `promote` it fences the active and fetches its store, which takes as long as reading all of that, and
    /// throws any error of the shared storage. Throws errc::invalid_argument for an option.
    mirror_storage(Local local, Shared shared, mirror_options options = {})
        : parts_{std::make_unique<parts>(std::move(local), std::move(shared), validated(std::move(options)))} {}

    /// Also in the store's statistics.
    [[nodiscard]] mirror_status status() const { return parts_->tracker->status(); }

    [[nodiscard]] std::string name() const { return parts_->local.name(); }
    [[nodiscard]] std::string directory() const { return parts_->local.traits().directory; }
    [[nodiscard]] std::size_t ideal_value_bytes() const { return parts_->local.traits().ideal_value_bytes; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        // Every store asks for this key when it opens.
        if (key == detail::keys::mirror_copy) require_forwarding();
        return parts_->local.get(key);
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        parts_->local.scan(from, std::min(to, detail::keys::past_all), each);
    }

    void apply(std::span<const storage_write> writes) {
        require_forwarding();
        parts_->tracker->require_unfenced();
        std::vector<storage_write> bounded{writes.begin(), writes.end()};
        for (storage_write& step : bounded) step.end_key = std::min(step.end_key, detail::keys::past_all);
        parts_->local.apply(bounded);
    }

    [[nodiscard]] std::shared_ptr<storage_confirmations> confirmations() const noexcept {
        parts_->is_forwarded = true;
        return parts_->tracker;
    }

    storage_space reserve(std::uint64_t bytes)
        requires detail::has_reserve<Local>
    {
        return parts_->local.reserve(bytes);
    }

private:
    struct parts {
        parts(Local first, Shared second, mirror_options options)
            : tracker{std::make_shared<detail::mirror::progress>(second.name(), std::move(options))},
              local{detail::any_storage{std::move(first)}, *tracker}, shared{std::move(second)} {
            using namespace detail::mirror;
            const role own = starting_role(shared, local, tracker->options.promote);
            tracker->start(own);
            auto work = std::make_unique<shipper<Shared>>(local, shared, *tracker, own);
            if (tracker->options.promote) note_lag(local, tracker->options.numbers_skipped);
            // Before the claim, or a stop in between would leave the shared storage to a store that no one has.
            local.save(own);
            if (!own.promoting) try_connect(*work);
            thread = detail::start_thread([owned = std::move(work)] { owned->run(); });
        }
        parts(const parts&) = delete;
        parts& operator=(const parts&) = delete;

        ~parts() {
            tracker->stop();
            thread.join();
        }

        /// Throws what waiting would not mend.
        void try_connect(detail::mirror::shipper<Shared>& work) const {
            try {
                work.connect();
            } catch (const error& failure) {
                const errc code = failure.code();
                const bool may_pass = code == errc::storage_failure || code == errc::no_space ||
                                      code == errc::damaged || code == errc::fenced;
                if (!may_pass || work.is_fenced()) throw;
                tracker->note_failure(failure.what());
            } catch (const std::runtime_error& failure) {
                tracker->note_failure(failure.what());
            }
        }

        std::shared_ptr<detail::mirror::progress> tracker;
        detail::mirror::local_side local;
        Shared shared;
        std::thread thread;
        /// confirmations() has been called.
        std::atomic<bool> is_forwarded = false;
    };

    /// A store that knows nothing of the mirror would call changes synced too early, and hold them back from it.
    void require_forwarding() const {
        if (parts_->is_forwarded) return;
        detail::fail(errc::not_supported,
                     "the storage that wraps the mirror of '{}' hides its confirmations; add the member "
                     "`auto confirmations() {{ return inner.confirmations(); }}` to it",
                     name());
    }

    static mirror_options validated(mirror_options options) {
        detail::require_timeout(options.timeout);
        if (options.numbers_skipped > detail::max_numbers_skipped) {
            detail::fail(errc::invalid_argument, "numbers_skipped is {}, but must be at most {}",
                         options.numbers_skipped, detail::max_numbers_skipped);
        }
        return options;
    }

    std::unique_ptr<parts> parts_;
};

} // namespace duraq
