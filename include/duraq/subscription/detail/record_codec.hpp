#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/detail/format/keys.hpp>
#include <duraq/subscription/records.hpp>

#include <bit>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// The keys and bytes of the subscription layer's records. docs/format.md describes them.
namespace duraq::detail {

inline constexpr std::uint32_t record_version = 1;
/// Only for the record of a kept subscription, in formats 2 and 3.
inline constexpr std::uint32_t old_kept_record_version = 2;
inline constexpr std::uint32_t kept_record_version = 3;

namespace keys {

inline constexpr std::string_view last_running = "ra";
inline constexpr std::string_view running_note = "ru";
inline constexpr std::string_view used_ids = "ri";
inline constexpr std::string_view namespace_table = "rn";
inline constexpr std::string_view presences = "rp";
inline constexpr std::string_view subscriptions = "rs";
inline constexpr std::string_view items = "rt";
inline constexpr std::string_view messages = "rm";

/// Takes 64 bits, so that the largest id has a successor.
[[nodiscard]] inline std::string of(std::string_view family, std::uint64_t subscription, std::uint32_t member = 0) {
    std::string key{family};
    if (subscription > 0xFFFF'FFFF) return key.append(9, '\xff');
    put_big(key, (subscription << 32U) | member);
    return key;
}

/// Shorter than the keys from of(), so that no damaged key of that kind looks like a presence key.
[[nodiscard]] inline std::string presence_of(std::uint32_t subscription) {
    std::string key{presences};
    put_big(key, subscription);
    return key;
}

/// Whether the record only informs, so that a restore can do without it.
[[nodiscard]] inline bool is_note(std::string_view key) noexcept {
    return key == last_running || key == running_note ||
           (key.starts_with(presences) && key.size() == presences.size() + 4);
}

/// A recording's bookmarks, or the receipts of a message. These lie under the message number 0, which no message has.
[[nodiscard]] inline std::string attachment(std::uint32_t subscription, std::uint32_t number) {
    std::string key = of(messages, subscription);
    put_big(key, number);
    return key;
}

[[nodiscard]] inline queue_key ids_in(std::string_view key) {
    byte_reader in{key.substr(2)};
    return {in.big<std::uint32_t>(), in.big<std::uint32_t>()};
}

} // namespace keys

// Each record's fields are listed once, in stored order, for both directions.
template <class Record, class Wanted>
concept either = std::same_as<std::remove_const_t<Record>, Wanted>;

void list_fields(auto& each, either<retained_message> auto& message) {
    each(message.sequence_number, message.size_bytes);
}

void list_fields(auto& each, either<highest_ids> auto& marks) {
    each(marks.subscription, marks.item);
}

void list_fields(auto& each, either<keep_state> auto& kept) {
    each(kept.left);
    kept.notes.role == keep_role::format_2 ? each(kept.notes.messages_evicted, kept.notes.delivered)
                                           : each(kept.notes.role, kept.notes.marks_new_until);
}

void list_fields(auto& each, either<subscription_record> auto& record) {
    auto& settings = record.settings;
    each(settings.publishing_interval_ms, settings.lifetime_count, settings.keep_alive_count,
         settings.max_notifications, settings.max_bytes, settings.priority);
    each(record.publishing_enabled, record.lifetime_used, record.next_sequence_number, record.unacknowledged);
    each(record.owner.token, record.owner.user_id, record.owner.application_uri, record.owner.security);
    if (record.kept) each(*record.kept);
}

void list_fields(auto& each, either<item_record> auto& record) {
    auto& target = record.target;
    auto& settings = record.settings;
    auto& filter = settings.filter;
    each(target.namespace_uri, target.node, target.attribute_id, target.index_range, target.encoding);
    each(settings.client_handle, settings.sampling_interval_ms, settings.queue_size, settings.discard,
         settings.timestamps, settings.diagnostics_mask);
    each(filter.trigger, filter.deadband, filter.deadband_value, filter.range_low, filter.range_high);
    each(settings.encoded_filter, settings.host_data, record.mode, record.links);
}

template <class Enum>
inline constexpr Enum last_choice{};
template <>
inline constexpr discard last_choice<discard> = discard::newest;
template <>
inline constexpr keep_role last_choice<keep_role> = keep_role::recordings;
template <>
inline constexpr token_type last_choice<token_type> = token_type::issued;
template <>
inline constexpr security_mode last_choice<security_mode> = security_mode::sign_and_encrypt;
template <>
inline constexpr monitoring_mode last_choice<monitoring_mode> = monitoring_mode::reporting;
template <>
inline constexpr timestamps_to_return last_choice<timestamps_to_return> = timestamps_to_return::neither;
template <>
inline constexpr data_change_trigger last_choice<data_change_trigger> = data_change_trigger::every_sample;
template <>
inline constexpr deadband_type last_choice<deadband_type> = deadband_type::percent;

struct field_writer {
    std::string bytes;

