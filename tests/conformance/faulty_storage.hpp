#pragma once

#include <duraq/storage/concept.hpp>
#include <duraq/storage/memory.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace testing {

enum class storage_fault : std::uint8_t {
    none,
    fails_before_writing,
    fails_after_writing,
    // Those above are allowed.
    fails_halfway,
    always_fails,
    ignores_place,
    has_no_name,
    never_overwrites,
    ends_keys_at_zero,
    takes_empty_for_missing,
    cuts_large_values,
    orders_signed_bytes,
    scans_through_end,
    scans_one_page,
    ignores_stop,
    swallows_exceptions,
    erases_through_end,
    erases_first,
    skips_known_batches,
    cuts_large_batches,
    keeps_to_one_thread,
    forgets_at_reopening,
    shares_directory,
    never_frees_space,
    shows_half_batches,
    loses_blocks,
    removes_side_files,
};

/// A storage with every optional member and one fault. The map of `places` plays the disk.
class faulty_storage {
public:
    static constexpr bool durable = true;
    static constexpr bool concurrent_reads = true;
    using places = std::map<std::string, duraq::memory_storage>;

    faulty_storage(storage_fault fault, places& disk, std::string place) : fault_{fault}, place_{std::move(place)} {
        if (!has(forgets_at_reopening)) contents_ = disk[has(ignores_place) ? "" : place_];
        if (!has(removes_side_files)) return;
        std::filesystem::remove_all(place_);
        std::filesystem::create_directory(place_);
    }

    [[nodiscard]] std::string name() const { return has(has_no_name) ? "" : place_; }
    [[nodiscard]] std::string directory() const { return has(shares_directory) ? place_.substr(0, 1) : place_; }
    [[nodiscard]] static std::size_t ideal_value_bytes() { return 1000; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        const std::lock_guard guard{shared_->mutex};
        const auto value = contents_.get(has(ends_keys_at_zero) ? up_to_zero(key) : key);
        if (!value) ++shared_->scans_and_misses;
        return has(takes_empty_for_missing) && value && value->empty() ? std::nullopt : value;
    }

    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) const {
        if (has(keeps_to_one_thread) && std::this_thread::get_id() != opener_) throw std::runtime_error{"wrong thread"};
        const std::lock_guard guard{shared_->mutex};
        ++shared_->scans_and_misses;
        std::vector<std::pair<std::string_view, std::string_view>> rows;
        contents_.scan(from, has(scans_through_end) ? after(to) : to,
                       [&](std::string_view key, std::string_view value) {
                           rows.emplace_back(key, value);
                           return !has(scans_one_page) || rows.size() < 1000;
                       });
        if (has(orders_signed_bytes)) {
            std::ranges::sort(
                rows, {}, [](const auto& row) { return std::pair{static_cast<signed char>(row.first[0]), row.first}; });
        }
        try {
            for (const auto& [key, value] : rows) {
                if (!each(key, value) && !has(ignores_stop)) return;
            }
        } catch (...) {
            if (!has(swallows_exceptions)) throw;
        }
    }

    void apply(std::span<const duraq::storage_write> writes) {
        const bool fails = ++batches_ % 3 == 0;
        if (has(always_fails) || (fails && has(fails_before_writing))) throw std::runtime_error{"no connection"};
        if (has(skips_known_batches) && is_known(writes)) return;
        std::vector<duraq::storage_write> steps{writes.begin(), writes.end()};
        if (has(erases_first))
            std::ranges::remove_copy_if(writes, std::ranges::copy_if(writes, steps.begin(), is_erase).out, is_erase);
        if (has(cuts_large_batches)) steps.resize(std::min<std::size_t>(steps.size(), 1000));
        if (fails && has(fails_halfway)) steps.resize(steps.size() / 2);
        std::unique_lock guard{shared_->mutex};
        for (const duraq::storage_write& step : steps) {
            perform(step);
            if (has(shows_half_batches)) let_a_reader_in(guard);
        }
        if (fails && (has(fails_halfway) || has(fails_after_writing))) throw std::runtime_error{"no answer"};
    }

    duraq::storage_space reserve(std::uint64_t bytes) {
        const std::lock_guard guard{shared_->mutex};
        if (!has(never_frees_space)) used_ = 0;
        contents_.scan("\x01", "\xff", [this](std::string_view /*key*/, std::string_view value) {
            used_ += value.size();
            return true;
        });
        return {used_, bytes, std::uint64_t{1} << 30U};
    }

private:
    using enum storage_fault;

    struct shared {
        std::mutex mutex;
        std::atomic<int> scans_and_misses = 0;
    };

    [[nodiscard]] bool has(storage_fault fault) const noexcept { return fault_ == fault; }
    static bool is_erase(const duraq::storage_write& step) { return step.what == duraq::storage_write::action::erase; }
    static std::string_view up_to_zero(std::string_view key) { return key.substr(0, key.find('\0')); }
    static std::string after(std::string_view key) { return std::string{key} + '\0'; }

    // As a storage might that tries to make a repeated batch harmless. Only those with an erase among their steps
    // count.
    bool is_known(std::span<const duraq::storage_write> writes) {
        if (writes.size() < 2 || std::ranges::none_of(writes, is_erase)) return false;
        std::string all;
        for (const duraq::storage_write& step : writes) all.append(step.key).append(step.value).append(step.end_key);
        return !known_.insert(all).second;
    }

    void perform(duraq::storage_write step) {
        const std::string end = after(step.end_key);
        if (has(erases_through_end)) step.end_key = end;
        if (has(ends_keys_at_zero)) step.key = up_to_zero(step.key);
        if (has(cuts_large_values)) step.value = step.value.substr(0, std::size_t{16} << 20U);
        if (has(never_overwrites) && !is_erase(step) && contents_.get(step.key)) return;
        // Only the keys of a queue's blocks look like this.
        if (has(loses_blocks) && step.key.size() == 17 && step.key[0] == 'b') return;
        contents_.apply({&step, 1});
    }

    // Waits for a scan or a miss, so that the outcome does not depend on the scheduler. This half-written state is one
    // that only the rule on overlapping reads brings about, when its threads are reading.
    void let_a_reader_in(std::unique_lock<std::mutex>& guard) {
        if (contents_.get("1") != std::string(3000, 'B') || contents_.get("2")) return;
        const int seen = shared_->scans_and_misses;
        guard.unlock();
        while (shared_->scans_and_misses == seen) std::this_thread::yield();
        guard.lock();
    }

    storage_fault fault_;
    std::string place_;
    duraq::memory_storage contents_;
    std::unique_ptr<shared> shared_ = std::make_unique<shared>();
    std::thread::id opener_ = std::this_thread::get_id();
    int batches_ = 0;
    std::set<std::string> known_;
    std::uint64_t used_ = 0;
};

} // namespace testing
