#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/engine/engine_core.hpp>
#include <duraq/detail/engine/recovery/damaged_journal.hpp>

// The members of engine and transaction.
// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq::detail {

DURAQ_DEFINE void validate(const store_options& options) {
    if (options.commit_interval < std::chrono::milliseconds{1} || options.commit_interval > std::chrono::hours{24})
        fail(errc::invalid_argument, "commit_interval is {} ms, but must be from 1 ms to 24 hours",
             options.commit_interval.count());
    if (options.quota_bytes != 0 && options.quota_bytes < (4U << 20U))
        fail(errc::invalid_argument, "quota_bytes is {}, but must be 0 or at least 4 MiB", options.quota_bytes);
    if (const std::uint32_t mode = options.file_permissions; mode != 0 && (mode & ~0066U) != 0600U) {
        fail(errc::invalid_argument,
             "file_permissions is {:#o}, but must be 0, or 0600 with reading or writing for others, as in 0640", mode);
    }
    if (options.memory_budget_bytes < 4096)
        fail(errc::invalid_argument, "memory_budget_bytes is {}, but must be at least 4096",
             options.memory_budget_bytes);
}

inline void forbid_in_group(const engine_core& core, const char* what) {
    if (core.in_own_group()) fail(errc::invalid_state, "{} cannot happen inside atomically(); do it afterwards", what);
}

/// Throws if the caller is inside a group, or if the store is closed.
inline committer& committer_for(engine_core& core, const char* what) {
    forbid_in_group(core, what);
    const mutex_guard guard{core.lock()};
    core.require_open();
    return core.commits();
}

DURAQ_DEFINE engine::engine()
    : core_{std::make_unique<engine_core>(std::make_shared<checked_storage>(), store_options{})} {}

DURAQ_DEFINE engine::engine(std::shared_ptr<checked_storage> storage, store_options options) {
    validate(options);
    core_ = std::make_unique<engine_core>(std::move(storage), std::move(options));
    core_->open();
}

DURAQ_DEFINE engine::~engine() = default;

DURAQ_DEFINE std::vector<queue_image> engine::replay_damaged(const checked_storage& storage,
                                                             function_ref<void(std::string_view)> found) {
    return damaged_journal{storage, found}.run();
}

// clang-format off
DURAQ_DEFINE const checked_storage& engine::storage() const noexcept { return core_->storage(); }
DURAQ_DEFINE storage_confirmations* engine::confirmations() const noexcept { return storage().confirmations(); }
DURAQ_DEFINE const log_sink& engine::log() const noexcept { return core_->options().log; }
DURAQ_DEFINE void engine::sync() { committer_for(*core_, "sync()").sync(); }
DURAQ_DEFINE void engine::sync_locally() { committer_for(*core_, "sync()").make_durable(); }
DURAQ_DEFINE bool engine::commit() { return committer_for(*core_, "commit()").try_commit(commit_reason::requested); }
DURAQ_DEFINE void engine::flush() { committer_for(*core_, "reading the store").commit(commit_reason::requested); }
DURAQ_DEFINE void engine::request_sync() noexcept { core_->request_sync(); }
DURAQ_DEFINE change_id engine::last_change() { return transaction{*this}.last_change(); }
// clang-format on

DURAQ_DEFINE std::vector<record_write> engine::uncommitted_records(function_ref<bool(const record_write&)> wanted) {
    const transaction held{*this};
    return core_->commits().uncommitted_records(wanted);
}

DURAQ_DEFINE void engine::atomically(function_ref<void()> changes, bool adds_data) {
    transaction held{*this};
    if (held.in_group()) return core_->undoably(changes);
    core_->begin_use();
    core_->require_open();
    try {
        if (adds_data) core_->admit();
    } catch (const error& failure) {
        // The group still runs, so that each of its pushes is refused and leaves a gap mark.
        if (failure.code() != errc::no_space) throw;
    }
    core_->as_group([&] { core_->undoably(changes); });
    adds_data ? held.finish() : held.finish_quietly();
}

DURAQ_DEFINE void engine::atomically_without_undo(function_ref<void()> changes) {
    forbid_in_group(*core_, "a restore");
    transaction held{*this};
    core_->as_group(changes);
    core_->commit_for_restores();
    held.finish_quietly();
}

DURAQ_DEFINE void engine::close() {
    forbid_in_group(*core_, "close()");
    core_->close();
}

DURAQ_DEFINE std::vector<std::uint32_t> engine::wait_for_data(std::chrono::duration<double> timeout,
                                                              const std::stop_token& stop) {
    forbid_in_group(*core_, "waiting");
    const transaction held{*this};
    data_watch& watch = core_->state().watch();
    std::vector<std::uint32_t> ids;
    watch.wait(core_->lock(), nullptr, timeout, stop, [&] {
        core_->require_open();
        ids = watch.ids_with_data();
        return !ids.empty();
    });
    return ids;
}

DURAQ_DEFINE bool engine::is_synced(change_id change) const noexcept {
    return core_->commits().versions().is_synced(static_cast<std::uint64_t>(change));
}

