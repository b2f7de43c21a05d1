// Making, using and printing queue handles.

#include "support/rig.hpp"

using namespace testing;
using duraq::errc;

namespace {

/// A stack's own class.
struct reading {
    float number = 0;
    std::uint32_t quality = 0;
    std::string note;
};

} // namespace

template <>
struct duraq::data_value_traits<reading> {
    using payload_type = float;
    static data_value<float> to_data_value(const reading& own) {
        return {.value = own.number, .status = own.quality, .diagnostics = own.note};
    }
    static reading from_data_value(data_value<float>&& value) {
        return {value.value, value.status, std::move(value.diagnostics)};
    }
};

TEST_SUITE_BEGIN("handles");

TEST_CASE("a factory makes durable and ordinary queues of one type") {
    const scratch directory;
    {
        duraq::store store{directory.root()};
        const duraq::queue_factory factory{store};
        CHECK(factory.supports_durable_queues());
        for (const bool durable : {false, true}) {
            duraq::data_queue<int> queue = factory.data_queue<int>(durable ? 1 : 2, durable, {.capacity = 5000});
            push_range(queue, 1, 20'000);
            CHECK(queue.durable() == durable);
            CHECK(notation(queue.pop(2)) == "15001* 15002");
        }
    }
    const auto stored = duraq::store{directory.root()}.queues();
    REQUIRE(stored.size() == 1);
    CHECK(stored[0].id == 1);

    duraq::basic_store<duraq::policies<duraq::memory_storage>> in_memory{duraq::memory_storage{}};
    CHECK_FALSE(duraq::basic_queue_factory{in_memory}.supports_durable_queues());
    const duraq::queue_factory bare;
    CHECK_FALSE(bare.supports_durable_queues());
    CHECK(bare.event_queue<int>(1, false).empty());
    check_error(errc::not_supported, {"outlives the process"}, [&] { (void)bare.event_queue<int>(1, true); });
}

TEST_CASE("traits let a stack queue its own class") {
    rig<> store;
    auto queue = store->data_queue<reading>(1, {.capacity = 2, .keep_diagnostics = true});
    for (const float number : {1.0F, 2.5F, 3.0F}) queue.push({number, 0x40000000, std::string(100, 'n')});
    const reading first = *queue.pop();
    CHECK(first.number == 2.5F);
    CHECK(first.quality == 0x40000480);
    CHECK(first.note == std::string(100, 'n'));
}

TEST_CASE("a handle that outlives its store, or was moved from, gets an error") {
    rig<> store;
    auto queue = store->data_queue<int>(1);
    check_error(errc::in_use, {"queue 1", "already open"}, [&] { (void)store->data_queue<int>(1); });
    auto moved = std::move(queue);
    check_error(errc::invalid_state, {"moved from"},
                [&] { queue.pop(); }); // NOLINT(bugprone-use-after-move): the point
    moved.begin_restore();
    store.reopen();
    check_error(errc::closed, {fs::path{store.path()}.make_preferred().string(), "closed"}, [&] { moved.push({}); });
    check_error(errc::closed, {}, [&] { moved.pop(); });
    check_error(errc::closed, {}, [&] { (void)moved.size(); });
    moved.commit_restore();
    moved.abort_restore();
}

TEST_CASE("values and statistics are formatted as plain text") {
    const duraq::data_value<std::string> sample{"a\x1b[2J\né", 0x480, 0, 116'444'736'000'000'001};
    CHECK(fmt::format("{}", sample) ==
          R"("a\x1b[2J\x0aé" status=0x00000480 (overflow) source=1601-01-01T00:00:00.0000000Z )"
          "server=1970-01-01T00:00:00.0000001Z");
    CHECK(fmt::format("{}", duraq::queued_event<std::vector<int>>{{1, 2}, -1}) ==
          "[1, 2] time=1600-12-31T23:59:59.9999999Z");
    CHECK(fmt::format("{:>7}", duraq::discard::newest) == " newest");

    rig<> store;
    auto queue = store->data_queue<double>(7, {.capacity = 2});
    push_range(queue, 1, 3);
    queue.pop();
    CHECK(fmt::format("{}", store->queues().at(0)) ==
          "data queue 7 type=float64 serializer=packed size=1 capacity=2 discard=oldest "
          "keep_diagnostics=false sampling_interval_ticks=0 dropped=1 overwritten=0 duplicates=0");
    CHECK(fmt::format("{}", store->statistics()).starts_with("queues=1 pushed=3 consumed=1 dropped=1 commits=0"));
}

TEST_SUITE_END();
