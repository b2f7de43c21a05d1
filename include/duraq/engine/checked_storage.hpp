#pragma once

#include <duraq/detail/text.hpp>
#include <duraq/engine/layout.hpp>
#include <duraq/engine/write_batch.hpp>
#include <duraq/storage/concept.hpp>

#include <algorithm>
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

/// Any storage policy behind one type, with checksums verified, calls serialised and failures made duraq::errors.
class checked_storage {
public:
    /// No storage, for queues that live in memory.
    checked_storage() = default;

    template <storage_policy Storage>
    explicit checked_storage(Storage storage) : name_{storage.name()} {
        if constexpr (requires { storage.directory(); }) directory_ = storage.directory();
        if constexpr (requires { storage.ideal_value_bytes(); }) {
            ideal_value_bytes_ = std::clamp<std::size_t>(storage.ideal_value_bytes(), 128, std::size_t{1} << 20U);
        }
        if constexpr (requires { Storage::concurrent_reads; }) concurrent_reads_ = Storage::concurrent_reads;
        measures_space_ = requires { storage.reserve(0); };
        policy_ = std::make_unique<holder<Storage>>(std::move(storage));
    }

    [[nodiscard]] const std::string& name() const noexcept { return name_; }
    [[nodiscard]] const std::string& directory() const noexcept { return directory_; }
    [[nodiscard]] std::size_t ideal_value_bytes() const noexcept { return ideal_value_bytes_; }

    [[nodiscard]] bool measures_space() const noexcept { return measures_space_; }

    [[nodiscard]] storage_space reserve(std::uint64_t bytes) const {
        storage_space space;
        call("measure", [&](any_policy& policy) { space = policy.reserve(bytes); });
        return space;
    }

    [[noreturn]] void fail_closed() const {
        fail(errc::closed, "store '{}' is closed; keep it open while its queues are in use", name_);
    }

    [[noreturn]] void fail_damaged(std::string_view what) const {
        fail(errc::damaged, "store '{}' is damaged: {}; restore it from a backup, or salvage it", name_, what);
    }

    /// The value as stored, checksum and all.
    [[nodiscard]] std::optional<std::string> get_unchecked(std::string_view key) const {
        std::optional<std::string> value;
        call("read", [&](any_policy& policy) { value = policy.get(key); });
        return value;
    }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        auto value = get_unchecked(key);
        if (value) value->resize(verified(key, *value).size());
        return value;
    }

    void scan_unchecked(std::string_view from, std::string_view to, const scan_visitor& each) const {
        call("read", [&](any_policy& policy) { policy.scan(from, to, each); });
    }

    template <std::predicate<std::string_view, std::string_view> Visitor>
    void scan(std::string_view from, std::string_view to, const Visitor& each) const {
        scan_unchecked(from, to,
                       [&](std::string_view key, std::string_view value) { return each(key, verified(key, value)); });
    }

    void apply(const write_batch& batch) const {
        const auto writes = batch.writes();
        call("write", [&](any_policy& policy) { policy.apply(writes); });
    }

    /// The value without its checksum.
    [[nodiscard]] std::string_view verified(std::string_view key, std::string_view stored) const {
        if (stored.size() >= checksum_bytes) {
            const std::string_view value = stored.substr(0, stored.size() - checksum_bytes);
            if (load_little<std::uint32_t>(stored.data() + value.size()) == record_checksum(key, value)) return value;
        }
        fail_damaged(keys::describe(key) + " fails its checksum");
    }

    /// Waits for calls in progress.
    void close() noexcept {
        const std::unique_lock alone{lifetime_};
        policy_.reset();
    }

private:
    struct any_policy { // NOLINT(*-special-member-functions): only ever behind a pointer
        virtual ~any_policy() = default;
        virtual std::optional<std::string> get(std::string_view key) = 0;
        virtual void scan(std::string_view from, std::string_view to, const scan_visitor& each) = 0;
        virtual void apply(std::span<const storage_write> writes) = 0;
        virtual storage_space reserve(std::uint64_t bytes) = 0;
    };

    template <storage_policy Storage>
    struct holder final : any_policy {
        explicit holder(Storage held) : storage{std::move(held)} {}

        std::optional<std::string> get(std::string_view key) override { return storage.get(key); }
        void scan(std::string_view from, std::string_view to, const scan_visitor& each) override {
            storage.scan(from, to, each);
        }
        void apply(std::span<const storage_write> writes) override { storage.apply(writes); }
        storage_space reserve([[maybe_unused]] std::uint64_t bytes) override {
            if constexpr (requires { storage.reserve(bytes); }) return storage.reserve(bytes);
            return {};
        }

        Storage storage;
    };

    template <std::invocable<any_policy&> Action>
    void call(const char* verb, const Action& action) const {
        const std::shared_lock alive{lifetime_};
        if (!policy_) fail_closed();
        const auto turn = concurrent_reads_ ? std::unique_lock<std::mutex>{} : std::unique_lock{one_at_a_time_};
        try {
            action(*policy_);
        } catch (const error&) {
            throw;
        } catch (const std::bad_alloc&) {
            throw;
        } catch (...) {
            fail(errc::storage_failure, "cannot {} store '{}': {}", verb, name_, current_failure());
        }
    }

    std::string name_ = "memory";
    std::string directory_;
    std::size_t ideal_value_bytes_ = 4096;
    bool concurrent_reads_ = false;
    bool measures_space_ = false;
    std::unique_ptr<any_policy> policy_;
    mutable std::shared_mutex lifetime_;
    mutable std::mutex one_at_a_time_;
};

} // namespace duraq::detail
