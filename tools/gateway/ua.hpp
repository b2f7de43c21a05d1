#pragma once

#include "../../examples/support/open62541_server.hpp"

#include <duraq/open62541/item_source.hpp>

#include <chrono>
#include <concepts>
#include <cstddef>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>

// open62541's structures, with their types known to the compiler.
namespace gateway {

using examples::require;
using examples::set_text;
using examples::standard_node;
using examples::text_of;
using examples::ua_text;
using steady_clock = std::chrono::steady_clock;
using time_point = steady_clock::time_point;

template <class T>
struct described;

#define GATEWAY_TYPE(Name, NAME)                                                                                       \
    template <>                                                                                                        \
    struct described<UA_##Name> {                                                                                      \
        static constexpr std::size_t index = UA_TYPES_##NAME;                                                          \
    }
#define GATEWAY_SERVICE(Name, NAME)                                                                                    \
    GATEWAY_TYPE(Name##Response, NAME##RESPONSE);                                                                      \
    template <>                                                                                                        \
    struct described<UA_##Name##Request> {                                                                             \
        static constexpr std::size_t index = UA_TYPES_##NAME##REQUEST;                                                 \
        using response = UA_##Name##Response;                                                                          \
    }
GATEWAY_TYPE(BrowseDescription, BROWSEDESCRIPTION);
GATEWAY_TYPE(BrowsePath, BROWSEPATH);
GATEWAY_TYPE(BrowsePathResult, BROWSEPATHRESULT);
GATEWAY_TYPE(BrowseResult, BROWSERESULT);
GATEWAY_TYPE(CallMethodResult, CALLMETHODRESULT);
GATEWAY_TYPE(DataChangeNotification, DATACHANGENOTIFICATION);
GATEWAY_TYPE(DataValue, DATAVALUE);
GATEWAY_TYPE(EventFieldList, EVENTFIELDLIST);
GATEWAY_TYPE(EventNotificationList, EVENTNOTIFICATIONLIST);
GATEWAY_TYPE(ExtensionObject, EXTENSIONOBJECT);
GATEWAY_TYPE(HistoryReadResult, HISTORYREADRESULT);
GATEWAY_TYPE(MonitoredItemCreateRequest, MONITOREDITEMCREATEREQUEST);
GATEWAY_TYPE(NodeId, NODEID);
GATEWAY_TYPE(NotificationMessage, NOTIFICATIONMESSAGE);
GATEWAY_TYPE(ReadValueId, READVALUEID);
GATEWAY_TYPE(RequestHeader, REQUESTHEADER);
GATEWAY_TYPE(ServiceFault, SERVICEFAULT);
GATEWAY_TYPE(StatusChangeNotification, STATUSCHANGENOTIFICATION);
GATEWAY_TYPE(String, STRING);
GATEWAY_TYPE(UInt32, UINT32);
GATEWAY_TYPE(UserNameIdentityToken, USERNAMEIDENTITYTOKEN);
GATEWAY_TYPE(X509IdentityToken, X509IDENTITYTOKEN);
GATEWAY_SERVICE(Browse, BROWSE);
GATEWAY_SERVICE(BrowseNext, BROWSENEXT);
GATEWAY_SERVICE(Call, CALL);
GATEWAY_SERVICE(CloseSession, CLOSESESSION);
GATEWAY_SERVICE(CreateMonitoredItems, CREATEMONITOREDITEMS);
GATEWAY_SERVICE(CreateSubscription, CREATESUBSCRIPTION);
GATEWAY_SERVICE(DeleteMonitoredItems, DELETEMONITOREDITEMS);
GATEWAY_SERVICE(DeleteSubscriptions, DELETESUBSCRIPTIONS);
GATEWAY_SERVICE(HistoryRead, HISTORYREAD);
GATEWAY_SERVICE(ModifyMonitoredItems, MODIFYMONITOREDITEMS);
GATEWAY_SERVICE(ModifySubscription, MODIFYSUBSCRIPTION);
GATEWAY_SERVICE(Publish, PUBLISH);
GATEWAY_SERVICE(Read, READ);
GATEWAY_SERVICE(RegisterNodes, REGISTERNODES);
GATEWAY_SERVICE(Republish, REPUBLISH);
GATEWAY_SERVICE(TransferSubscriptions, TRANSFERSUBSCRIPTIONS);
GATEWAY_SERVICE(TranslateBrowsePathsToNodeIds, TRANSLATEBROWSEPATHSTONODEIDS);
GATEWAY_SERVICE(UnregisterNodes, UNREGISTERNODES);
GATEWAY_SERVICE(Write, WRITE);
#undef GATEWAY_SERVICE
#undef GATEWAY_TYPE

