#pragma once

#include <duraq/open62541/detail/owned.hpp>
#include <duraq/open62541/detail/renumbering.hpp>
#include <duraq/open62541/detail/stored_types.hpp>
#include <duraq/subscription/subscription_store.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::open62541::detail {

using store_type =
    subscription_store<encoded_value, encoded_event, policies<duraq::detail::any_storage, binary_serializer>>;
using stored_value = data_value<encoded_value>;

/// Converts between open62541's structures and stored bytes. Stored namespace indexes refer to the store's own table.
class codec {
public:
    codec(UA_Server* server, store_type& store) noexcept : server_{server}, store_{&store} {}

    [[nodiscard]] std::string save(const void* value, std::size_t type_index) {
        std::string bytes = encode(value, UA_TYPES[type_index]);
        if (!has_moved()) return bytes;
        const auto translate = [this](std::uint16_t index) { return index < stored_.size() ? stored_[index] : index; };
        return renumbering{translate, custom_types(), false}.rewrite(bytes, UA_TYPES[type_index]);
    }

    /// `decode_structures` is needed to compare a structure, but not to send it.
    void load(std::string_view bytes, void* value, std::size_t type_index, bool decode_structures = false) {
        const UA_DataType& type = UA_TYPES[type_index];
        const UA_DataTypeArray* known = decode_structures ? custom_types() : nullptr;
        if (!has_moved()) return decode(bytes, value, type, known);
        const auto translate = [this](std::uint16_t index) { return live_index(index); };
        decode(renumbering{translate, custom_types(), true}.rewrite(bytes, type), value, type, known);
    }

    /// The status and the times go into the engine's own fields, and the rest into the payload.
    [[nodiscard]] stored_value save_value(const UA_DataValue& sample) {
        const status_code code = sample.hasStatus ? sample.status : status::good;
        return {{save_payload(sample)},
                code,
                sample.hasSourceTimestamp ? sample.sourceTimestamp : 0,
                sample.hasServerTimestamp ? sample.serverTimestamp : 0};
    }

    void load_value(const stored_value& stored, UA_DataValue& sample, bool decode_structures = false) {
        if (!stored.value.bytes.empty()) load(stored.value.bytes, &sample, UA_TYPES_DATAVALUE, decode_structures);
        sample.status = stored.status;
        sample.hasStatus = stored.status != status::good;
        sample.sourceTimestamp = stored.source_time;
        sample.hasSourceTimestamp = stored.source_time != 0;
        sample.hasSourcePicoseconds = sample.hasSourcePicoseconds && sample.hasSourceTimestamp;
        sample.serverTimestamp = stored.server_time;
        sample.hasServerTimestamp = stored.server_time != 0;
        sample.hasServerPicoseconds = sample.hasServerPicoseconds && sample.hasServerTimestamp;
    }

    [[nodiscard]] item_target save_target(const UA_ReadValueId& source) const {
        UA_NodeId node = source.nodeId;
        node.namespaceIndex = 0;
        return {uri_of(source.nodeId.namespaceIndex), encode(&node, UA_TYPES[UA_TYPES_NODEID]), source.attributeId,
                std::string{view(source.indexRange)}, std::string{view(source.dataEncoding.name)}};
    }

    /// Says whether the server has the node's namespace.
    [[nodiscard]] bool load_target(const item_target& stored, UA_ReadValueId& target) const {
        const auto index = find_namespace(stored.namespace_uri);
        if (!index) return false;
        decode(stored.node, &target.nodeId, UA_TYPES[UA_TYPES_NODEID]);
        target.nodeId.namespaceIndex = *index;
        target.attributeId = stored.attribute_id;
        const UA_String range = borrow(stored.index_range);
        const UA_String encoding = borrow(stored.encoding);
        check(UA_String_copy(&range, &target.indexRange) | UA_String_copy(&encoding, &target.dataEncoding.name),
              "copy an item");
        return true;
    }

    /// From now on the codec uses `uris` in place of the server's namespace array.
    void set_namespaces(std::vector<std::string> uris) {
        uris.resize(std::max<std::size_t>(uris.size(), 2));
        uris[0] = "http://opcfoundation.org/UA/";
        uris[1] = own_namespace;
        // Make the URIs unique. Otherwise an item in the later of two equal namespaces would get a node of the earlier.
        for (auto uri = uris.begin(); uri != uris.end(); ++uri) {
            if (uri->empty() || std::find(uris.begin(), uri, *uri) != uri)
                *uri += fmt::format("#{}", uri - uris.begin());
        }
        given_ = std::move(uris);
        stored_.clear();
        moved_ = false;
    }

