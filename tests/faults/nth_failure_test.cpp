// Runs a script once for every N, with the Nth allocation or storage call failing.

#include "../support/keeping_server.hpp"
#include "allocation_fault.hpp"
#include "small_disk.hpp"

using namespace testing;

namespace {

enum class fault : std::uint8_t { allocation, storage_call };

/// Arms one fault around the library's calls, so that the test's own work neither counts nor fails.
class saboteur {
public:
    saboteur(fault kind, std::int64_t nth, bool lasting, probe& spy) : kind_{kind}, left_{nth}, lasting_{lasting} {
        allocation_fault::countdown = nth;
        allocation_fault::lasting = lasting;
        allocation_fault::struck = false;
        if (kind == fault::storage_call) {
            spy.before_call = [this] {
                if (!armed_ || (--left_ != 0 && (!lasting_ || !struck_))) return;
                struck_ = true;
                throw std::runtime_error{"injected fault"};
            };
        }
    }

    [[nodiscard]] bool struck() const { return struck_ || allocation_fault::struck; }

    /// Says whether `call` succeeded. Once the fault has struck, it ends with that call.
    bool attempt(const std::function<bool()>& call) {
        arm(!struck());
        try {
            const bool succeeded = call();
            arm(false);
            return succeeded;
        } catch (const std::bad_alloc&) {
            arm(false);
            CHECK(kind_ == fault::allocation);
        } catch (const duraq::error& failure) {
            arm(false);
            CHECK_MESSAGE(std::string_view{failure.what()}.find("injected fault") != std::string_view::npos,
                          std::string{failure.what()});
        }
        return false;
    }

    /// Work must resume when the fault has ended. A sync may still have an earlier failure to report.
    void insist(const std::function<bool()>& call, int line = __builtin_LINE()) {
        CAPTURE(line);
        if (!attempt(call)) REQUIRE((struck() && (attempt(call) || attempt(call))));
    }

private:
    void arm(bool on) {
        armed_ = on;
        allocation_fault::armed = on && kind_ == fault::allocation;
    }

