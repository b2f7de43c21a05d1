#pragma once

#include <duraq/core/detail/text.hpp>
#include <duraq/open62541/detail/stack.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <string_view>

namespace duraq::open62541::detail {

using duraq::detail::attempt;
using duraq::detail::current_failure;
using duraq::detail::fail;

/// An open62541 structure that is cleared at the end of its scope.
template <class T, std::size_t TypeIndex>
struct owned : T {
    owned() noexcept : T{} {}
    owned(const owned&) = delete;
    owned& operator=(const owned&) = delete;
    ~owned() { UA_clear(static_cast<T*>(this), &UA_TYPES[TypeIndex]); }
};

[[nodiscard]] inline std::string_view view(const UA_String& text) noexcept {
    return {reinterpret_cast<const char*>(text.data), text.length};
}

/// Does not copy the text, so pass the result only to calls that read it.
[[nodiscard]] inline UA_String borrow(std::string_view text) noexcept {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): UA_String has no const form.
    return {text.size(), text.empty() ? nullptr : reinterpret_cast<UA_Byte*>(const_cast<char*>(text.data()))};
}

inline void check(UA_StatusCode outcome, std::string_view action) {
    if (outcome == UA_STATUSCODE_BADOUTOFMEMORY) throw std::bad_alloc{};
    if (outcome != UA_STATUSCODE_GOOD)
        fail(errc::invalid_state, "open62541 could not {}: {}", action, UA_StatusCode_name(outcome));
}

/// Gives a structure's empty array member `count` zeroed elements, which that structure owns.
template <class T>
std::span<T> allocate(T*& data, std::size_t& size, std::size_t count, std::size_t type_index) {
    data = static_cast<T*>(UA_Array_new(count, &UA_TYPES[type_index]));
    if (data == nullptr) throw std::bad_alloc{};
    size = count;
    return {data, count};
}

/// For ids, sequence numbers and statuses.
inline void assign(UA_UInt32*& data, std::size_t& size, std::span<const std::uint32_t> numbers) {
    std::ranges::copy(numbers, allocate(data, size, numbers.size(), UA_TYPES_UINT32).begin());
}

/// Gives an empty ExtensionObject a zeroed body, which it owns.
template <class T>
T& emplace(UA_ExtensionObject& holder, std::size_t type_index) {
    auto* body = static_cast<T*>(UA_new(&UA_TYPES[type_index]));
    if (body == nullptr) throw std::bad_alloc{};
    UA_ExtensionObject_setValue(&holder, body, &UA_TYPES[type_index]);
    return *body;
}

/// Null if `holder` has no decoded body of that type.
template <class T>
[[nodiscard]] const T* body_of(const UA_ExtensionObject& holder, std::size_t type_index) noexcept {
    const bool matches =
        holder.encoding >= UA_EXTENSIONOBJECT_DECODED && holder.content.decoded.type == &UA_TYPES[type_index];
    return matches ? static_cast<const T*>(holder.content.decoded.data) : nullptr;
}

/// Uses OPC UA's binary encoding.
[[nodiscard]] inline std::string encode(const void* value, const UA_DataType& type) {
    std::string bytes(duraq_ua_encoded_size(value, &type), '\0');
    UA_ByteString buffer = borrow(bytes);
    if (bytes.empty() || duraq_ua_encode(value, &type, &buffer) != UA_STATUSCODE_GOOD)
        fail(errc::serializer_failure, "open62541 could not encode a value");
    bytes.resize(buffer.length);
    return bytes;
}

/// Structures outside namespace 0 stay encoded, unless `custom_types` has them.
inline void decode(std::string_view bytes, void* value, const UA_DataType& type,
                   const UA_DataTypeArray* custom_types = nullptr) {
    const UA_ByteString buffer = borrow(bytes);
    UA_DecodeBinaryOptions how{};
    how.customTypes = custom_types;
    check(UA_decodeBinary(&buffer, value, &type, &how), "decode a stored value");
}

} // namespace duraq::open62541::detail
