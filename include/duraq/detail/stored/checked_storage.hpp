#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/detail/format/block.hpp>
#include <duraq/detail/format/keys.hpp>
#include <duraq/detail/format/write_batch.hpp>
#include <duraq/storage/detail/any_storage.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

/// A storage with checksums verified, calls serialised and failures made duraq::errors.
class checked_storage {
public:
    /// No storage, for queues that live in memory.
    checked_storage() = default;

    template <storage_policy Storage>
    explicit checked_storage(Storage storage)
        : policy_{std::move(storage)}, traits_{policy_->traits()}, confirmations_{policy_->confirmations()} {}

    [[nodiscard]] const std::string& name() const noexcept { return traits_.name; }
    [[nodiscard]] const std::string& directory() const noexcept { return traits_.directory; }
    [[nodiscard]] std::size_t ideal_value_bytes() const noexcept { return traits_.ideal_value_bytes; }
    [[nodiscard]] bool measures_space() const noexcept { return traits_.measures_space; }
    /// Null unless the storage confirms its batches later.
    [[nodiscard]] storage_confirmations* confirmations() const noexcept { return confirmations_.get(); }

    [[nodiscard]] storage_space reserve(std::uint64_t bytes) const {
        storage_space space;
        call("measure", [&](const any_storage& policy) { space = policy.reserve(bytes); });
        return space;
    }

    [[noreturn]] void fail_closed() const {
        fail(errc::closed, "store '{}' is closed; keep it open while its queues are in use", name());
    }

    [[noreturn]] void fail_damaged(std::string_view what) const {
        fail(errc::damaged, "store '{}' is damaged: {}; restore it from a backup, or salvage it", name(), what);
    }

    /// The value as stored, checksum and all.
    [[nodiscard]] std::optional<std::string> get_unchecked(std::string_view key) const {
        std::optional<std::string> value;
        call("read", [&](const any_storage& policy) { value = policy.get(key); });
        return value;
    }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        auto value = get_unchecked(key);
        if (value) value->resize(verified(key, *value).size());
        return value;
    }

    /// The values are as stored. The keys are checked for range and order, which a record's checksum cannot show.
    void scan_unchecked(std::string_view from, std::string_view to, const scan_visitor& each) const {
        std::string least{from};
        const auto in_order = [&](std::string_view key, std::string_view value) {
            if (key < least || key >= to) fail_damaged(keys::describe(key) + " is out of place");
            least.assign(key).push_back('\0');
            return each(key, value);
        };
        call("read", [&](const any_storage& policy) { policy.scan(from, to, std::cref(in_order)); });
    }

    template <std::predicate<std::string_view, std::string_view> Visitor>
    void scan(std::string_view from, std::string_view to, const Visitor& each) const {
        scan_unchecked(from, to,
                       [&](std::string_view key, std::string_view value) { return each(key, verified(key, value)); });
    }

    void apply(const write_batch& batch) {
        const auto writes = batch.writes();
        call("write", [&](const any_storage& policy) { policy.apply(writes); });
    }

    /// The value without its checksum.
    [[nodiscard]] std::string_view verified(std::string_view key, std::string_view stored) const {
        if (is_intact(key, stored)) return stored.substr(0, stored.size() - checksum_bytes);
        fail_damaged(keys::describe(key) + " fails its checksum");
    }

    /// Visits the records from `from` up to `to` that pass their checksums, and reports each damaged record to `found`.
    void scan_intact(std::string_view from, std::string_view to,
                     function_ref<void(std::string_view, std::string_view)> each,
                     function_ref<void(std::string_view)> found) const {
        scan_unchecked(from, to, [&](std::string_view key, std::string_view stored) {
            is_intact(key, stored) ? each(key, stored.substr(0, stored.size() - checksum_bytes))
                                   : found(keys::describe(key) + " fails its checksum");
            return true;
        });
    }

    /// Waits for calls in progress.
    void close() noexcept {
        const std::unique_lock alone{lifetime_};
        policy_.reset();
    }

private:
    template <std::invocable<const any_storage&> Action>
    void call(const char* verb, const Action& action) const {
        const std::shared_lock alive{lifetime_};
        if (!policy_) fail_closed();
        const auto turn = traits_.concurrent_reads ? std::unique_lock<std::mutex>{} : std::unique_lock{one_at_a_time_};
        try {
            action(*policy_);
        } catch (const error&) {
            throw;
        } catch (const std::bad_alloc&) {
            throw;
        } catch (...) {
            fail(errc::storage_failure, "cannot {} store '{}': {}", verb, name(), current_failure());
        }
    }

    std::optional<any_storage> policy_;
    storage_traits traits_;
    std::shared_ptr<storage_confirmations> confirmations_;
    mutable std::shared_mutex lifetime_;
    mutable std::mutex one_at_a_time_;
};

} // namespace duraq::detail