    [[nodiscard]] bool has_namespace(std::size_t index) const noexcept { return index < namespace_count(); }

    /// Says whether any index differs between the server and the store, after telling the store of new namespaces.
    bool has_moved() {
        for (std::size_t index = stored_.size(); index < namespace_count(); ++index) {
            stored_.push_back(store_->namespace_index(uri_of(index)));
            moved_ = moved_ || stored_.back() != index;
            if (index + 1 == namespace_count()) uris_ = store_->namespaces();
        }
        return moved_ || uris_.size() != stored_.size();
    }

private:
    static constexpr std::string_view own_namespace = duraq::detail::opcua::own_namespace;

    [[nodiscard]] std::string save_payload(const UA_DataValue& sample) {
        const UA_Variant& value = sample.value;
        const bool is_number = sample.hasValue && value.type != nullptr &&
                               value.type->typeKind <= UA_DATATYPEKIND_DOUBLE && value.type->overlayable &&
                               UA_Variant_isScalar(&value);
        // Most samples: the DataValue's mask, the Variant's type, and the number as it lies in memory.
        if (is_number && !sample.hasSourcePicoseconds && !sample.hasServerPicoseconds) {
            std::array<char, 2 + sizeof(double)> bytes{1, static_cast<char>(value.type->typeKind + 1)};
            const char* end =
                duraq::detail::copy_bytes(&bytes[2], {static_cast<const char*>(value.data), value.type->memSize});
            return {std::as_const(bytes).data(), end};
        }
        UA_DataValue rest = sample;
        rest.hasStatus = rest.hasSourceTimestamp = rest.hasServerTimestamp = false;
        return is_plain(value) ? encode(&rest, UA_TYPES[UA_TYPES_DATAVALUE]) : save(&rest, UA_TYPES_DATAVALUE);
    }

    /// Whether the value's type holds no namespace index.
    [[nodiscard]] static bool is_plain(const UA_Variant& value) noexcept {
        return value.type == nullptr || value.type->typeKind <= UA_DATATYPEKIND_XMLELEMENT;
    }

    [[nodiscard]] const UA_DataTypeArray* custom_types() const noexcept { return duraq_ua_custom_types(server_); }

    [[nodiscard]] std::size_t namespace_count() const noexcept {
        return given_.empty() ? duraq_ua_namespace_count(server_) : given_.size();
    }

    [[nodiscard]] std::string uri_of(std::size_t index) const {
        if (!given_.empty()) return given_.at(index);
        if (index == 1) return std::string{own_namespace};
        owned<UA_String, UA_TYPES_STRING> uri;
        check(UA_Server_getNamespaceByIndex(server_, index, &uri), "name a namespace");
        return std::string{view(uri)};
    }

    [[nodiscard]] std::optional<std::uint16_t> find_namespace(std::string_view uri) const noexcept {
        if (!given_.empty()) {
            const auto found = std::ranges::find(given_, uri);
            if (found == given_.end()) return std::nullopt;
            return static_cast<std::uint16_t>(found - given_.begin());
        }
        std::size_t index = 1;
        if (uri != own_namespace && UA_Server_getNamespaceByName(server_, borrow(uri), &index) != UA_STATUSCODE_GOOD)
            return std::nullopt;
        return static_cast<std::uint16_t>(index);
    }

    /// Adds a namespace to the server if the server no longer has it, so that the index names no other namespace.
    [[nodiscard]] std::uint16_t live_index(std::uint16_t stored_index) const {
        const auto found = std::ranges::find(stored_, stored_index);
        if (found != stored_.end()) return static_cast<std::uint16_t>(found - stored_.begin());
        // The codec must not extend an array that came from set_namespaces().
        if (!given_.empty()) return stored_index < uris_.size() ? std::uint16_t{0xFFFF} : stored_index;
        return stored_index < uris_.size() ? UA_Server_addNamespace(server_, uris_[stored_index].c_str())
                                           : stored_index;
    }

    UA_Server* server_;
    store_type* store_;
    /// Empty unless set_namespaces() was called.
    std::vector<std::string> given_;
    /// For each of the server's indexes, the store's.
    std::vector<std::uint16_t> stored_;
    std::vector<std::string> uris_;
    bool moved_ = false;
};

} // namespace duraq::open62541::detail