    void operator()(const auto&... fields) { (write(fields), ...); }

    template <class T>
    void write(const T& field) {
        if constexpr (std::same_as<T, double>) {
            put_little(bytes, std::bit_cast<std::uint64_t>(field));
        } else if constexpr (std::same_as<T, std::string>) {
            put_sized(bytes, field);
        } else if constexpr (is_vector<T>) {
            put_varint(bytes, field.size());
            for (const auto& element : field) write(element);
        } else if constexpr (std::is_enum_v<T>) {
            // Otherwise the record would be written, and then refused at the next start.
            if (field > last_choice<T>)
                fail(errc::invalid_argument, "{} is no {}", static_cast<unsigned>(field), type_name<T>());
            put_varint(bytes, static_cast<std::uint64_t>(field));
        } else if constexpr (std::unsigned_integral<T>) {
            put_varint(bytes, field);
        } else if constexpr (std::same_as<T, std::int64_t>) {
            put_varint(bytes, static_cast<std::uint64_t>(field));
        } else {
            list_fields(*this, field);
        }
    }
};

struct field_reader {
    byte_reader in;

    void operator()(auto&... fields) { (read(fields), ...); }

    template <class T>
    void read(T& field) {
        if constexpr (std::same_as<T, double>) {
            field = std::bit_cast<double>(in.little<std::uint64_t>());
        } else if constexpr (std::same_as<T, std::string>) {
            field = in.sized();
        } else if constexpr (is_vector<T>) {
            for (std::uint64_t left = in.varint(); left > 0; --left) read(field.emplace_back());
        } else if constexpr (std::is_enum_v<T>) {
            field = in.choice(last_choice<T>);
        } else if constexpr (std::unsigned_integral<T>) {
            field = in.varint<T>();
        } else if constexpr (std::same_as<T, std::int64_t>) {
            field = static_cast<T>(in.varint());
        } else {
            list_fields(*this, field);
        }
    }
};

inline std::uint64_t check_record_version(byte_reader& in, std::uint32_t newest = record_version) {
    const std::uint64_t version = in.varint();
    if (version < record_version || version > newest) {
        fail(errc::unsupported_format,
             "a record has version {}, and this release of duraq reads version {}; use a newer release", version,
             newest);
    }
    return version;
}

template <class Record>
[[nodiscard]] std::string encode_record(const Record& record) {
    field_writer out;
    // Most records fit, and so are written without growing.
    out.bytes.reserve(104);
    if constexpr (std::same_as<Record, subscription_record>) {
        const bool is_old = has_role(record, keep_role::format_2);
        const std::uint32_t if_kept = is_old ? old_kept_record_version : kept_record_version;
        out(record.kept ? if_kept : record_version, record);
    } else {
        out(record_version, record);
    }
    if (out.bytes.size() > max_record_bytes) {
        fail(errc::too_large, "a record of {} bytes is over the limit of {}; it was not stored", out.bytes.size(),
             max_record_bytes);
    }
    return std::move(out.bytes);
}

template <class Record>
[[nodiscard]] Record decode_record(std::string_view bytes) {
    field_reader source{byte_reader{bytes}};
    Record record{};
    if constexpr (std::same_as<Record, subscription_record>) {
        const std::uint64_t version = check_record_version(source.in, kept_record_version);
        if (version == kept_record_version) record.kept = keep_state{};
        if (version == old_kept_record_version) record.kept = keep_state{.notes = {keep_role::format_2}};
    } else {
        check_record_version(source.in);
    }
    source(record);
    source.in.expect_end();
    return record;
}

} // namespace duraq::detail
