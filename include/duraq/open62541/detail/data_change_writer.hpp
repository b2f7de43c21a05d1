#pragma once

#include <duraq/core/detail/bytes.hpp>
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
    data_change_writer(codec& values, std::size_t expected_bytes) : values_{&values}, has_moved_{values.has_moved()} {
        grow(64 + expected_bytes);
    }

    [[nodiscard]] std::uint32_t count() const noexcept { return count_; }

    /// If this throws, nothing has been added.
    DURAQ_ALWAYS_INLINE void add(std::uint32_t client_handle, std::string_view payload, status_code status,
                                 ticks source_time, ticks server_time) {
        const bool only_a_variant = payload.size() > 1 && payload[0] == has_value;
        if (!only_a_variant || (has_moved_ && (payload[1] & variant_type_bits) > UA_NS0ID_XMLELEMENT))
            return add_decoded(client_handle, {{std::string{payload}}, status, source_time, server_time});
        char* out = begin(client_handle, payload);
        *(out - payload.size()) =
            static_cast<char>(has_value | (status != 0 ? has_status : 0) | (source_time != 0 ? has_source_time : 0) |
                              (server_time != 0 ? has_server_time : 0));
        if (status != 0) out = put(out, status);
        if (source_time != 0) out = put(out, static_cast<std::uint64_t>(source_time));
        if (server_time != 0) out = put(out, static_cast<std::uint64_t>(server_time));
        used_ = static_cast<std::size_t>(out - bytes_.get());
    }

    void finish(UA_ExtensionObject& target) {
        put(bytes_.get(), count_);
        // No diagnostics.
        put(bytes_.get() + used_, std::uint32_t{0});
        target.encoding = UA_EXTENSIONOBJECT_ENCODED_BYTESTRING;
        target.content.encoded.typeId = UA_TYPES[UA_TYPES_DATACHANGENOTIFICATION].binaryEncodingId;
        target.content.encoded.body = {used_ + sizeof(std::uint32_t), reinterpret_cast<UA_Byte*>(bytes_.release())};
    }

private:
    // A DataValue is a mask, and then the fields that it names.
    static constexpr char has_value = 1, has_status = 2, has_source_time = 4, has_server_time = 8;
    static constexpr int variant_type_bits = 0x3F;
    /// A handle, a status, two times, and the end of the notification.
    static constexpr std::size_t framing_bytes = 28;

    struct release {
        void operator()(char* bytes) const noexcept { UA_free(bytes); }
    };

    /// Uses open62541's allocator, so that the message can take ownership of the bytes.
    DURAQ_NOINLINE void grow(std::size_t capacity) {
        void* larger = UA_realloc(bytes_.get(), capacity);
        if (larger == nullptr) throw std::bad_alloc{};
        std::ignore = bytes_.release();
        bytes_.reset(static_cast<char*>(larger));
        capacity_ = capacity;
    }

    DURAQ_NOINLINE void add_decoded(std::uint32_t client_handle, const stored_value& stored) {
        owned<UA_DataValue, UA_TYPES_DATAVALUE> sample;
        values_->load_value(stored, sample);
        const char* end = begin(client_handle, encode(&sample, UA_TYPES[UA_TYPES_DATAVALUE]));
        used_ = static_cast<std::size_t>(end - bytes_.get());
    }

    /// This and put() return the end of what they wrote.
    DURAQ_ALWAYS_INLINE char* begin(std::uint32_t client_handle, std::string_view value) {
        if (const std::size_t end = used_ + value.size() + framing_bytes; end > capacity_) grow(2 * end);
        ++count_;
        return duraq::detail::copy_bytes(put(bytes_.get() + used_, client_handle), value);
    }

    template <std::unsigned_integral Word>
    static char* put(char* out, Word word) noexcept {
        duraq::detail::store_little(out, word);
        return out + sizeof word;
    }

    codec* values_;
    bool has_moved_;
    std::unique_ptr<char, release> bytes_;
    std::size_t capacity_ = 0;
    std::uint32_t count_ = 0;
    std::size_t used_ = sizeof count_;
};

} // namespace duraq::open62541::detail
