// What the upper layers do with readers' positions, through queue_handle.

#include "support/rig.hpp"

using namespace testing;

namespace positions {
namespace {

using duraq::detail::front_gap;
using duraq::detail::no_index;
using duraq::detail::queue_handle;
using duraq::detail::read_position;

const queue_handle& handle_of(const auto& queue) {
    return duraq::detail::queue_access::handle_of(queue);
}

struct excerpt {
    std::string text;
    read_position reached;
};

excerpt read_from(const queue_handle& handle, read_position from, std::uint64_t until = no_index,
                  duraq::read_limit limit = {}) {
    excerpt found{"", from};
    handle.read_from(from, until, limit, [&](duraq::detail::queue_view& view) {
        view.walk([&](const duraq::detail::entry& value, bool marker) {
            int number = 0;
            duraq::packed_serializer::unpack(value.word, number);
            found.text += (found.text.empty() ? "" : " ") + (marker ? "OVF" : std::to_string(number));
            return true;
        });
        found.reached = view.reached();
    });
    return found;
}

} // namespace

TEST_SUITE_BEGIN("positions");

TEST_CASE("any range can be read, in storage or in memory, and that moves nothing") {
    on_every_setup<rig<>>([](rig<>& store) {
        auto queue = store->event_queue<int>(1);
        const queue_handle& handle = handle_of(queue);
        push_range(queue, 0, 2999);
        store->commit();
        dice random{1};
        for (int round = 0; round < 50; ++round) {
            const std::uint64_t from = random.below(2998);
            const excerpt found = read_from(handle, {from}, from + 2);
            REQUIRE(found.text == fmt::format("{} {}", from, from + 1));
            REQUIRE(found.reached == read_position{from + 2});
        }
        CHECK(read_from(handle, {5}, no_index, {2}).text == "5 6");
        CHECK(read_from(handle, {5}, no_index, {.bytes = 24}).text == "5 6 7");
        CHECK(read_from(handle, {2999}).text == "2999");
        for (const std::uint64_t until : {4U, 5U}) CHECK(read_from(handle, {5}, until).text == "");
        CHECK(read_from(handle, {9999}).text == "");
        CHECK(queue.size() == 3000);
    });
}

TEST_CASE("reads that each go on from the position reached give every marker once") {
    rig<> store;
    auto queue = store->event_queue<int>(1, {3});
    push_range(queue, 0, 3);
    for (const int number : {4, 5}) queue.push(number), queue.mark_gap();
    const queue_handle& handle = handle_of(queue);
    CHECK(read_from(handle, {0}).text == "OVF 3 4 OVF 5 OVF");
    std::string text;
    for (excerpt step = read_from(handle, {0}, no_index, {1}); !step.text.empty();
         step = read_from(handle, step.reached, no_index, {1}))
        text += step.text + " ";
    CHECK(text == "OVF 3 4 OVF 5 OVF ");
}

TEST_CASE("a position carries the marker that its reader is spared") {
    rig<> store;
    auto queue = store->event_queue<int>(1, {2, duraq::discard::newest});
    const queue_handle& handle = handle_of(queue);
    push_range(queue, 0, 1);
    handle.open_reader("slow");
    const auto fast = handle.open_reader("fast", read_position{2});
    queue.push(2);
    const excerpt found = read_from(handle, fast.status().at);
    CHECK(found.text == "2");
    handle.move_reader("fast", found.reached);
    CHECK_FALSE(fast.status().has_data);
}

TEST_CASE("a reader is opened anywhere, and moves in both directions") {
    on_every_setup<rig<>>([](rig<>& store) {
        {
            auto queue = store->data_queue<int>(1);
            const queue_handle& handle = handle_of(queue);
            push_range(queue, 0, 2999);
            handle.open_reader("acknowledged", read_position{10});
            CHECK(handle.status().head == 10);
            const auto sent = handle.open_reader("sent", read_position{9999});
            CHECK(handle.open_reader("sent", read_position{20}).status().at == read_position{3000});
            handle.move_reader("sent", {20}, 4);
            CHECK(notation(queue.reader("sent").pop()) == "20");
            handle.move_reader("acknowledged", {9999});
            CHECK(handle.status().head == 21);
            // What has gone does not come back.
            handle.move_reader("sent", {15});
            CHECK(sent.status().info == duraq::reader_info{"sent", 2979, 10});
            check_error(duraq::errc::invalid_state, {"'other'"}, [&] { handle.move_reader("other", {30}); });
        }
        store.kill_and_reopen();
        auto queue = store->data_queue<int>(1);
        const auto all = handle_of(queue).readers();
        REQUIRE(all.size() == 2);
        CHECK((all[0].at == read_position{3000} && !all[0].has_data));
        CHECK((all[1].at == read_position{15} && all[1].has_data));
        CHECK(notation(queue.reader("sent").pop()) == "21*");
        handle_of(queue).move_reader("sent", {30, front_gap::present});
        CHECK(notation(queue.reader("sent").pop()) == "30*");
        CHECK(queue.reader("sent").missed() == 10);
    });
}

TEST_SUITE_END();

} // namespace positions
