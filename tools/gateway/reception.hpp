#pragma once

#include "client_request.hpp"
#include "forwarder.hpp"
#include "front_server.hpp"
#include "item_requests.hpp"
#include "registered_nodes.hpp"
#include "remembered_answers.hpp"
#include "shared_parts.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace gateway {

/// Sees each request of each session, and decides who serves it: the upstream server, the adapter, or nobody.
class reception {
public:
    /// The store must be open.
    reception(shared_parts parts, front_server& front)
        : parts_{parts}, front_{&front}, registered_{*parts.link}, answers_{parts},
          upstream_{parts, front.get(), registered_, answers_}, items_{parts} {
        front.on_session_end = [this](const UA_NodeId& id) { end_session(id); };
        duraq_ua_intercept(front.get(), on_request, this);
    }
    reception(const reception&) = delete;
    reception& operator=(const reception&) = delete;

    ~reception() {
        answers_.save();
        front_->on_session_end = nullptr;
        duraq_ua_intercept(front_->get(), nullptr, nullptr);
    }

    void turn() {
        items_.turn();
        registered_.turn();
        answers_.turn();
    }

    void note_new_upstream_session() noexcept {
        registered_.forget_all();
        for (const auto& [id, session] : sessions_) session->points.forget_all();
    }

    /// Clients read the namespaces once in a session, so after a change they need a new session. Subscriptions stay.
    void end_all_sessions() {
        answers_.forget_all();
        for (const auto& [id, session] : std::map{sessions_}) {
            if (session->handle == nullptr) continue;
            owned<UA_NodeId> own_id;
            require(decode(id, *own_id), "name a session");
            duraq_ua_lock(front_->get());
            duraq_ua_close_channel(session->handle);
            UA_Server_closeSession(front_->get(), &*own_id);
            duraq_ua_unlock(front_->get());
        }
    }

private:
    /// All sessions together may have this many times --max-requests waiting.
    static constexpr std::size_t sessions_at_their_limit = 5;
    static constexpr std::size_t max_waiting_bytes = std::size_t{4} * max_message_bytes;

    static UA_Boolean on_request(void* context, duraq_ua_session* handle, const duraq_ua_caller* caller,
                                 UA_UInt32 encoding_id, UA_ByteString body) noexcept {
        auto& self = *static_cast<reception*>(context);
        const std::shared_ptr<client_session> session = self.session_of(caller->session_id, handle);
        if (is_local(encoding_id, text_of(body))) return false;
        owned<UA_RequestHeader> header;
        std::ignore = decode(text_of(body), *header);
        const auto request = std::make_shared<const client_request>(self.front_->get(), *caller, session,
                                                                    header->requestHandle, body.length, self.load_);
        try {
            self.take(request, encoding_id, text_of(body));
        } catch (const std::exception& failure) {
            (*self.parts_.log)(log_level::error, "a request has failed: {}", failure.what());
            request->fail(UA_STATUSCODE_BADINTERNALERROR);
        }
        return true;
    }

    /// Whether open62541 or the adapter serves the request at once.
    [[nodiscard]] static bool is_local(UA_UInt32 encoding_id, std::string_view body) noexcept {
        switch (encoding_id) {
        case UA_NS0ID_FINDSERVERSREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_GETENDPOINTSREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_CREATESESSIONREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_ACTIVATESESSIONREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_CLOSESESSIONREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_CANCELREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_CREATESUBSCRIPTIONREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_MODIFYSUBSCRIPTIONREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_SETPUBLISHINGMODEREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_PUBLISHREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_REPUBLISHREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_TRANSFERSUBSCRIPTIONSREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_DELETESUBSCRIPTIONSREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_SETMONITORINGMODEREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_SETTRIGGERINGREQUEST_ENCODING_DEFAULTBINARY:
        case UA_NS0ID_DELETEMONITOREDITEMSREQUEST_ENCODING_DEFAULTBINARY: return true;
        case UA_NS0ID_CALLREQUEST_ENCODING_DEFAULTBINARY: {
            owned<UA_CallRequest> request;
            return decode(body, *request) == UA_STATUSCODE_GOOD &&
                   std::ranges::all_of(std::span{request->methodsToCall, request->methodsToCallSize},
                                       forwarder::is_own_method);
        }
        default: return false;
        }
    }

