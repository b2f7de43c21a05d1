#pragma once

#include <duraq/publish/detail/item_set.hpp>
#include <duraq/publish/detail/message_receipts.hpp>
#include <duraq/publish/detail/shared_parts.hpp>

#include <exception>
#include <memory>
#include <utility>

namespace duraq::detail {

/// Ties a kept subscription's items to their bookmarks while it has a client with a channel.
template <any_subscription_store Store>
class kept_connection {
public:
    explicit kept_connection(shared_parts<Store>& parts) noexcept : receipts{parts.recordings}, parts_{&parts} {}

    message_receipts<Store> receipts;

    [[nodiscard]] bool is_open() const noexcept { return session_ != nullptr; }
    /// Whether all enabled items have their bookmarks.
    [[nodiscard]] bool is_complete() const noexcept { return is_complete_; }

    /// If an item fails, the others are still connected, and the call can be repeated. With `will_fetch`, the client
    /// will ask for its unacknowledged messages. Otherwise it gets their values in new messages.
    void open(item_set<Store>& items, std::shared_ptr<kept_session> client, bool will_fetch) {
        // Equal items are told apart by their order.
        const auto in_order = items.by_id();
        const bool is_new = !is_open();
        session_ = std::move(client);
        std::exception_ptr failure;
        for (monitored_item<Store>* one : in_order) {
            try {
                if (one->record.mode != monitoring_mode::disabled && !one->kept->connected()) add(*one);
            } catch (...) {
                failure = std::current_exception();
            }
        }
        if (is_new) receipts.begin_connection(will_fetch, parts_->options.steady_clock());
        for (monitored_item<Store>* one : in_order) items.refresh(*one);
        if (failure) std::rethrow_exception(failure);
        is_complete_ = true;
    }

    void add(monitored_item<Store>& one) {
        if (!is_open()) return;
        one.kept->connect(session_);
        parts_->feeds.claim(one);
    }

    /// An item may have lost its bookmark to a failure.
    void check_again() noexcept { is_complete_ = false; }

    void close(item_set<Store>& items) noexcept {
        if (!is_open()) return;
        session_.reset();
        is_complete_ = false;
        items.for_each([&](monitored_item<Store>& one) {
            one.kept->disconnect();
            items.refresh(one);
        });
    }

private:
    shared_parts<Store>* parts_;
    std::shared_ptr<kept_session> session_;
    bool is_complete_ = false;
};

} // namespace duraq::detail
