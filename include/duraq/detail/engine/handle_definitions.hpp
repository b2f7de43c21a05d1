#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/engine/queue/queue_reader.hpp>
#include <duraq/serializer/detail/portable_name.hpp>

// The members of queue_handle.
// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq::detail {

inline void make_ordinary(queue_record& queue, queue_key key, queue_kind kind, const queue_options& options) noexcept {
    queue.about.key = key;
    queue.about.kind = queue.state().kind = kind;
    queue.state().options = options;
}

inline void end_claim(engine_core& core, queue_record& queue) noexcept {
    queue.open = false;
    core.state().watch().remove(queue);
    core.restores().abandon(queue);
}

/// A new handle has read nothing and has seen no key, even if a rollback restores an earlier handle's state.
inline void begin_claim(store_state& state, queue_record& queue) {
    const auto forget = [&queue] {
        queue.contents.receipt = {};
        queue.contents.keys_seen = 0;
    };
    if (state.can_roll_back()) state.on_rollback(forget);
    if (queue.about.key.stands_alone()) state.watch().add(queue);
    queue.open = true;
    forget();
}

inline queue_record& create_queue(engine_core& core, descriptor wanted, const queue_options* options) {
    if (options == nullptr) core.storage().fail_damaged(to_string(wanted.key) + " is missing");
    if (core.state().queues().live_count() >= max_queues)
        fail(errc::too_large, "store '{}' has its limit of {} queues; erase some", core.storage().name(), max_queues);
    queue_record& queue = queue_editor::create(core.state(), std::move(wanted), *options);
    // The missing side file may have held this queue. A queue that a record owns needs no mark: that record was lost
    // too.
    if (core.lost_side_file() && queue.about.key.stands_alone()) queue_editor{core.state(), queue}.mark_loss();
    return queue;
}

inline void reopen_queue(engine_core& core, queue_record& queue, const descriptor& wanted) {
    const descriptor& stored = queue.about;
    const auto name = [&] { return fmt::format("{} of store '{}'", to_string(stored), core.storage().name()); };
    if (stored.name != wanted.name)
        fail(errc::invalid_argument, "id {} belongs to {}; open that by its name, or choose another id", stored.key.id,
             name());
    if (stored.kind != wanted.kind || !spelling::names_same_type(stored.value_type, wanted.value_type) ||
        stored.serializer != wanted.serializer) {
        fail(errc::type_mismatch,
             "{} has kind {}, type {} and serializer {}, but was opened with kind {}, type {} and serializer {}; "
             "open it as stored, or erase it",
             name(), to_string(stored.kind), stored.value_type, stored.serializer, to_string(wanted.kind),
             wanted.value_type, wanted.serializer);
    }
    if (stored.revision > wanted.revision) {
        fail(
            errc::unsupported_format,
            "{} was written with revision {:#x} of serializer {} for {}, and this program has {:#x}; use a newer build",
            name(), stored.revision, stored.serializer, stored.value_type, wanted.revision);
    }
    if (queue.open) fail(errc::in_use, "{} is already open; share that handle, or destroy it first", name());
    if (stored.revision != wanted.revision) queue_editor{core.state(), queue}.describe(wanted);
}

DURAQ_DEFINE queue_handle::queue_handle(std::shared_ptr<engine> owner, descriptor wanted, const queue_options* options)
    : engine_{std::move(owner)} {
    transaction held{*engine_};
    engine_core& core = *held.core_;
    const auto find = [&, by_name = !wanted.name.empty() && wanted.key == queue_key{}] {
        if (by_name) wanted.key = held.key_for(wanted.name);
        return core.find(wanted.key);
    };
    if (options != nullptr && find() == nullptr) {
        core.admit();
        core.space().require_fit(0);
    }
    queue_record* queue = find();
    if (queue != nullptr) {
        reopen_queue(core, *queue, wanted);
    } else {
        queue = &create_queue(core, std::move(wanted), options);
    }
    begin_claim(core.state(), *queue);
    record_ = queue->shared_from_this();
    core.begin_use();
    held.finish_quietly();
}

DURAQ_DEFINE queue_handle::queue_handle(std::shared_ptr<engine> owner, queue_key key, queue_kind kind,
                                        const queue_options& options)
    : engine_{std::move(owner)}, record_{std::make_shared<queue_record>()} {
    make_ordinary(*record_, key, kind, options);
}