DURAQ_DEFINE bool engine::is_synced_locally(change_id change) const noexcept {
    return core_->commits().versions().is_synced_locally(static_cast<std::uint64_t>(change));
}

DURAQ_DEFINE store_statistics engine::statistics() {
    const transaction held{*this};
    store_state& state = core_->state();
    store_statistics result = core_->commits().statistics();
    result.queues = state.queues().live_count();
    result.values_pushed = state.totals().pushed;
    result.values_consumed = state.totals().consumed;
    result.values_dropped = state.totals().dropped;
    result.values_refused = core_->refused().total();
    result.stored_bytes = core_->space().gauge().used();
    result.opened_after_possible_loss = core_->opened_after_possible_loss();
    return result;
}

// Whether a transaction locks is known only at run time, so here assertions take the place of Clang's analysis.
DURAQ_DEFINE_HOT transaction::transaction(engine& owner, std::nothrow_t /*tag*/) noexcept DURAQ_UNCHECKED_LOCKING
    : core_{owner.core_.get()},
      holds_lock_{!core_ -> in_own_group()} {
    if (holds_lock_) core_->lock().lock();
}

DURAQ_DEFINE_HOT transaction::transaction(engine& owner) : transaction{owner, std::nothrow} {
    core_->require_open();
}

DURAQ_DEFINE_HOT transaction::~transaction() DURAQ_UNCHECKED_LOCKING {
    if (holds_lock_) [[likely]] {
        core_->lock().unlock();
    } else if (core_->in_own_group()) {
        core_->state().log().add_to_checksum();
    }
}

DURAQ_DEFINE_HOT bool transaction::unlock_if_write_is_due() noexcept DURAQ_UNCHECKED_LOCKING {
    if (in_group()) return false;
    if (core_->state().log().is_filling()) [[unlikely]]
        core_->grow_side_file(0);
    if (core_->options().commits != commit_mode::every_change &&
        core_->state().log().size() < core_->space().commit_from()) [[likely]]
        return false;
    holds_lock_ = false;
    core_->lock().unlock();
    return true;
}

/// Outside commit_mode::every_change, a change gets here only when the log cannot grow, and so it commits.
DURAQ_NOINLINE inline void write_change_quietly(engine_core& core) noexcept {
    if (core.options().commits == commit_mode::every_change) return core.commits().try_make_durable();
    core.commits().try_commit(commit_reason::low_disk);
}

DURAQ_NOINLINE inline void write_change(engine_core& core) {
    if (core.options().commits != commit_mode::every_change) return write_change_quietly(core);
    try {
        core.commits().make_durable();
    } catch (...) {
        fail(errc::not_synced, "the change was made, so do not repeat it, but it is not on disk yet: {}",
             current_failure());
    }
}

DURAQ_DEFINE_HOT void transaction::finish() {
    if (unlock_if_write_is_due()) write_change(*core_);
}

DURAQ_DEFINE_HOT void transaction::finish_quietly() noexcept {
    if (unlock_if_write_is_due()) write_change_quietly(*core_);
}

DURAQ_DEFINE change_id transaction::last_change() const noexcept {
    return change_id{core_->state().version() + (in_group() ? 1 : 0)};
}

DURAQ_DEFINE void transaction::unlocked(function_ref<void()> action) const {
    core_->state().unlocked(action);
    core_->require_open();
}

DURAQ_DEFINE void transaction::write(record_write record) const {
    DURAQ_ASSERT(record.key >= std::string{keys::records});
    core_->state().write(std::move(record));
}

DURAQ_DEFINE void transaction::on_rollback(std::function<void()> revert) const {
    core_->state().on_rollback(std::move(revert));
}

DURAQ_DEFINE std::vector<queue_image> transaction::queues(queue_key first, queue_key last, bool with_tails) const {
    std::vector<queue_image> images;
    core_->state().queues().for_each(first, last,
                                     [&](queue_record& queue) { images.push_back(queue.image(with_tails)); });
    return images;
}

DURAQ_DEFINE queue_key transaction::key_for(std::string_view name) const {
    if (name.empty() || name.size() > max_queue_name_bytes) {
        fail(name.empty() ? errc::invalid_argument : errc::too_large,
             "a queue's name has {} bytes, but must have 1 to {}", name.size(), max_queue_name_bytes);
    }
    return core_->state().queues().key_for(name);
}

DURAQ_DEFINE bool transaction::erase_queue(queue_key key) const {
    queue_record* queue = core_->find(key);
    if (queue == nullptr) return false;
    if (queue->open) fail(errc::in_use, "{} is open; erase it through its handle", to_string(queue->about));
    queue_editor{core_->state(), *queue}.erase();
    return true;
}

DURAQ_DEFINE void transaction::erase_queues(queue_key first, queue_key last) const {
    core_->state().queues().for_each(first, last, [this](queue_record& queue) {
        core_->state().as_one_change([&] {
            if (queue.restore.copy) queue_editor{core_->state(), *queue.restore.copy}.erase();
            queue_editor{core_->state(), queue}.erase();
        });
    });
}

DURAQ_DEFINE room_report transaction::room() const noexcept {
    return core_->space().report();
}

} // namespace duraq::detail
// NOLINTEND(misc-definitions-in-headers)
