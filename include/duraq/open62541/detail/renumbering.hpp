#pragma once

#include <duraq/open62541/detail/owned.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace duraq::open62541::detail {

/// Rewrites every namespace index in an encoded value, through arrays and nested structures.
struct renumbering {
    std::function<std::uint16_t(std::uint16_t)> translate;
    /// The server's structure types. Their ids have the namespace indexes that the server uses now.
    const UA_DataTypeArray* custom_types;
    bool towards_server;

    [[nodiscard]] std::string rewrite(std::string_view bytes, const UA_DataType& type, unsigned depth = 0) const {
        // open62541's decoder limits its own recursion, but counts anew inside each structure that it left encoded.
        if (depth > max_depth) fail(errc::too_large, "structures are nested more than {} deep", max_depth);
        const auto release = [&type](void* value) { UA_delete(value, &type); };
        const std::unique_ptr<void, decltype(release)> value{UA_new(&type), release};
        if (!value) throw std::bad_alloc{};
        decode(bytes, value.get(), type);
        visit(value.get(), type, depth);
        return encode(value.get(), type);
    }

private:
    static constexpr unsigned max_depth = 32;

    void renumber(UA_UInt16& index) const { index = translate(index); }

    void visit(void* value, const UA_DataType& type, unsigned depth) const {
        switch (type.typeKind) {
        case UA_DATATYPEKIND_NODEID: return renumber(static_cast<UA_NodeId*>(value)->namespaceIndex);
        case UA_DATATYPEKIND_QUALIFIEDNAME: return renumber(static_cast<UA_QualifiedName*>(value)->namespaceIndex);
        case UA_DATATYPEKIND_EXPANDEDNODEID: {
            auto& id = *static_cast<UA_ExpandedNodeId*>(value);
            if (id.serverIndex == 0 && id.namespaceUri.length == 0) renumber(id.nodeId.namespaceIndex);
            return;
        }
        case UA_DATATYPEKIND_DATAVALUE: return visit_variant(static_cast<UA_DataValue*>(value)->value, depth);
        case UA_DATATYPEKIND_VARIANT: return visit_variant(*static_cast<UA_Variant*>(value), depth);
        case UA_DATATYPEKIND_EXTENSIONOBJECT: return visit_object(*static_cast<UA_ExtensionObject*>(value), depth);
        case UA_DATATYPEKIND_STRUCTURE:
        case UA_DATATYPEKIND_OPTSTRUCT: {
            auto* next = static_cast<std::byte*>(value);
            for (const auto& member : std::span{type.members, type.membersSize})
                next = visit_member(next, member, depth);
            return;
        }
        case UA_DATATYPEKIND_UNION:
            if (const UA_UInt32 choice = *static_cast<UA_UInt32*>(value); choice != 0 && choice <= type.membersSize)
                visit_member(static_cast<std::byte*>(value), type.members[choice - 1], depth);
            return;
        default: return;
        }
    }

    void visit_array(void* first, std::size_t count, const UA_DataType& type, unsigned depth) const {
        if (first == nullptr || type.pointerFree) return;
        for (std::size_t index = 0; index < count; ++index)
            visit(static_cast<std::byte*>(first) + (index * type.memSize), type, depth);
    }

    void visit_variant(UA_Variant& variant, unsigned depth) const {
        if (variant.type == nullptr) return;
        visit_array(variant.data, UA_Variant_isScalar(&variant) ? 1 : variant.arrayLength, *variant.type, depth);
    }

    /// `place` is the end of the previous member. Returns the end of `member`.
    std::byte* visit_member(std::byte* place, const UA_DataTypeMember& member, unsigned depth) const {
        place += member.padding;
        if (!member.isArray && !member.isOptional) {
            visit(place, *member.memberType, depth);
            return place + member.memberType->memSize;
        }
        const std::size_t count = member.isArray ? *reinterpret_cast<std::size_t*>(place) : 1;
        if (member.isArray) place += sizeof count;
        visit_array(*reinterpret_cast<void**>(place), count, *member.memberType, depth);
        return place + sizeof(void*);
    }

    void visit_object(UA_ExtensionObject& object, unsigned depth) const {
        if (object.encoding >= UA_EXTENSIONOBJECT_DECODED)
            return visit(object.content.decoded.data, *object.content.decoded.type, depth);
        auto& [id, body] = object.content.encoded;
        const UA_NodeId before = id;
        renumber(id.namespaceIndex);
        const UA_DataType* type = find_type(towards_server ? id : before);
        if (type == nullptr || object.encoding != UA_EXTENSIONOBJECT_ENCODED_BYTESTRING) return;
        const std::string rewritten = rewrite(view(body), *type, depth + 1);
        const UA_ByteString bytes = borrow(rewritten);
        UA_ByteString_clear(&body);
        check(UA_ByteString_copy(&bytes, &body), "copy a structure");
    }

    [[nodiscard]] const UA_DataType* find_type(const UA_NodeId& encoding_id) const noexcept {
        for (const UA_DataTypeArray* group = custom_types; group != nullptr; group = group->next) {
            for (const UA_DataType& type : std::span{group->types, group->typesSize}) {
                if (UA_NodeId_equal(&type.binaryEncodingId, &encoding_id)) return &type;
            }
        }
        return nullptr;
    }
};

} // namespace duraq::open62541::detail