    [[nodiscard]] std::shared_ptr<client_session> session_of(const UA_NodeId& id, duraq_ua_session* handle) {
        std::shared_ptr<client_session>& found = sessions_[encode(id)];
        if (!found) found = std::make_shared<client_session>(client_session{++last_number_, handle});
        return found;
    }

    void end_session(const UA_NodeId& id) {
        const auto ended = sessions_.extract(encode(id));
        if (!ended) return;
        client_session& session = *ended.mapped();
        session.handle = nullptr;
        session.points.release_all();
        registered_.remove_all(session.number);
    }

    void refuse(const client_request& request, UA_StatusCode status) const noexcept {
        ++parts_.counted->refused;
        request.fail(status);
    }

    [[nodiscard]] bool is_over_limit(const client_session& session) const noexcept {
        const std::size_t most = parts_.chosen->max_requests;
        return session.waiting_requests > most || load_->requests > sessions_at_their_limit * most ||
               load_->bytes > max_waiting_bytes;
    }

    void take(const shared_request& request, UA_UInt32 encoding_id, std::string_view body) {
        if (encoding_id == item_requests::create_id ||
            encoding_id == UA_NS0ID_MODIFYMONITOREDITEMSREQUEST_ENCODING_DEFAULTBINARY) {
            if (is_over_limit(request->session())) return refuse(*request, UA_STATUSCODE_BADTCPSERVERTOOBUSY);
            return items_.hold(request, encoding_id, body);
        }
        const bool is_known =
            forward_any<UA_ReadRequest, UA_BrowseRequest, UA_BrowseNextRequest, UA_TranslateBrowsePathsToNodeIdsRequest,
                        UA_RegisterNodesRequest, UA_UnregisterNodesRequest, UA_HistoryReadRequest, UA_WriteRequest,
                        UA_CallRequest>(request, encoding_id, body);
        if (!is_known) refuse(*request, UA_STATUSCODE_BADSERVICEUNSUPPORTED);
    }

    template <ua_request... Requests>
    [[nodiscard]] bool forward_any(const shared_request& request, UA_UInt32 encoding_id, std::string_view body) {
        return (forward<Requests>(request, encoding_id, body) || ...);
    }

    /// False if the request is of another type.
    template <ua_request Request>
    [[nodiscard]] bool forward(const shared_request& request, UA_UInt32 encoding_id, std::string_view body) {
        if (encoding_id != type_of<Request>()->binaryEncodingId.identifier.numeric) return false;
        const auto decoded = std::make_shared<owned<Request>>();
        UA_StatusCode refusal = decode(body, **decoded);
        bool needs_upstream = true;
        if constexpr (std::same_as<Request, UA_ReadRequest>) needs_upstream = !is_keep_alive(**decoded);
        if (needs_upstream && is_over_limit(request->session())) refusal = UA_STATUSCODE_BADTCPSERVERTOOBUSY;
        if (refusal != UA_STATUSCODE_GOOD) {
            refuse(*request, refusal);
        } else {
            upstream_.serve(request, decoded);
        }
        return true;
    }

    shared_parts parts_;
    front_server* front_;
    registered_nodes registered_;
    remembered_answers answers_;
    forwarder upstream_;
    item_requests items_;
    /// By the encoded id.
    std::map<std::string, std::shared_ptr<client_session>> sessions_;
    std::uint64_t last_number_ = 0;
    /// Shared, since the link may hold requests after this object is destroyed.
    std::shared_ptr<waiting_load> load_ = std::make_shared<waiting_load>();
};

} // namespace gateway
