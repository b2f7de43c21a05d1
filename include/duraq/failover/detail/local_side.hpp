#pragma once

#include <duraq/failover/detail/progress.hpp>
#include <duraq/failover/detail/records.hpp>
#include <duraq/storage/detail/any_storage.hpp>

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail::mirror {

/// The local storage, which the store and the mirror's thread use at once. Its batches go to the backlog in order.
class local_side {
public:
    static constexpr bool durable = true;

    local_side(any_storage storage, progress& tracker) : storage_{std::move(storage)}, progress_{&tracker} {}

    [[nodiscard]] const storage_traits& traits() const noexcept { return storage_.traits(); }
    [[nodiscard]] std::string name() const { return storage_.name(); }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        const auto turn = reading();
        return storage_.get(key);
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        const auto turn = reading();
        storage_.scan(from, to, each);
    }

    [[nodiscard]] storage_space reserve(std::uint64_t bytes) const {
        const auto turn = reading();
        return storage_.reserve(bytes);
    }

    void apply(std::span<const storage_write> writes) {
        auto held = std::make_shared<const batch>(writes);
        const std::lock_guard turn{*writing_};
        if (in_doubt_ && in_doubt_->bytes != held->bytes) progress_->add(nullptr);
        in_doubt_ = held;
        storage_.apply(writes);
        in_doubt_.reset();
        progress_->add(std::move(held));
    }

    void apply_unmirrored(const batch& writes) {
        const std::lock_guard turn{*writing_};
        storage_.apply(writes.writes());
    }

    void save(const role& own) {
        batch writes;
        put_record(writes, own);
        apply_unmirrored(writes);
    }

    /// A position that covers whatever has been read so far. Nothing while a failed batch may have been applied.
    [[nodiscard]] std::optional<std::uint64_t> settled_position() const {
        const std::lock_guard turn{*writing_};
        return in_doubt_ ? std::nullopt : std::optional{progress_->position()};
    }

private:
    [[nodiscard]] std::unique_lock<std::mutex> reading() const {
        return traits().concurrent_reads ? std::unique_lock<std::mutex>{} : std::unique_lock{*writing_};
    }

    any_storage storage_;
    progress* progress_;
    std::unique_ptr<std::mutex> writing_ = std::make_unique<std::mutex>();
    std::shared_ptr<const batch> in_doubt_;
};

} // namespace duraq::detail::mirror
