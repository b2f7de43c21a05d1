#pragma once

#include <duraq/detail/bytes.hpp>
#include <duraq/open62541/detail/codec.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace duraq::open62541::detail {

/// Encodes a DataChangeNotification around the stored Variants. Decoding each, only for open62541 to encode it again,
/// would slow a drain.
class data_change_writer {
public:
    data_change_writer(codec& values, std::size_t count)
        : values_{&values}, has_moved_{values.has_moved()}, bytes_(64 + (32 * count), '\0') {
        put(static_cast<std::uint32_t>(count));
    }

    /// If it throws, it has added nothing.
    void add(std::uint32_t client_handle, const stored_value& stored) {
        const std::string_view payload = stored.value.bytes;
        const bool only_a_variant = payload.size() > 1 && payload[0] == has_value;
        if (!only_a_variant || (has_moved_ && (payload[1] & variant_type_bits) > UA_NS0ID_XMLELEMENT)) {
            owned<UA_DataValue, UA_TYPES_DATAVALUE> sample;
            values_->load_value(stored, sample);
            return begin(client_handle, encode(&sample, UA_TYPES[UA_TYPES_DATAVALUE]));
        }
        begin(client_handle, payload);
        char& mask = bytes_[used_ - payload.size()];
        if (stored.status != 0) mask |= has_status, put(stored.status);
        if (stored.source_time != 0) mask |= has_source_time, put(static_cast<std::uint64_t>(stored.source_time));
        if (stored.server_time != 0) mask |= has_server_time, put(static_cast<std::uint64_t>(stored.server_time));
    }

    void finish(UA_ExtensionObject& target) {
        put(std::uint32_t{0}); // No diagnostics.
        const UA_ByteString body = borrow({bytes_.data(), used_});
        target.encoding = UA_EXTENSIONOBJECT_ENCODED_BYTESTRING;
        target.content.encoded.typeId = UA_TYPES[UA_TYPES_DATACHANGENOTIFICATION].binaryEncodingId;
        check(UA_ByteString_copy(&body, &target.content.encoded.body), "copy a message");
    }

private:
    // A DataValue is a mask, and then the fields that it names.
    static constexpr char has_value = 1, has_status = 2, has_source_time = 4, has_server_time = 8;
    static constexpr int variant_type_bits = 0x3F;
    /// A handle, a status, two times, and the end of the notification.
    static constexpr std::size_t framing_bytes = 28;

    void begin(std::uint32_t client_handle, std::string_view value) {
        if (const std::size_t end = used_ + value.size() + framing_bytes; end > bytes_.size()) bytes_.resize(2 * end);
        put(client_handle);
        used_ += value.copy(&bytes_[used_], value.size());
    }

    template <std::unsigned_integral Word>
    void put(Word word) noexcept {
        duraq::detail::store_little(&bytes_[used_], word);
        used_ += sizeof word;
    }

    codec* values_;
    bool has_moved_;
    std::string bytes_;
    std::size_t used_ = 0;
};

} // namespace duraq::open62541::detail