    fault kind_;
    std::int64_t left_;
    bool lasting_;
    bool armed_ = false;
    bool struck_ = false;
};

/// `script` returns what it ended with, and whether the fault struck. Each run must end like one without a fault.
void for_every_n(const std::function<std::pair<std::string, bool>(fault, std::int64_t, bool)>& script,
                 std::int64_t least_faults = 10) {
    const std::string expected = script(fault::allocation, -1, false).first;
    allocation_fault::strikes_in_lmdb = 0;
    for (const fault kind : {fault::storage_call, fault::allocation}) {
        std::int64_t nth = 1;
        for (bool struck = true; struck; ++nth) {
            for (const bool lasting : {false, true}) {
                CAPTURE(kind);
                CAPTURE(nth);
                CAPTURE(lasting);
                const auto outcome = script(kind, nth, lasting);
                REQUIRE(outcome.first == expected);
                struck = outcome.second;
            }
        }
        CHECK(nth > least_faults);
        fmt::print("{} failed in turn: {}\n", kind == fault::allocation ? "allocations" : "storage calls", nth - 2);
    }
    CHECK(allocation_fault::strikes_in_lmdb > static_cast<std::uint64_t>(least_faults));
}

// Each call is repeated if it fails, so one that had half happened would show in the result.
std::pair<std::string, bool> queue_script(fault kind, std::int64_t nth, bool lasting) {
    rig<> store{{.tiny = true}};
    store.options.log = nullptr;
    store.close();
    saboteur trouble{kind, nth, lasting, store.spy};
    const auto call = [&](const auto& action) { trouble.insist([&] { return action(), true; }); };
    std::optional<duraq::data_queue<int>> data;
    std::optional<duraq::event_queue<std::string>> events;
    const auto open = [&] {
        call([&] { store.reopen(); });
        call([&] { data = store->data_queue<int>(1, {20, duraq::discard::newest}); });
        call([&] { events = store->event_queue<std::string>(2, {3}); });
    };
    std::string seen;
    std::optional<duraq::data_value<int>> value;

    open();
    for (int number = 1; number <= 22; ++number) call([&] { data->push({number, 0, 1'000'000LL * number * number}); });
    const std::array<std::string, 2> alarms{std::string(100, 'a'), "b"};
    call([&] { events->push_all(alarms); });
    call([&] { store->sync(); });
    trouble.insist([&] { return store->commit(); });
    call([&] { events->push(alarms[0], duraq::event_key{1}); });
    call([&] { events->overwrite_newest(alarms[1]); });
    call([&] { store->atomically([&] { value = data->pop(), events->push(alarms[1]); }); });
    seen += notation(value);
    store.kill();
    open();
    call([&] { data->begin_restore(); });
    call([&] { data->resize(6); });
    call([&] { data->commit_restore(); });
    call([&] { value = data->pop(); });
    call([&] { (void)events->read(1); });
    call([&] { events->consume(1); });
    call([&] { store->sync(); });
    store.kill_and_reopen();
    return {fmt::format("{} {} | {} | {} | {} {}", seen, notation(value), notation(store->data_queue<int>(1).pop(99)),
                        notation(store->event_queue<std::string>(2).pop(99)), store->queues()[0], store->queues()[1]),
            trouble.struck()};
}

std::pair<std::string, bool> subscription_script(fault kind, std::int64_t nth, bool lasting) {
    server at;
    at.disk.options.log = nullptr;
    saboteur trouble{kind, nth, lasting, at.disk.spy};
    duraq::session_id session{};
    const auto start = [&] {
        at.launch();
        trouble.insist([&] { return at->restore().status == 0; });
        trouble.insist([&] { return session = at->open_session(alice), true; });
    };
    constexpr std::uint32_t id = 7;
    std::vector<server::response> replies;
    const auto publish = [&](std::uint32_t acknowledged) {
        if (acknowledged != 0) trouble.insist([&] { return at->acknowledge(session, {id, acknowledged}) == 0; });
        replies.clear();
        for (int turn = 0; turn < 8 && replies.empty(); ++turn, at.pass_ms(1000)) {
            if (at->needs_request(session)) trouble.insist([&] { return at->publish(session, 0), true; });
            trouble.attempt([&] { return at.disk->store().commit(); });
            trouble.attempt([&] { return replies = at->poll(), true; });
            std::erase_if(replies, [](const server::response& reply) { return reply.message.is_keep_alive(); });
        }
        REQUIRE(replies.size() == 1);
        CHECK(replies[0].message.sequence_number == acknowledged + 1);
        return notation(replies[0]) + " ";
    };

    start();
    trouble.insist(
        [&] { return at->adopt_subscription(session, {.id = id, .settings = {.max_notifications = 2}}).status == 0; });
    trouble.insist([&] { return at->set_subscription_durable(session, id, 1).status == 0; });
    for (const std::uint32_t item : {1U, 2U})
        trouble.insist(
            [&] { return at->create_item(session, id, {.id = item, .settings = {.queue_size = 9}}).status == 0; });
    trouble.insist([&] { return at->set_triggering(session, id, 1, std::array{2U}).status == 0; });
    for (const double value : {1, 2, 3, 4, 5}) trouble.insist([&] { return at->sample(id, 1, {value}) == 0; });
    trouble.insist([&] { return at->delete_item(session, id, 2) == 0; });
    std::string seen = publish(0);
    at.kill();
    start();
    trouble.insist([&] { return at->transfer(session, id, false).status == 0; });
    trouble.insist([&] { return at->republish(session, id, 1).value == replies[0].message; });
    // A message ends early at a value that cannot be read.
    for (std::uint32_t number = 1; number < 4 && seen.find('5') == std::string::npos; ++number) seen += publish(number);
    // A sample that was refused and then repeated carries a mark.
    std::erase(seen, '*');
    return {
        seen + fmt::format("{} queues, {} links", at.disk->store().queues().size(), at->find_item(id, 1)->links.size()),
        trouble.struck()};
}

// Two returns in a row, the second while the first one's session lingers.
std::pair<std::string, bool> return_script(fault kind, std::int64_t nth, bool lasting) {
    keeping_server at;
    at.disk.options.log = nullptr;
    at.start();
    saboteur trouble{kind, nth, lasting, at.disk.spy};
    const client first = at.connect({.max_notifications = 3});
    at.watch(first, "a");
    at.write("a", 1, 5);
    at.publish(first.session);
    at.kill_and_start();

    const auto watch = [&](const client& who, std::uint32_t id, const char* node) {
        const duraq::item_record wanted{.id = id, .target = {.node = node}};
        trouble.insist([&] { return at->create_item(who.session, who.id, wanted).status == 0; });
    };
    const client second = at.connect({.max_notifications = 1});
    watch(second, 100, "a");
    const std::uint32_t number = at.next_message(second).message.sequence_number;
    trouble.insist([&] { return at->acknowledge(second.session, {second.id, number}) == 0; });
    at.next_message(second);
    trouble.insist([&] { return at->channel_closed(second.session) == 0; });
    const client third = at.connect();
    watch(third, 101, "a");
    watch(third, 102, "b");
    at.write("b", 11, 12);
    const duraq::item_settings slower{.sampling_interval_ms = 10};
    trouble.insist([&] { return at->modify_item(third.session, third.id, 101, slower).status == 0; });
    trouble.insist([&] { return at.disk->store().commit(), true; });
    trouble.insist([&] { return at->delete_item(third.session, third.id, 102) == 0; });
    at.kill_and_start();
    return {at.visit("a") + " | " + at.visit("b"), trouble.struck()};
}

// The backlogs of two durable subscriptions move to one recording, as those of format 2 do.
std::pair<std::string, bool> upgrade_script(fault kind, std::int64_t nth, bool lasting) {
    keeping_server at;
    at.disk.options.log = nullptr;
    const duraq::keep_rule rule = std::exchange(at.limits.keep, {});
    at.start();
    for (const int first : {1, 3}) {
        const auto session = at->open_session(alice);
        const client old{session, at.subscribe(session, true, {.max_notifications = 2})};
        const auto item = at.watch(old, at.item_for("a", {.queue_size = 9}));
        for (int value = first; value <= 5; ++value) at->sample(old.id, item, {1.0 * value, 0, value, value});
        at.publish(session);
    }
    at.limits.keep = rule;
    saboteur trouble{kind, nth, lasting, at.disk.spy};
    at.launch();
    trouble.attempt([&] { return static_cast<bool>(at->restore()); });
    at.kill_and_start();
    std::string seen = at.visit("a");
    // A report of downtime that was refused, and then repeated, carries a mark.
    if (seen.ends_with("down*")) seen.pop_back();
    return {seen, trouble.struck()};
}

} // namespace

