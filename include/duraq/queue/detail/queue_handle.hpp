#pragma once

#include <duraq/engine/engine.hpp>
#include <duraq/staging/concept.hpp>

#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <utility>

namespace duraq::detail {

/// The exclusive claim on one queue of an engine: opening, staging and letting go.
class queue_handle final : public staging_control {
public:
    /// Opens a stored queue. If there is none it creates one with `options`, or without them throws.
    queue_handle(std::shared_ptr<engine> owner, descriptor wanted, const queue_options* options)
        : engine_{std::move(owner)} {
        engine::access held{*engine_};
        if (held.find(wanted.key) == nullptr) held.admit();
        slot* queue = held.find(wanted.key);
        if (queue != nullptr) {
            reopen(held.state(), *queue, wanted);
        } else {
            queue = &create(held.state(), std::move(wanted), options);
        }
        queue->open = true;
        queue->contents.receipt = {};
        queue->contents.keys_seen = 0;
        slot_ = queue->shared_from_this();
        held.finish_quietly();
    }

    /// Makes an ordinary queue.
    queue_handle(std::shared_ptr<engine> owner, queue_key key, queue_kind kind, const queue_options& options)
        : engine_{std::move(owner)}, slot_{std::make_shared<slot>()} {
        make_ordinary(*slot_, key, kind, options);
    }

    queue_handle(queue_handle&& other) noexcept = default;
    queue_handle& operator=(queue_handle&& other) noexcept {
        queue_handle previous{std::move(other)};
        std::swap(engine_, previous.engine_);
        std::swap(slot_, previous.slot_);
        return *this;
    }

    ~queue_handle() {
        if (!engine_) return;
        const engine::access held{*engine_, std::nothrow};
        let_go();
    }

    /// False once moved from.
    explicit operator bool() const noexcept { return engine_ != nullptr; }

    [[nodiscard]] engine& owner() const {
        if (!engine_) fail(errc::invalid_state, "this queue handle has been moved from");
        return *engine_;
    }

    /// What this handle sees. Needs the lock.
    [[nodiscard]] slot& queue() const {
        slot& seen = slot_->current();
        if (seen.state().erased) fail_erased(seen);
        return seen;
    }

    [[nodiscard]] bool durable() const {
        const engine::access held{owner()};
        return slot_->journalled;
    }

    template <class... Values>
    void log_error(fmt::format_string<const Values&...> format, const Values&... values) const noexcept {
        write_log(engine_->log(), log_level::error, format, values...);
    }

    void hold_writes() override {
        const engine::access held{owner()};
        if (held.in_group()) fail(errc::invalid_state, "a restore cannot begin inside atomically(); begin it before");
        if (slot_->adoption_due) held.state().adopt_shadow(*slot_);
        if (!queue().journalled) return;
        engine_->hold_place_for_adoption();
        auto shadow = std::make_shared<slot>();
        shadow->number = slot_->number;
        shadow->about = slot_->about;
        shadow->contents = slot_->contents;
        shadow->state().cut_at = no_index;
        slot_->shadow = std::move(shadow);
    }

    void release_writes() noexcept override {
        std::exception_ptr failure;
        {
            engine::access held{*engine_, std::nothrow};
            if (!slot_->shadow || held.closed()) return;
            // A group may yet be undone, and a committed restore may not.
            if (held.state().in_transaction()) return engine_->adopt_later(*slot_);
            try {
                held.state().adopt_shadow(*slot_);
                return held.finish_quietly();
            } catch (...) {
                failure = std::current_exception();
                engine_->adopt_later(*slot_);
            }
        }
        try {
            std::rethrow_exception(failure);
        } catch (...) {
            log_error("a restored queue will be written by the next commit: {}", current_failure());
        }
    }

    /// Leaves the stored queue, and becomes an empty ordinary one; or an erased one, if there is no memory for that.
    void detach() noexcept {
        std::shared_ptr<slot> blank;
        attempt([&] { blank = std::make_shared<slot>(); });
        const engine::access held{*engine_, std::nothrow};
        if (!slot_->journalled) return;
        const slot& seen = slot_->current();
        if (blank) make_ordinary(*blank, seen.about.key, seen.about.kind, seen.state().options);
        let_go();
        slot_ = blank ? std::move(blank) : std::shared_ptr<slot>{engine_, &engine_->erased_queue()};
    }

private:
    [[noreturn]] DURAQ_COLD static void fail_erased(const slot& queue) {
        fail(errc::invalid_state, "{} has been erased; open it again to make a new one", to_string(queue.about.key));
    }

    static void make_ordinary(slot& queue, queue_key key, queue_kind kind, const queue_options& options) noexcept {
        queue.about.key = key;
        queue.about.kind = queue.state().kind = kind;
        queue.state().options = options;
    }

    void let_go() const noexcept {
        slot_->open = false;
        if (!slot_->adoption_due) slot_->shadow.reset();
    }

    slot& create(ledger& state, descriptor wanted, const queue_options* options) const {
        if (options == nullptr) engine_->storage().fail_damaged(to_string(wanted.key) + " is missing");
        if (state.queues.size() >= max_queues && state.queues.live_count() >= max_queues) {
            fail(errc::too_large, "store '{}' has its limit of {} queues; erase some", engine_->storage().name(),
                 max_queues);
        }
        engine_->space().require_room(0);
        return state.create(std::move(wanted), *options);
    }

    void reopen(ledger& state, slot& queue, const descriptor& wanted) const {
        const descriptor& stored = queue.about;
        const auto name = [&] {
            return fmt::format("{} of store '{}'", to_string(stored.key), engine_->storage().name());
        };
        if (stored.kind != wanted.kind || stored.value_type != wanted.value_type ||
            stored.serializer != wanted.serializer) {
            fail(errc::type_mismatch,
                 "{} has kind {}, type {} and serializer {}, but was opened with kind {}, type {} and serializer {}; "
                 "open it as stored, or erase it",
                 name(), to_string(stored.kind), stored.value_type, stored.serializer, to_string(wanted.kind),
                 wanted.value_type, wanted.serializer);
        }
        if (stored.revision > wanted.revision) {
            fail(errc::unsupported_format,
                 "{} was written with revision {:#x} of serializer {} for {}, and this program has {:#x}; use a newer "
                 "build",
                 name(), stored.revision, stored.serializer, stored.value_type, wanted.revision);
        }
        if (queue.open) fail(errc::in_use, "{} is already open; share that handle, or destroy it first", name());
        if (stored.revision == wanted.revision) return;
        state.put_record(keys::numbered(keys::queues, queue.number), wanted.save());
        queue.about.revision = wanted.revision;
    }

    std::shared_ptr<engine> engine_;
    std::shared_ptr<slot> slot_;
};

} // namespace duraq::detail
