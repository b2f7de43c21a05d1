#pragma once

#include <duraq/detail/engine.hpp>
#include <duraq/detail/engine/queue/queue_reader.hpp>

// The members of reader_handle, and those of queue_handle that concern named readers.
// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq::detail {

DURAQ_DEFINE reader_handle queue_handle::open_reader(std::string_view name, std::optional<read_position> start) const {
    if (name.empty() || name.size() > max_reader_name_bytes) {
        fail(name.empty() ? errc::invalid_argument : errc::too_large,
             "a reader's name has {} bytes, but must have 1 to {}", name.size(), max_reader_name_bytes);
    }
    transaction held{owner()};
    reader_handle opened{engine_, record_, std::string{name}};
    queue_record& queue = record_->visible();
    const queue_state& state = queue.state();
    if (state.readers.slot_of(name) != state.readers.size()) return opened;
    if (state.readers.size() >= max_readers)
        fail(errc::too_large, "{} has its limit of {} readers; erase one", to_string(queue.about), max_readers);
    queue_editor{held.core_->state(), queue}.add_reader(
        {std::string{name}, state.within(start.value_or(read_position{state.head, state.front}))});
    held.finish();
    return opened;
}

DURAQ_DEFINE bool queue_handle::erase_reader(std::string_view name) const {
    transaction held{owner()};
    queue_record& queue = record_->visible();
    const std::size_t slot = queue.state().readers.slot_of(name);
    if (slot == queue.state().readers.size()) return false;
    queue_editor{held.core_->state(), queue}.erase_reader(slot);
    held.finish();
    return true;
}

DURAQ_DEFINE void queue_handle::move_reader(std::string_view name, read_position to, std::uint64_t missed) const {
    transaction held{owner()};
    queue_record& queue = record_->visible();
    to.index = std::min(to.index, queue.state().end());
    queue_editor{held.core_->state(), queue}.move_reader(queue.slot_of(name), to, missed);
    held.finish_quietly();
}

DURAQ_DEFINE std::vector<reader_status> queue_handle::readers() const {
    const transaction held{owner()};
    return record_->visible().readers();
}

DURAQ_DEFINE engine& reader_handle::owner() const {
    if (!engine_) fail(errc::invalid_state, "this reader has been moved from");
    return *engine_;
}

DURAQ_DEFINE reader_status reader_handle::status() const {
    const transaction held{owner()};
    queue_record& queue = record_->visible();
    return queue.status_of(queue.state().readers[queue.slot_of(name_)]);
}

DURAQ_DEFINE bool reader_handle::wait_for_data(std::chrono::duration<double> timeout,
                                               const std::stop_token& stop) const {
    const transaction held{owner()};
    return wait_for_queue(*held.core_, record_, timeout, stop, [this](queue_record& queue) {
        return queue.state().has_data_from(queue.state().readers[queue.slot_of(name_)].at);
    });
}

DURAQ_DEFINE void reader_handle::read(reading what, read_limit limit, function_ref<void(queue_view&)> decode) const {
    transaction held{owner()};
    position_reader::read(*held.core_, record_, {what, limit, name_}, decode);
    if (what == reading::pop) held.finish_quietly();
}

DURAQ_DEFINE void reader_handle::consume(std::size_t count) const {
    transaction held{owner()};
    position_reader{*held.core_, record_, {.reader = name_}}.consume(count);
    if (count != 0) held.finish_quietly();
}

DURAQ_DEFINE void reader_handle::skip(std::size_t count) const {
    transaction held{owner()};
    queue_record& queue = record_->visible();
    queue_state& state = queue.state();
    const std::size_t slot = queue.slot_of(name_);
    const read_position from = state.readers[slot].at;
    const std::uint64_t first = state.within(from).index;
    const std::uint64_t end = first + std::min<std::uint64_t>(count, state.end() - first);
    if (end == first) return;
    queue_editor{held.core_->state(), queue}.move_reader(slot, {end, state.front_after_loss()}, end - from.index);
    held.finish();
}

} // namespace duraq::detail
// NOLINTEND(misc-definitions-in-headers)
