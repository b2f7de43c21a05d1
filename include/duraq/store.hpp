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

/// A set of queues in one storage.
///
/// Threads: any thread may call any member, but none may use the object while it is moved, assigned or destroyed.
///
/// Errors: a call throws errc::closed after close(), and errc::invalid_state on a store that was moved from. A call
/// that reads or writes stored data may throw errc::storage_failure, errc::damaged or errc::no_space. With
/// commit_mode::every_change, a change may throw errc::not_synced, and has then been made.
template <detail::policy_bundle Policies = policies<>>
class basic_store {
public:
    using storage_type = typename Policies::storage;
    using serializer_type = typename Policies::serializer;
    using staging_type = typename Policies::staging;

    /// Creates or reopens the store at `path`. After an error, an existing store is as it was.
    /// Throws errc::invalid_argument for an option, and what the storage throws: see lmdb_storage.
    explicit basic_store(const std::string& path, const store_options& options = {})
        requires std::constructible_from<storage_type, const std::string&>
        : basic_store{storage_at(path, options), options} {}

    /// The same on a storage that is open already. Throws errc::not_a_store or errc::unsupported_format for what the
    /// storage holds, and errc::not_supported for a quota on a storage without reserve().
    explicit basic_store(storage_type storage, const store_options& options = {})
        : engine_{
              std::make_shared<detail::engine>(detail::openable(detail::any_storage{std::move(storage)}), options)} {}

    basic_store(basic_store&&) noexcept = default;

    /// Closes this store as the destructor does, and takes over `other`.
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

    /// Returns the data_queue<T> with this id. `options` apply only if the queue has to be created.
    /// Throws errc::in_use if the queue has a handle already, errc::type_mismatch, errc::unsupported_format after a
    /// newer revision of the serializer, errc::invalid_argument for an option, errc::too_large beyond max_queues, and
    /// errc::busy.
    template <class T, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto data_queue(std::uint32_t id, const queue_options& options = {}) {
        return detail::open_queue<queue_kind::data, T, Serializer, staging_type>(shared(), {0, id}, options,
                                                                                 detail::opening::stored_or_new);
    }

    /// As data_queue(), for an event_queue<E>. Both kinds share one range of ids.
    template <class E, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto event_queue(std::uint32_t id, const queue_options& options = {}) {
        return detail::open_queue<queue_kind::event, E, Serializer, staging_type>(shared(), {0, id}, options,
                                                                                  detail::opening::stored_or_new);
    }

    /// The same by a name of 1 to max_queue_name_bytes. A new queue gets an id from 2^31 up.
    template <class T, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto data_queue(std::string_view name, const queue_options& options = {}) {
        return open_named<queue_kind::data, T, Serializer>(name, options);
    }

    /// As data_queue(). Both kinds share one set of names.
    template <class E, serializer_policy Serializer = serializer_type>
    [[nodiscard]] auto event_queue(std::string_view name, const queue_options& options = {}) {
        return open_named<queue_kind::event, E, Serializer>(name, options);
    }

    /// Waits until an open queue has data, and returns the ids of all that have. An empty list means the timeout or the
    /// stop. A timeout of 0 does not wait. The cost does not depend on the number of empty queues.
    /// Throws errc::closed if the store closes meanwhile, and errc::invalid_state inside atomically().
    [[nodiscard]] std::vector<std::uint32_t> wait_for_data(std::chrono::duration<double> timeout,
                                                           const std::stop_token& stop = {}) {
        return shared()->wait_for_data(timeout, stop);
    }

    /// Every queue, open or not, in the order of ids. A queue in a staged restore is listed as it is stored.
    [[nodiscard]] std::vector<queue_info> queues() const {
        std::vector<queue_info> result;
        for (const detail::queue_image& queue : detail::transaction{*shared()}.queues()) result.push_back(queue.info());
        return result;
    }

    /// Erases a queue of any type, and says whether there was one. Throws errc::in_use if the queue has a handle.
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
    /// If `changes` throws, all of it is undone. Other threads wait meanwhile, so keep a group short. Groups nest.
    /// Throws what `changes` throws, errc::too_large beyond max_atomic_bytes, and errc::busy.
    template <std::invocable Changes>
    void atomically(Changes&& changes) {
        shared()->atomically([&] { std::forward<Changes>(changes)(); });
    }

    /// Returns once every change so far would survive a power cut.
    /// Throws the failure of a write, and once for background writes that failed since the last call, even if the
    /// changes are on disk now. Throws errc::invalid_state inside atomically(). With a mirror, throws errc::fenced, and
    /// errc::not_synced if sync_waits is set and the mirror does not confirm in time.
    void sync() { shared()->sync(); }

    /// Writes every change so far to the storage. sync() is as safe, and writes less. Returns false on failure, and the
    /// cause goes to the log, the statistics and the next sync(). Throws errc::invalid_state inside atomically().
    bool commit() { return shared()->commit(); }

    /// Has the background thread sync now, and does not wait for that.
    void request_commit() { shared()->request_sync(); }

    /// The newest change so far, for is_synced().
    [[nodiscard]] change_id last_change() const { return shared()->last_change(); }

    /// Whether that change, and every one before it, would survive a power cut. This never waits.
    [[nodiscard]] bool is_synced(change_id change) const { return shared()->is_synced(change); }

    /// A copy of the store's counters, with the state of its mirror.
    [[nodiscard]] store_statistics statistics() const {
        store_statistics result = shared()->statistics();
        if (const storage_confirmations* later = engine_->confirmations()) result.mirror = later->mirror();
        return result;
    }

    /// Commits, and releases the storage. From here the store and its queues throw errc::closed.
    /// Throws errc::invalid_state inside atomically(), and the failure of that commit, which closes the store too.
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
