#pragma once

#include "continuations.hpp"
#include "ua.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace gateway {

/// What waits for the upstream server.
struct waiting_load {
    std::size_t requests = 0;
    std::size_t bytes = 0;
};

struct client_session {
    /// No other session ever gets this number.
    std::uint64_t number = 0;
    /// Null once the session has ended.
    duraq_ua_session* handle = nullptr;
    std::size_t waiting_requests = 0;
    continuations points{};
};

/// A request that the gateway has taken from open62541. It counts against the limits for as long as it lives.
class client_request {
public:
    client_request(UA_Server* server, const duraq_ua_caller& caller, std::shared_ptr<client_session> session,
                   UA_UInt32 handle, std::size_t bytes, std::shared_ptr<waiting_load> load) noexcept
        : server_{server}, caller_{caller}, session_{std::move(session)}, handle_{handle}, bytes_{bytes},
          load_{std::move(load)} {
        ++session_->waiting_requests;
        ++load_->requests;
        load_->bytes += bytes_;
    }
    client_request(const client_request&) = delete;
    client_request& operator=(const client_request&) = delete;

    ~client_request() {
        --session_->waiting_requests;
        --load_->requests;
        load_->bytes -= bytes_;
    }

    [[nodiscard]] client_session& session() const noexcept { return *session_; }

    template <ua_type Response>
    void answer(Response& response) const noexcept {
        response.responseHeader.requestHandle = handle_;
        duraq_ua_lock(server_);
        duraq_ua_answer(server_, &caller_, &response, type_of<Response>());
        duraq_ua_unlock(server_);
    }

    void fail(UA_StatusCode status) const noexcept {
        UA_ServiceFault fault{};
        fault.responseHeader.serviceResult = status;
        answer(fault);
    }

    /// Hands the request back, so that open62541 and the adapter serve it.
    void resume(UA_UInt32 encoding_id, std::string_view body) const noexcept {
        duraq_ua_lock(server_);
        duraq_ua_resume(server_, &caller_, encoding_id, ua_text(body));
        duraq_ua_unlock(server_);
    }

private:
    UA_Server* server_;
    duraq_ua_caller caller_;
    std::shared_ptr<client_session> session_;
    UA_UInt32 handle_;
    std::size_t bytes_;
    std::shared_ptr<waiting_load> load_;
};

using shared_request = std::shared_ptr<const client_request>;

} // namespace gateway
