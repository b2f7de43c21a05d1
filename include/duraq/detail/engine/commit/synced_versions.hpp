#pragma once

#include <duraq/core/store_options.hpp>
#include <duraq/detail/stored/checked_storage.hpp>

#include <atomic>
#include <cstdint>

namespace duraq::detail {

/// How much of a store's history survives a power cut. Any thread may call it.
class synced_versions {
public:
    synced_versions(const checked_storage& storage, const store_options& options) noexcept
        : storage_{&storage}, options_{&options} {}

    [[nodiscard]] bool is_synced(std::uint64_t version) const noexcept {
        return version <= synced_.load(std::memory_order_acquire);
    }
    [[nodiscard]] bool is_synced_locally(std::uint64_t version) const noexcept {
        return is_synced(version) || version <= committed_;
    }
    [[nodiscard]] std::uint64_t committed() const noexcept { return committed_; }

    [[nodiscard]] bool waits_for_confirmation() const noexcept {
        return storage_->confirmations() != nullptr && storage_->confirmations()->delays_sync();
    }

    void announce_commit(std::uint64_t version) {
        if (waits_for_confirmation()) {
            storage_->confirmations()->when_confirmed([this, version] { announce(version); });
        } else {
            announce(version);
        }
        committed_ = version;
    }

    void announce(std::uint64_t version) noexcept {
        std::uint64_t known = synced_.load(std::memory_order_relaxed);
        while (known < version && !synced_.compare_exchange_weak(known, version, std::memory_order_release)) {}

        // The changes are on disk, so an exception from the host's callback is ignored.
        if (options_->on_synced) attempt(options_->on_synced);
    }

private:
    const checked_storage* storage_;
    const store_options* options_;
    /// The newest version that survives a power cut.
    std::atomic<std::uint64_t> synced_ = 0;
    /// The newest version in storage. It exceeds synced_ until a storage that confirms later has done so.
    std::atomic<std::uint64_t> committed_ = 0;
};

} // namespace duraq::detail
