#pragma once

#include <duraq/core/detail/function_ref.hpp>
#include <duraq/core/statistics.hpp>
#include <duraq/core/store_options.hpp>
#include <duraq/detail/queue_view.hpp>
#include <duraq/staging/concept.hpp>
#include <duraq/storage/confirmations.hpp>

#include <chrono>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>

// The only way into the engine. Nothing outside detail/engine/ includes the headers there.
namespace duraq::detail {

class checked_storage;
class engine_core;
struct queue_record;

void validate(const store_options& options);

/// One open store, which basic_store and its queue handles share. Any thread may call it.
class engine {
public:
    /// An engine without a storage, for ordinary queues only.
    engine();
    engine(std::shared_ptr<checked_storage> storage, store_options options);
    engine(const engine&) = delete;
    ~engine();

    /// The queues of a store that does not open, as far as its journal is intact. `found` gets each fault.
    [[nodiscard]] static std::vector<queue_image> replay_damaged(const checked_storage& storage,
                                                                 function_ref<void(std::string_view)> found);

    /// For reading. The storage has the changes up to the last commit.
    [[nodiscard]] const checked_storage& storage() const noexcept;
    [[nodiscard]] storage_confirmations* confirmations() const noexcept;
    [[nodiscard]] const log_sink& log() const noexcept;

    /// Runs `changes` as a group: one change under one hold of the lock, which is undone if it throws. With `adds_data`
    /// false, a slow disk does not hold up the group, and a failed sync or commit does not throw.
    void atomically(function_ref<void()> changes, bool adds_data = true);
    /// As atomically(), but nothing is undone if `changes` throws. So `changes` may call commit_restore().
    void atomically_without_undo(function_ref<void()> changes);

    void sync();
    /// As sync(), but it waits for no later confirmation, and throws only if changes are not on disk.
    void sync_locally();
    bool commit();
    /// Commits, so that storage() has every change so far.
    void flush();
    /// The `wanted` writes of records that storage() lacks, oldest first. It never waits for the disk.
    /// `wanted` runs under the store's lock.
    [[nodiscard]] std::vector<record_write> uncommitted_records(function_ref<bool(const record_write&)> wanted);
    /// Asks the background thread to put the changes so far on disk.
    void request_sync() noexcept;
    /// The storage is released even if the last commit throws.
    void close();

    /// The ids of the directly opened queues that have data. Empty after the timeout or a stop request.
    [[nodiscard]] std::vector<std::uint32_t> wait_for_data(std::chrono::duration<double> timeout,
                                                           const std::stop_token& stop);

    [[nodiscard]] change_id last_change();
    [[nodiscard]] bool is_synced(change_id change) const noexcept;
    [[nodiscard]] bool is_synced_locally(change_id change) const noexcept;
    [[nodiscard]] store_statistics statistics();

private:
    friend class transaction;
    friend class queue_handle;

    std::unique_ptr<engine_core> core_;
};

/// Holds the store's lock, or joins this thread's group, which holds it. Throws if the store is closed. Outside a
/// group, a thread with a transaction must not call the engine or a queue handle. All results are copies.
class transaction {
public:
    explicit transaction(engine& owner);
    /// Does not throw if the store is closed.
    transaction(engine& owner, std::nothrow_t /*tag*/) noexcept;
    transaction(const transaction&) = delete;
    ~transaction();

    [[nodiscard]] bool in_group() const noexcept { return !holds_lock_; }
    [[nodiscard]] change_id last_change() const noexcept;
    /// Lets other threads work during `action`, except inside a group.
    void unlocked(function_ref<void()> action) const;

    /// Stores or erases records of the layers above.
    void write(record_write record) const;
    /// For state outside the engine: `revert` runs if the present group is undone. It must not throw.
    void on_rollback(std::function<void()> revert) const;

    /// The queues from `first` through `last`, as they are stored.
    [[nodiscard]] std::vector<queue_image> queues(queue_key first = {}, queue_key last = {~0U, ~0U},
                                                  bool with_tails = false) const;
    /// The key of the queue with this name, or else an unused key.
    [[nodiscard]] queue_key key_for(std::string_view name) const;
    /// Erases a queue that is not open. Says whether there was one.
    [[nodiscard]] bool erase_queue(queue_key key) const;
    /// Erases the queues from `first` through `last`, open or not, and drops their staged restores.
    void erase_queues(queue_key first, queue_key last) const;
    [[nodiscard]] room_report room() const noexcept;

    /// Ends a change. This may unlock, and then sync or commit, so the transaction must not be used afterwards.
    void finish();
    /// As finish(), but it never throws. A pop needs that, since the caller must get the values that were removed.
    void finish_quietly() noexcept;

private:
    friend class engine;
    friend class queue_handle;
    friend class reader_handle;

    transaction(engine& owner, std::adopt_lock_t /*tag*/) noexcept : core_{owner.core_.get()}, holds_lock_{true} {}

    [[nodiscard]] bool unlock_if_write_is_due() noexcept;

    engine_core* core_;
    bool holds_lock_;
};

/// One named reader, over bytes. Each call is one transaction. named_reader says what the calls mean.
class reader_handle {
public:
    reader_handle(std::shared_ptr<engine> owner, std::shared_ptr<queue_record> queue, std::string name) noexcept
        : engine_{std::move(owner)}, record_{std::move(queue)}, name_{std::move(name)} {}