TEST_SUITE_BEGIN("nth_failure");

TEST_CASE("queues: a failed call changes nothing, and works when it is repeated") {
    CHECK(queue_script(fault::allocation, -1, false).first.starts_with("1 2 | 3 4 5 6 22* | eb eb eb |"));
    for_every_n(queue_script);
}

TEST_CASE("subscriptions: a failed service changes nothing, and works when it is repeated") {
    CHECK(subscription_script(fault::allocation, -1, false).first == "1 2 3 4 5 1 queues, 0 links");
    for_every_n(subscription_script);
}

TEST_CASE("a failed service of a kept client loses nothing, and works when it is repeated") {
    CHECK(return_script(fault::allocation, -1, false).first == "2 3 4 5 down | 11 12 down");
    for_every_n(return_script, 1);
}

TEST_CASE("a move to recordings that fails at any point goes on at the next start") {
    CHECK(upgrade_script(fault::allocation, -1, false).first == "1 2 3 4 5 down");
    for_every_n(upgrade_script, 3);
}

TEST_CASE("after a failed commit LMDB can be read, also if there was no memory to open it again") {
    const std::string too_large(2U << 20U, 'x');
    const duraq::storage_write kept{.key = "a", .value = "kept"};
    const duraq::storage_write refused{.key = "b", .value = too_large};
    const scratch place;
    duraq::lmdb_storage storage{place.root(), {.map_bytes = 1U << 20U}};
    storage.apply({&kept, 1});
    const std::uint64_t strikes_before = allocation_fault::strikes_in_lmdb;
    probe spy;
    for (std::int64_t nth = 1;; ++nth) {
        CAPTURE(nth);
        saboteur trouble{fault::allocation, nth, true, spy};
        CHECK(!trouble.attempt([&] { return has_room_for([&] { storage.apply({&refused, 1}); }); }));
        CHECK(storage.get("a") == "kept");
        CHECK(storage.reserve(0).used_bytes > 0);
        if (!trouble.struck()) break;
    }
    CHECK(allocation_fault::strikes_in_lmdb > strikes_before);
}

TEST_SUITE_END();