DURAQ_DEFINE queue_handle& queue_handle::operator=(queue_handle&& other) noexcept {
    queue_handle previous{std::move(other)};
    std::swap(engine_, previous.engine_);
    std::swap(record_, previous.record_);
    return *this;
}

DURAQ_DEFINE queue_handle::~queue_handle() {
    if (!engine_) return;
    const transaction held{*engine_, std::nothrow};
    end_claim(*held.core_, *record_);
}

DURAQ_DEFINE_HOT queue_status queue_handle::status() const {
    const transaction held{owner()};
    return record_->visible().status();
}

DURAQ_DEFINE bool queue_handle::durable() const {
    const transaction held{owner()};
    return record_->journalled;
}

DURAQ_DEFINE std::string queue_handle::name() const {
    const transaction held{owner()};
    return record_->about.name;
}

DURAQ_DEFINE bool queue_handle::wait_for_data(std::chrono::duration<double> timeout,
                                              const std::stop_token& stop) const {
    const transaction held{owner()};
    return wait_for_queue(*held.core_, record_, timeout, stop,
                          [](queue_record& queue) { return queue.state().has_data(); });
}

/// Does not call admit(), so a slow disk never holds up the changes by which a host makes room.
template <class Change>
void queue_handle::change(const Change& action) const {
    transaction held{owner()};
    action(queue_writer{*held.core_, record_});
    held.finish();
}

/// As change(), for an action that adds `count` values.
template <class Add>
void queue_handle::add(transaction& held, std::size_t count, const Add& action) const {
    try {
        if (held.core_->may_hold_up_producers()) [[unlikely]]
            held.core_->admit(&record_);
        action(queue_writer{*held.core_, record_});
    } catch (const error& failure) {
        note_failure_to_add(held, failure, count);
        throw;
    }
    held.finish();
}

DURAQ_DEFINE void queue_handle::note_failure_to_add(transaction& held, const error& failure,
                                                    std::size_t count) const noexcept {
    if (failure.code() != errc::no_space) return;
    held.core_->refused().note(record_, count);
    held.finish_quietly();
}

DURAQ_NOINLINE DURAQ_DEFINE void queue_handle::append(const entry& value) const {
    transaction held{owner()};
    append(held, value);
}

DURAQ_NOINLINE DURAQ_DEFINE void queue_handle::append_locked(const entry& value) const {
    transaction held{owner(), std::adopt_lock};
    held.core_->require_open();
    held.core_->renew_calm();
    append(held, value);
}

DURAQ_DEFINE void queue_handle::append(transaction& held, const entry& value) const {
    add(held, 1, [&](const queue_writer& writer) { writer.push(value); });
}

DURAQ_NOINLINE DURAQ_DEFINE void queue_handle::append_word(std::uint64_t word, ticks source_time, ticks server_time,
                                                           status_code status) const DURAQ_UNCHECKED_LOCKING {
    engine_core& core = *owner().core_;
    // try_lock() also fails inside a group, where this thread already holds the lock.
    if (!core.lock().try_lock()) [[unlikely]]
        return append({word, source_time, server_time, status});
    if (!core.is_calm() || !queue_writer{core, record_}.try_push_word({word, source_time, server_time, status}))
        [[unlikely]]
        return append_locked({word, source_time, server_time, status});
    core.lock().unlock();
}

DURAQ_DEFINE void queue_handle::append_all(std::span<const entry> values) const {
    transaction held{owner()};
    add(held, values.size(), [&](const queue_writer& writer) { writer.push_all(values); });
}

DURAQ_DEFINE bool queue_handle::append_if(const entry& value, function_ref<bool(std::uint64_t)> is_new) const {
    bool appends = false;
    transaction held{owner()};
    add(held, 1, [&](const queue_writer& writer) {
        appends = is_new(writer.queue().contents.keys_seen);
        if (!appends) return writer.edit().count_duplicate();
        // A rollback must bring back the count of keys too.
        held.core_->state().touch(writer.queue());
        writer.push(value);
        ++writer.queue().contents.keys_seen;
    });
    return appends;
}

