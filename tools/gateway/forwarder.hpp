#pragma once

#include "client_request.hpp"
#include "local_reads.hpp"
#include "registered_nodes.hpp"
#include "remembered_answers.hpp"
#include "shared_parts.hpp"

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace gateway {

template <ua_request Request>
using held_request = std::shared_ptr<owned<Request>>;

/// Sends clients' requests to the upstream server, and the answers back when they come.
class forwarder {
public:
    forwarder(shared_parts parts, UA_Server* server, registered_nodes& registered, remembered_answers& answers) noexcept
        : parts_{parts}, server_{server}, registered_{&registered}, answers_{&answers} {}

    void serve(const shared_request& from, const held_request<UA_ReadRequest>& held) {
        UA_ReadRequest& request = **held;
        if (is_keep_alive(request)) return from->answer(*read_locally(server_, request, {}));
        for (UA_ReadValueId& target : std::span{request.nodesToRead, request.nodesToReadSize}) {
            if (target.nodeId.namespaceIndex != 0 && target.attributeId == UA_ATTRIBUTEID_VALUE)
                registered_->shorten(target.nodeId);
        }
        forward(from, request, request.nodesToReadSize, upstream_facts::max_read,
                [this, from, held](UA_ReadResponse& response) {
                    if (!is_link_failure(response.responseHeader.serviceResult))
                        return look_up(*from, **held, response);
                    std::swap(response, *read_locally(server_, **held, parts_.state->namespaces));
                    answers_->recall(**held, response);
                });
    }

    void serve(const shared_request& from, const held_request<UA_BrowseRequest>& held) {
        forward(from, **held, (*held)->nodesToBrowseSize, upstream_facts::max_browse,
                [this, from, held](UA_BrowseResponse& response) {
                    look_up(*from, **held, response);
                    hand_out(*from, {response.results, response.resultsSize});
                });
    }

    void serve(const shared_request& from, const held_request<UA_BrowseNextRequest>& held) {
        const std::span tokens{(*held)->continuationPoints, (*held)->continuationPointsSize};
        continuations& points = from->session().points;
        if (!std::ranges::all_of(tokens, [&](const UA_ByteString& token) { return points.has(token); }))
            return refuse_each<UA_BrowseNextResponse>(*from, tokens.size(), UA_STATUSCODE_BADCONTINUATIONPOINTINVALID);
        if (!parts_.link->is_up()) return from->fail(not_sent);
        for (UA_ByteString& token : tokens) points.take_back(token);
        forward(from, **held, 0, 0, [this, from](UA_BrowseNextResponse& response) {
            hand_out(*from, {response.results, response.resultsSize});
        });
    }

    void serve(const shared_request& from, const held_request<UA_TranslateBrowsePathsToNodeIdsRequest>& held) {
        forward(from, **held, (*held)->browsePathsSize, upstream_facts::max_translate,
                [this, from, held](UA_TranslateBrowsePathsToNodeIdsResponse& response) {
                    look_up(*from, **held, response);
                });
    }

    void serve(const shared_request& from, const held_request<UA_RegisterNodesRequest>& held) {
        forward(from, **held, (*held)->nodesToRegisterSize, upstream_facts::max_register,
                [this, from, held](UA_RegisterNodesResponse& response) {
                    const std::size_t count = std::min(response.registeredNodeIdsSize, (*held)->nodesToRegisterSize);
                    for (std::size_t index = 0; index < count; ++index) {
                        const UA_NodeId& node = (*held)->nodesToRegister[index];
                        registered_->add(from->session().number, node, response.registeredNodeIds[index]);
                        assign(response.registeredNodeIds[index], node);
                    }
                    if (from->session().handle == nullptr) registered_->remove_all(from->session().number);
                });
    }

    void serve(const shared_request& from, const held_request<UA_UnregisterNodesRequest>& held) {
        if ((*held)->nodesToUnregisterSize == 0) return from->fail(UA_STATUSCODE_BADNOTHINGTODO);
        for (const UA_NodeId& node : std::span{(*held)->nodesToUnregister, (*held)->nodesToUnregisterSize})
            registered_->remove(from->session().number, node);
        from->answer(*owned<UA_UnregisterNodesResponse>{});
    }

    void serve(const shared_request& from, const held_request<UA_HistoryReadRequest>& held) {
        const std::span nodes{(*held)->nodesToRead, (*held)->nodesToReadSize};
        continuations& points = from->session().points;
        const auto is_valid = [&](const UA_HistoryReadValueId& node) {
            return node.continuationPoint.length == 0 || points.has(node.continuationPoint);
        };
        if (!std::ranges::all_of(nodes, is_valid))
            return refuse_each<UA_HistoryReadResponse>(*from, nodes.size(), UA_STATUSCODE_BADCONTINUATIONPOINTINVALID);
        if (!parts_.link->is_up()) return from->fail(not_sent);
        for (UA_HistoryReadValueId& node : nodes) points.take_back(node.continuationPoint);
        const UA_ExtensionObject& details = (*held)->historyReadDetails;
        const bool reads_events = details.encoding >= UA_EXTENSIONOBJECT_DECODED &&
                                  details.content.decoded.type == &UA_TYPES[UA_TYPES_READEVENTDETAILS];
        forward(from, **held, nodes.size(),
                reads_events ? upstream_facts::max_event_history : upstream_facts::max_history,
                [this, from, held](UA_HistoryReadResponse& response) { hand_out(*from, **held, response); });
    }

    void serve(const shared_request& from, const held_request<UA_WriteRequest>& held) {
        const std::span writes{(*held)->nodesToWrite, (*held)->nodesToWriteSize};
        if (!may_write(*from))
            return refuse_each<UA_WriteResponse>(*from, writes.size(), UA_STATUSCODE_BADUSERACCESSDENIED);
        for (UA_WriteValue& write : writes) registered_->shorten(write.nodeId);
        forward(from, **held, writes.size(), upstream_facts::max_write);
    }

    void serve(const shared_request& from, const held_request<UA_CallRequest>& held) {
        const std::span calls{(*held)->methodsToCall, (*held)->methodsToCallSize};
        // The upstream would take a client's subscription id for one of the gateway's.
        if (std::ranges::any_of(calls, names_subscription))
            return refuse_each<UA_CallResponse>(*from, calls.size(), UA_STATUSCODE_BADNOTSUPPORTED);
        if (!may_write(*from))
            return refuse_each<UA_CallResponse>(*from, calls.size(), UA_STATUSCODE_BADUSERACCESSDENIED);
        forward(from, **held, calls.size(), upstream_facts::max_call);
    }

    /// Whether the adapter has this method. Every user may call it.
    [[nodiscard]] static bool is_own_method(const UA_CallMethodRequest& call) noexcept {
        const UA_UInt32 method = standard_number(call.methodId);
        return method == UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE || method == UA_NS0ID_SERVER_GETMONITOREDITEMS ||
               method == UA_NS0ID_SERVER_RESENDDATA;
    }

private:
    [[nodiscard]] static bool names_subscription(const UA_CallMethodRequest& call) noexcept {
        const UA_UInt32 method = standard_number(call.methodId);
        return is_own_method(call) || method == UA_NS0ID_CONDITIONTYPE_CONDITIONREFRESH ||
               method == UA_NS0ID_CONDITIONTYPE_CONDITIONREFRESH2;
    }

    /// Remembers the upstream's answer for a kept user. If the link has failed, answers from memory instead.
    template <ua_request Request>
    void look_up(const client_request& from, const Request& request, response_to<Request>& response) const {
        if (is_link_failure(response.responseHeader.serviceResult)) return answers_->recall(request, response);
        const duraq::identity* who =
            from.session().handle != nullptr ? parts_.feeds->store().user_of(from.session().handle) : nullptr;
        if (who != nullptr && parts_.chosen->terms_for(*who)) answers_->remember(request, response);
    }

    [[nodiscard]] bool may_write(const client_request& from) const {
        const duraq::identity* who = parts_.feeds->store().user_of(from.session().handle);
        const user* known = who != nullptr ? parts_.chosen->find(*who) : nullptr;
        if (known != nullptr && known->may_write) return true;
        (*parts_.log)(log_level::warning, "a Write or Call of {} is refused; --writer permits those",
                      known != nullptr ? known->name : "an anonymous client");
        return false;
    }

    template <ua_type Response>
    void refuse_each(const client_request& from, std::size_t count, UA_StatusCode status) const {
        ++parts_.counted->refused;
        if (count == 0) return from.fail(UA_STATUSCODE_BADNOTHINGTODO);
        owned<Response> response;
        for (auto& result : allocate(response->results, response->resultsSize, count)) {
            if constexpr (requires { result.statusCode; }) {
                result.statusCode = status;
            } else {
                result = status;
            }
        }
        from.answer(*response);
    }

    /// `limit` is the node with the upstream's limit for `operations`. `finish` may change the answer.
    template <ua_request Request, std::invocable<response_to<Request>&> Finish>
    void forward(const shared_request& from, Request request, std::size_t operations, UA_UInt32 limit,
                 Finish finish) const {
        if (operations > parts_.link->facts().limit(limit)) {
            ++parts_.counted->refused;
            return from->fail(UA_STATUSCODE_BADTOOMANYOPERATIONS);
        }
        ++parts_.counted->forwarded;
        const UA_RequestHeader asked = std::exchange(request.requestHeader, {});
        request.requestHeader.returnDiagnostics = asked.returnDiagnostics;
        request.requestHeader.auditEntryId = asked.auditEntryId;
        parts_.link->send(request, [from, finish](response_to<Request>& response) {
            finish(response);
            if (encoded_size(response) >= max_message_bytes) return from->fail(UA_STATUSCODE_BADRESPONSETOOLARGE);
            from->answer(response);
        });
    }

    template <ua_request Request>
    void forward(const shared_request& from, const Request& request, std::size_t operations, UA_UInt32 limit) const {
        forward(from, request, operations, limit, [](const response_to<Request>& /*unchanged*/) {});
    }

    void hand_out(const client_request& from, std::span<UA_BrowseResult> results) const {
        continuations& points = from.session().points;
        for (UA_BrowseResult& result : results) {
            points.hand_out(result.continuationPoint, [link = parts_.link](UA_ByteString point) {
                link->send(UA_BrowseNextRequest{{}, true, 1, &point});
            });
        }
        if (from.session().handle == nullptr) points.release_all();
    }

    void hand_out(const client_request& from, const UA_HistoryReadRequest& request,
                  UA_HistoryReadResponse& response) const {
        continuations& points = from.session().points;
        const auto details = std::make_shared<owned<UA_ExtensionObject>>();
        assign(**details, request.historyReadDetails);
        for (std::size_t index = 0; index < std::min(response.resultsSize, request.nodesToReadSize); ++index) {
            const auto node = std::make_shared<owned<UA_NodeId>>();
            assign(**node, request.nodesToRead[index].nodeId);
            points.hand_out(
                response.results[index].continuationPoint, [link = parts_.link, details, node](UA_ByteString point) {
                    UA_HistoryReadValueId target{**node, {}, {}, point};
                    link->send(UA_HistoryReadRequest{{}, **details, UA_TIMESTAMPSTORETURN_SOURCE, true, 1, &target});
                });
        }
        if (from.session().handle == nullptr) points.release_all();
    }

    shared_parts parts_;
    UA_Server* server_;
    registered_nodes* registered_;
    remembered_answers* answers_;
};

} // namespace gateway
