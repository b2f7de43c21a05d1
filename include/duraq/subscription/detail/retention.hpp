#pragma once

#include <duraq/subscription/records.hpp>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

// Keeps a record's list of unacknowledged messages in step with the messages' bytes, wherever those are.
namespace duraq::detail {

template <class Bodies>
concept message_bodies = requires(Bodies& bodies, std::uint32_t sequence_number) {
    bodies.put_message(sequence_number, std::string{});
    bodies.erase_message(sequence_number);
};

/// Uses up the record's next sequence number. If it throws, `bodies` is as it was.
void retain_message(subscription_record& record, message_bodies auto& bodies, std::string bytes) {
    const std::uint32_t number = record.next_sequence_number;
    record.unacknowledged.push_back({number, static_cast<std::uint32_t>(bytes.size())});
    record.next_sequence_number = sequence_number_after(number);
    bodies.put_message(number, std::move(bytes));
}

/// Returns false if no such message was retained.
bool release_message(subscription_record& record, message_bodies auto& bodies, std::uint32_t sequence_number) {
    const auto found = std::ranges::find(record.unacknowledged, sequence_number, &retained_message::sequence_number);
    if (found == record.unacknowledged.end()) return false;
    record.unacknowledged.erase(found);
    bodies.erase_message(sequence_number);
    return true;
}

} // namespace duraq::detail
