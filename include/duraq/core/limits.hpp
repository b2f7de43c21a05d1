#pragma once

#include <cstddef>
#include <cstdint>

namespace duraq {

inline constexpr std::uint32_t max_capacity = 0xFFFF'FFFF;
/// Of one value or event, once serialized.
inline constexpr std::size_t max_value_bytes = std::size_t{16} << 20U;
inline constexpr std::size_t max_diagnostics_bytes = std::size_t{64} << 10U;
inline constexpr std::size_t max_queue_name_bytes = 1024;
/// Named readers of one queue.
inline constexpr std::size_t max_readers = 255;
inline constexpr std::size_t max_reader_name_bytes = 255;
/// Of one store.
inline constexpr std::size_t max_queues = 1'000'000;
/// Of everything that one bulk push, atomic group or staged restore writes.
inline constexpr std::size_t max_atomic_bytes = std::size_t{1} << 30U;
/// Of one subscription's or item's record, or the namespace table.
inline constexpr std::size_t max_record_bytes = std::size_t{1} << 20U;
/// Of one stored message.
inline constexpr std::size_t max_message_bytes = std::size_t{256} << 20U;

} // namespace duraq