    [[nodiscard]] const std::string& name() const noexcept { return name_; }
    [[nodiscard]] reader_status status() const;
    [[nodiscard]] bool wait_for_data(std::chrono::duration<double> timeout, const std::stop_token& stop) const;
    /// As queue_handle::read().
    void read(reading what, read_limit limit, function_ref<void(queue_view&)> decode) const;
    void consume(std::size_t count) const;
    void skip(std::size_t count) const;

private:
    [[nodiscard]] engine& owner() const;

    std::shared_ptr<engine> engine_;
    std::shared_ptr<queue_record> record_;
    std::string name_;
};

/// The exclusive claim on one queue, over bytes. Each call is one transaction. basic_queue says what the calls mean.
class queue_handle final : public staging_control {
public:
    /// Opens a stored queue. A missing queue is created with `options`; if `options` is null, this throws. With a name
    /// and the key 0, the queue is found by its name, and a new queue gets an unused key.
    queue_handle(std::shared_ptr<engine> owner, descriptor wanted, const queue_options* options);
    /// Makes an ordinary queue.
    queue_handle(std::shared_ptr<engine> owner, queue_key key, queue_kind kind, const queue_options& options);
    queue_handle(queue_handle&& other) noexcept = default;
    queue_handle& operator=(queue_handle&& other) noexcept;
    ~queue_handle();

    /// False once moved from.
    explicit operator bool() const noexcept { return engine_ != nullptr; }

    [[nodiscard]] engine& owner() const {
        if (!engine_) fail(errc::invalid_state, "this queue handle has been moved from");
        return *engine_;
    }

    [[nodiscard]] queue_status status() const;
    [[nodiscard]] bool durable() const;
    [[nodiscard]] std::string name() const;
    [[nodiscard]] bool wait_for_data(std::chrono::duration<double> timeout, const std::stop_token& stop) const;

    void append(const entry& value) const;
    /// A quicker append() of a value that is only a word.
    void append_word(std::uint64_t word, ticks source_time, ticks server_time, status_code status) const;
    void append_all(std::span<const entry> values) const;
    /// Appends if `is_new` says so, and returns its answer. `is_new` gets this handle's count of such appends.
    [[nodiscard]] bool append_if(const entry& value, function_ref<bool(std::uint64_t)> is_new) const;
    void overwrite_newest(const entry& value) const;

    /// Calls `decode` without the store's lock, unless there is nothing to read. A pop calls `decode` again if the
    /// values have changed meanwhile. If `decode` throws after accepting an element, the read ends there and does not
    /// throw.
    void read(reading what, read_limit limit, function_ref<void(queue_view&)> decode) const;
    /// As read(), for the values from `from` up to the index `until`. It moves no reader.
    void read_from(read_position from, std::uint64_t until, read_limit limit,
                   function_ref<void(queue_view&)> decode) const;
    /// A quicker pop of one value that is only a word, for a decoder that cannot fail. False means: use read().
    [[nodiscard]] bool pop_word(entry& value) const;
    void consume(std::size_t count) const;

    /// Creates the reader if there is none: at `start`, or else before the oldest value.
    reader_handle open_reader(std::string_view name, std::optional<read_position> start = {}) const;
    /// Says whether the reader existed.
    bool erase_reader(std::string_view name) const;
    /// Moves a reader forwards or backwards, at most to the end. Its count of missed values rises by `missed`. While
    /// the reader stays before the head, the values from `to` up to the head count as missed too.
    void move_reader(std::string_view name, read_position to, std::uint64_t missed = 0) const;
    [[nodiscard]] std::vector<reader_status> readers() const;

    void mark_gap() const;
    void skip(std::size_t count) const;
    /// `revise` gets the present options, and returns the new ones.
    void resize(function_ref<queue_options(queue_options)> revise) const;
    void clear() const;
    void erase() const;
    /// Gives a stored queue a key that no other has.
    void rename(queue_key key) const;

    /// For copying a queue: appends with no regard to the rules, and leaves a gap after the value.
    void append_copy(const entry& value) const;
    /// For copying a queue: takes over the options, the counters and the gap at the end.
    void copy_status(const queue_status& source) const;

    void hold_writes() override;
    void release_writes() noexcept override;
    /// The handle gives up the stored queue for an empty ordinary queue. Without memory for that, it acts as erased.
    void detach() noexcept;

private:
    template <class Change>
    void change(const Change& action) const;
    template <class Add>
    void add(transaction& held, std::size_t count, const Add& action) const;
    void append(transaction& held, const entry& value) const;
    /// Takes over the store's lock from the caller.
    void append_locked(const entry& value) const;
    /// Called while `failure` is being handled.
    void note_failure_to_add(transaction& held, const error& failure, std::size_t count) const noexcept;

    std::shared_ptr<engine> engine_;
    std::shared_ptr<queue_record> record_;
};

} // namespace duraq::detail

#ifdef DURAQ_WITH_DEFINITIONS
#include <duraq/detail/engine/engine_definitions.hpp>
#include <duraq/detail/engine/handle_definitions.hpp>
#include <duraq/detail/engine/reader_definitions.hpp>
#endif