DURAQ_DEFINE void queue_handle::overwrite_newest(const entry& value) const {
    transaction held{owner()};
    add(held, 1, [&](const queue_writer& writer) { writer.put(value, true); });
}

DURAQ_DEFINE void queue_handle::read(reading what, read_limit limit, function_ref<void(queue_view&)> decode) const {
    transaction held{owner()};
    head_reader::read(*held.core_, record_, {what, limit}, decode);
    if (what == reading::pop) held.finish_quietly();
}

DURAQ_DEFINE void queue_handle::read_from(read_position from, std::uint64_t until, read_limit limit,
                                          function_ref<void(queue_view&)> decode) const {
    const transaction held{owner()};
    position_reader::read(*held.core_, record_, {reading::from_position, limit, {}, from, until}, decode);
}

DURAQ_DEFINE_HOT bool queue_handle::pop_word(entry& value) const {
    transaction held{owner()};
    if (!head_reader::pop_word(held.core_->state(), record_->visible(), value)) return false;
    held.finish_quietly();
    return true;
}

DURAQ_DEFINE void queue_handle::consume(std::size_t count) const {
    transaction held{owner()};
    head_reader{*held.core_, record_, {}}.consume(count);
    if (count != 0) held.finish_quietly();
}

DURAQ_DEFINE void queue_handle::mark_gap() const {
    change([](const queue_writer& writer) { writer.edit().mark_gap(); });
}

DURAQ_DEFINE void queue_handle::rename(queue_key key) const {
    change([&](const queue_writer& writer) {
        descriptor renamed = writer.queue().about;
        renamed.key = key;
        writer.edit().describe(renamed);
    });
}

DURAQ_DEFINE void queue_handle::skip(std::size_t count) const {
    change([&](const queue_writer& writer) { writer.skip(count); });
}

DURAQ_DEFINE void queue_handle::resize(function_ref<queue_options(queue_options)> revise) const {
    change([&](const queue_writer& writer) { writer.resize(revise(writer.state().options)); });
}

DURAQ_DEFINE void queue_handle::clear() const {
    change([](const queue_writer& writer) {
        const queue_state& state = writer.state();
        if (state.needed_from() != state.end() || state.gap_at_end || !state.readers.empty()) writer.edit().clear();
    });
}

DURAQ_DEFINE void queue_handle::erase() const {
    change([](const queue_writer& writer) { writer.edit().erase(); });
}

DURAQ_DEFINE void queue_handle::append_copy(const entry& value) const {
    transaction held{owner()};
    add(held, 1, [&](const queue_writer& writer) { writer.edit().append(value, append_mode::add, true); });
}

DURAQ_DEFINE void queue_handle::copy_status(const queue_status& source) const {
    change([&](const queue_writer& writer) {
        writer.edit().rewrite([&](queue_state& copy) {
            DURAQ_ASSERT(copy.size() <= source.options.capacity);
            writer.edit().set_options(source.options);
            copy.counters = source.counters;
            copy.gap_at_end = source.gap_at_end;
        });
    });
}

DURAQ_DEFINE void queue_handle::hold_writes() {
    const transaction held{owner()};
    if (held.in_group()) fail(errc::invalid_state, "a restore cannot begin inside atomically(); begin it before");
    held.core_->restores().begin(*record_);
}

DURAQ_DEFINE void queue_handle::release_writes() noexcept {
    transaction held{*engine_, std::nothrow};
    if (!record_->restore.copy || held.core_->state().is_closed()) return;
    if (!held.core_->restores().release(*record_)) held.core_->commit_for_restores();
    held.finish_quietly();
}

DURAQ_DEFINE void queue_handle::detach() noexcept {
    std::shared_ptr<queue_record> blank;
    attempt([&] { blank = std::make_shared<queue_record>(); });
    const transaction held{*engine_, std::nothrow};
    if (!record_->journalled) return;
    const queue_record& seen = record_->seen();
    if (blank) make_ordinary(*blank, seen.about.key, seen.about.kind, seen.state().options);
    end_claim(*held.core_, *record_);
    record_ = blank ? std::move(blank) : std::shared_ptr<queue_record>{engine_, &held.core_->erased_queue()};
}

} // namespace duraq::detail
// NOLINTEND(misc-definitions-in-headers)
