#pragma once

#include "server.hpp"

// A model client against a server that is disconnected, killed and cut off from power at random.
namespace testing {

inline constexpr std::uint32_t item_count = 4;

/// Puts one subscription's messages in order, and checks the values in them. Each item counts up from 1.
class model_client {
public:
    explicit model_client(std::uint32_t first_number) : expected_{first_number} {}

    [[nodiscard]] bool has(std::uint32_t number) const { return seen_.contains(number); }
    [[nodiscard]] std::uint32_t expected() const { return expected_; }

    void receive(const server::engine_type::message& message) {
        // No number ever names two messages.
        REQUIRE((seen_.emplace(message.sequence_number, message).first->second == message));
        for (; has(expected_); expected_ = duraq::sequence_number_after(expected_)) {
            for (const auto& change : seen_.at(expected_).data_changes)
                take(change.client_handle, change.content.overflow(), change.content.value);
            for (const auto& event : seen_.at(expected_).events) {
                if (event.content.overflow) warned_[event.client_handle] = true;
                if (!event.content.overflow)
                    take(event.client_handle, std::exchange(warned_[event.client_handle], false),
                         std::stod(event.content.value));
            }
        }
    }

    std::array<double, item_count> last{};
    int marks = 0;

private:
    void take(std::uint32_t handle, bool marked, double value) {
        REQUIRE(value > last[handle]);
        REQUIRE((marked || value == last[handle] + 1));
        marks += marked ? 1 : 0;
        last[handle] = value;
    }

    std::uint32_t expected_;
    std::map<std::uint32_t, server::engine_type::message> seen_;
    std::array<bool, item_count> warned_{};
};

class simulation {
public:
    /// Without `lossy`, queues are large and the power stays on, so that no mark can excuse a gap.
    simulation(std::uint64_t seed, bool lossy) : dice_{seed}, lossy_{lossy} {
        server_.limits.messages_ahead = dice_.below(3);
        server_.start();
        const auto creator = server_->open_session(alice);
        for (int count = 0; count < 2; ++count) {
            const std::uint32_t first_number = 0xFFFFFFFF - dice_.below(5);
            const auto id = server_.subscribe(
                creator, true, {.keep_alive_count = 3, .max_notifications = 1 + dice_.below(30)}, first_number);
            feed& added = feeds_.emplace(id, feed{model_client{first_number}}).first->second;
            for (std::uint32_t handle = 0; handle < item_count; ++handle) {
                const duraq::item_settings settings{handle, 0, lossy ? 2 + dice_.below(40) : 100'000,
                                                    handle == 2 ? duraq::discard::newest : duraq::discard::oldest};
                added.items[handle] = server_.monitor(creator, id, settings,
                                                      handle == 3 ? duraq::queue_kind::event : duraq::queue_kind::data);
            }
        }

        server_.disk->store().sync();
    }

    [[nodiscard]] server& at() { return server_; }

    void step(bool may_crash = true) {
        const std::uint32_t choice = dice_.below(100);
        if (choice < 25) return sample(1 + dice_.below(8));
        if (choice < 50) return request();
        if (choice < 59) return void(server_.disk->store().commit());
        if (choice < 68) return server_.disk->store().sync();
        if (choice < 92) return deliver(true);
        if (choice < 96 || !session_) return connect();
        if (choice < 97) return void(server_->close_session(*std::exchange(session_, {}), false));
        if (!may_crash) return;
        crash([this](const std::string& /*path*/) {
            if (lossy_ && dice_.one_in(2)) server_.disk.lose_side_files();
        });
    }

    /// `alter` gets the killed store's directory.
    void crash(const std::function<void(const std::string&)>& alter) {
        session_.reset();
        server_.kill();
        alter(server_.disk.path());
        server_.launch();
        if (dice_.one_in(2)) fail_a_restore();
        REQUIRE(server_->restore().restored == feeds_.size());
    }

    void finish() {
        sample(1);
        connect();
        for (int round = 0; round < 5000 && !caught_up(); ++round) {
            request();
            server_.disk->store().commit();
            deliver(false);
        }
        CHECK(caught_up());
        for (const auto& [id, one] : feeds_) {
            CHECK((one.client.marks > 0) == lossy_);
            CHECK(one.client.expected() < 0x80000000);
        }
    }

private:
    struct feed {
        model_client client;
        std::array<std::uint32_t, item_count> items{};
        std::array<double, item_count> sampled{};
    };

    [[nodiscard]] bool caught_up() const {
        return std::ranges::all_of(feeds_,
                                   [](const auto& one) { return one.second.client.last == one.second.sampled; });
    }

    void sample(std::uint32_t rounds) {
        for (auto& [id, one] : feeds_) {
            for (std::uint32_t count = 0; count < rounds * item_count; ++count) {
                const std::uint32_t handle = count % item_count;
                const double value = ++one.sampled[handle];
                REQUIRE((handle == 3 ? server_->report_event(id, one.items[handle], std::to_string(value))
                                     : server_->sample(id, one.items[handle], {value})) == 0);
            }
        }
    }

    // Acknowledgements are sometimes kept, to be sent again.
    void request() {
        if (session_) server_->publish(*session_, 0, acknowledgements_);
        if (!dice_.one_in(4)) acknowledgements_.clear();
    }

    void deliver(bool may_lose) {
        server_.pass_ms(dice_.below(1500));
        for (const auto& reply : server_->poll()) {
            if (reply.status != 0 || reply.session != session_ || (may_lose && dice_.one_in(5))) continue;
            if (!reply.message.is_keep_alive()) accept(reply.subscription_id, reply.message);
            fetch_missing(reply.subscription_id, reply.available_sequence_numbers);
        }
    }

    void accept(std::uint32_t id, const server::engine_type::message& message) {
        feeds_.at(id).client.receive(message);
        acknowledgements_.push_back({id, message.sequence_number});
    }

    void fetch_missing(std::uint32_t id, const std::vector<std::uint32_t>& available) {
        for (const std::uint32_t number : available) {
            if (feeds_.at(id).client.has(number) && !dice_.one_in(3)) continue;
            const auto again = server_->republish(*session_, id, number);
            REQUIRE((again || feeds_.at(id).client.has(number)));
            if (again) accept(id, again.value);
        }
    }

    void connect() {
        session_ = server_->open_session(alice);
        for (const auto& [id, one] : feeds_) {
            const auto transferred = server_->transfer(*session_, id, false);
            REQUIRE(transferred.status == 0);
            fetch_missing(id, transferred.value);
        }
    }

    void fail_a_restore() {
        recording_host<> host;
        host.on_recreate = [this](restored& one) {
            server_->sample(one.record.id, one.items[0].record.id, {-1});
            one.items[1].queue.data->resize(1);
            if (one.record.id == feeds_.rbegin()->first) throw std::runtime_error{"not this time"};
        };
        REQUIRE_FALSE(server_->restore(host));
        if (dice_.one_in(2)) server_.kill(), server_.launch();
    }

    dice dice_;
    bool lossy_;
    server server_;
    std::map<std::uint32_t, feed> feeds_;
    std::optional<duraq::session_id> session_;
    std::vector<duraq::acknowledgement> acknowledgements_;
};

} // namespace testing
