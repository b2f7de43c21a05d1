#pragma once

#include <duraq/core/statistics.hpp>
#include <duraq/core/store_options.hpp>
#include <duraq/detail/engine.hpp>
#include <duraq/detail/stored/openable.hpp>
#include <duraq/policies.hpp>
#include <duraq/queue/detail/open_queue.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq {

namespace detail {
struct store_access;
}

/// A set of queues in one storage, committed together. Any thread may call it.
template <detail::policy_bundle Policies = policies<>>
class basic_store {
public:
    using storage_type = typename Policies::storage;
    using serializer_type = typename Policies::serializer;
    using staging_type = typename Policies::staging;

    /// Creates or reopens the store at `path`. If that throws, an existing store is as it was.
    explicit basic_store(const std::string& path, const store_options& options = {})
        requires std::constructible_from<storage_type, const std::string&>
        : basic_store{storage_at(path, options), options} {}

    explicit basic_store(storage_type storage, const store_options& options = {})
        : engine_{
              std::make_shared<detail::engine>(detail::openable(detail::any_storage{std::move(storage)}), options)} {}

    basic_store(basic_store&&) noexcept = default;

    basic_store& operator=(basic_store&& other) noexcept {
        basic_store previous{std::move(other)};
        engine_.swap(previous.engine_);
        return *this;
    }

    /// As close(), but a failure is only logged.
    ~basic_store() {
        if (!engine_) return;
        try {
            engine_->close();
        } catch (...) {
            detail::write_log(engine_->log(), log_level::error, "the last commit before closing failed: {}",
                              detail::current_failure());
        }
    }

    /// Opens queue `id`, or creates it with `options`. A queue has one handle at a time.
    template <class T, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto data_queue(std::uint32_t id, const queue_options& options = {}) {
        return detail::open_queue<queue_kind::data, T, Serializer, staging_type>(shared(), {0, id}, options,
                                                                                 detail::opening::stored_or_new);
    }

    /// As data_queue(). Both kinds share one range of ids.
    template <class E, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto event_queue(std::uint32_t id, const queue_options& options = {}) {
        return detail::open_queue<queue_kind::event, E, Serializer, staging_type>(shared(), {0, id}, options,
                                                                                  detail::opening::stored_or_new);
    }

    /// Opens the queue with this name, of 1 to max_queue_name_bytes, or creates it and gives it an id from 2^31 up.
    template <class T, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto data_queue(std::string_view name, const queue_options& options = {}) {
        return open_named<queue_kind::data, T, Serializer>(name, options);
    }

    /// As data_queue(). Both kinds share one set of names.
    template <class E, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto event_queue(std::string_view name, const queue_options& options = {}) {
        return open_named<queue_kind::event, E, Serializer>(name, options);
    }

    /// Waits until a queue that is open through this store is not empty, and returns the ids of all such queues, in
    /// time that follows their number. None means the timeout or the stop. With a timeout of 0 it only looks.
    /// It throws errc::closed if the store closes meanwhile, and errc::invalid_state inside atomically().
    [[nodiscard]] std::vector<std::uint32_t> wait_for_data(std::chrono::duration<double> timeout,
                                                           const std::stop_token& stop = {}) {
        return shared()->wait_for_data(timeout, stop);
    }

    /// Every queue, open or not, in the order of ids. A staged one is listed as it is stored.
    [[nodiscard]] std::vector<queue_info> queues() const {
        std::vector<queue_info> result;
        for (const detail::queue_image& queue : detail::transaction{*shared()}.queues()) result.push_back(queue.info());
        return result;
    }

    /// Erases a queue that is not open, whatever its type. Says whether there was one.
    bool erase_queue(std::uint32_t id) {
        detail::transaction held{*shared()};
        if (!held.erase_queue({0, id})) return false;
        held.finish();
        return true;
    }

    /// The same by name.
    bool erase_queue(std::string_view name) {
        detail::transaction held{*shared()};
        if (!held.erase_queue(held.key_for(name))) return false;
        held.finish();
        return true;
    }

    /// Makes whatever `changes` does to this store's queues one change: after any stop, all of it is there or none.
    /// If it throws, all of it is undone. Other threads wait meanwhile, so keep it short. Groups nest.
    template <std::invocable Changes>
    void atomically(Changes&& changes) {
        shared()->atomically([&] { std::forward<Changes>(changes)(); });
    }

    /// Returns once every change so far would survive a power cut.
    /// It also throws once for commits that failed unseen since the last sync(), even if it has made up for them.
    void sync() { shared()->sync(); }

    /// Makes a checkpoint: writes every change so far to the storage. sync() is as safe, and writes less.
    /// On failure it returns false, and the cause goes to the log, the statistics and the next sync().
    bool commit() { return shared()->commit(); }

    /// Has the background thread put the changes so far on disk now, and does not wait.
    void request_commit() { shared()->request_commit(); }

    /// The newest change so far, for is_synced().
    [[nodiscard]] change_id last_change() const { return shared()->last_change(); }

    /// Whether that change, and every one before it, would survive a power cut. It never blocks.
    [[nodiscard]] bool is_synced(change_id change) const { return shared()->is_synced(change); }

    [[nodiscard]] store_statistics statistics() const {
        store_statistics result = shared()->statistics();
        if (const storage_confirmations* later = engine_->confirmations()) result.mirror = later->mirror();
        return result;
    }

    /// Commits, and releases the storage even if that throws. From here the store and its queues throw errc::closed.
    void close() { shared()->close(); }

private:
    friend detail::store_access;

    template <queue_kind Kind, class T, serializer_policy Serializer>
    [[nodiscard]] auto open_named(std::string_view name, const queue_options& options) {
        if (name.empty()) detail::fail(errc::invalid_argument, "a queue's name must not be empty");
        return detail::open_queue<Kind, T, Serializer, staging_type>(shared(), {}, options,
                                                                     detail::opening::stored_or_new, name);
    }

    // Bad options must not leave a new directory behind.
    static storage_type storage_at(const std::string& path, const store_options& options) {
        detail::validate(options);
        return storage_type{path};
    }

    [[nodiscard]] const std::shared_ptr<detail::engine>& shared() const {
        if (!engine_) detail::fail(errc::invalid_state, "this store has been moved from");
        return engine_;
    }

    std::shared_ptr<detail::engine> engine_;
};

/// LMDB in a directory, packed numbers, and staged restores.
using store = basic_store<>;

namespace detail {

/// For the library's own upper layers.
struct store_access {
    template <policy_bundle Policies>
    [[nodiscard]] static const std::shared_ptr<engine>& engine_of(const basic_store<Policies>& source) {
        return source.shared();
    }
};

} // namespace detail
} // namespace duraq