template <class T>
concept ua_type = requires { described<T>::index; };

template <class T>
concept ua_request = requires { typename described<T>::response; };

template <ua_request Request>
using response_to = typename described<Request>::response;

template <ua_type T>
[[nodiscard]] const UA_DataType* type_of() noexcept {
    return &UA_TYPES[described<T>::index];
}

/// A structure that owns what it points to.
template <ua_type T>
class owned {
public:
    owned() noexcept = default;
    owned(owned&& other) noexcept : value_{std::exchange(other.value_, T{})} {}
    ~owned() { UA_clear(&value_, type_of<T>()); }

    owned& operator=(owned&& other) noexcept {
        std::swap(value_, other.value_);
        return *this;
    }

    [[nodiscard]] T& operator*() noexcept { return value_; }
    [[nodiscard]] T* operator->() noexcept { return &value_; }

    /// Leaves `source` empty.
    [[nodiscard]] static owned taken_from(T& source) noexcept {
        owned taken;
        std::swap(taken.value_, source);
        return taken;
    }

private:
    T value_{};
};

template <ua_type T>
void assign(T& target, const T& source) {
    UA_clear(&target, type_of<T>());
    require(UA_copy(&source, &target, type_of<T>()), "copy a value");
}

/// Gives a structure's empty array `count` zeroed elements.
template <ua_type T>
std::span<T> allocate(T*& data, std::size_t& size, std::size_t count) {
    data = static_cast<T*>(UA_Array_new(count, type_of<T>()));
    if (data == nullptr) throw std::bad_alloc{};
    size = count;
    return {data, count};
}

/// Null if `holder` has no decoded body of type T.
template <ua_type T>
[[nodiscard]] T* body_of(const UA_ExtensionObject& holder) noexcept {
    const bool matches = holder.encoding >= UA_EXTENSIONOBJECT_DECODED && holder.content.decoded.type == type_of<T>();
    return matches ? static_cast<T*>(holder.content.decoded.data) : nullptr;
}

/// Empty if `value` has another type. A scalar is one element.
template <class T>
[[nodiscard]] std::span<const T> elements_of(const UA_Variant& value, std::size_t type_index) noexcept {
    if (value.type != &UA_TYPES[type_index]) return {};
    return {static_cast<const T*>(value.data), UA_Variant_isScalar(&value) ? 1 : value.arrayLength};
}

template <ua_type T>
[[nodiscard]] std::size_t encoded_size(const T& value) noexcept {
    return UA_calcSizeBinary(&value, type_of<T>());
}

template <ua_type T>
[[nodiscard]] std::string encode(const T& value) {
    std::string bytes(encoded_size(value), '\0');
    UA_ByteString buffer = ua_text(bytes);
    require(UA_encodeBinary(&value, type_of<T>(), &buffer), "encode a value");
    return bytes;
}

/// Structures that open62541 does not know stay as bytes. `value` must be empty.
template <ua_type T>
[[nodiscard]] UA_StatusCode decode(std::string_view bytes, T& value) noexcept {
    const UA_ByteString buffer = ua_text(bytes);
    return UA_decodeBinary(&buffer, &value, type_of<T>(), nullptr);
}

/// The number of a node in namespace 0, or 0 for any other node.
[[nodiscard]] inline UA_UInt32 standard_number(const UA_NodeId& node) noexcept {
    return node.namespaceIndex == 0 && node.identifierType == UA_NODEIDTYPE_NUMERIC ? node.identifier.numeric : 0;
}

} // namespace gateway
