#include "../../benchmarks/contenders/adapter_doubles.hpp"
#include "../../examples/support/temporary_directory.hpp"

#include <duraq/maintenance/archive.hpp>
#include <duraq/open62541.h>
#include <duraq/open62541/detail/codec.hpp>
#include <duraq/open62541/options.hpp>

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace duraq::open62541::detail::c_api {
options options_from(const duraq_options* caller_options);
}

namespace {

using namespace std::chrono_literals;
using duraq::open62541::detail::c_api::options_from;

std::string text_of(const UA_String& text) {
    return {reinterpret_cast<const char*>(text.data), text.length};
}

duraq::identity user(const std::string& name) {
    return {.token = duraq::token_type::user_name, .user_id = name};
}

/// The options that are on, in the order of `c_switches`.
std::array<bool, 7> switches_of(const duraq::open62541::options& options) {
    return {options.continue_on_restore_failure,
            options.allow_insecure_transfer,
            options.report_downtime,
            options.store.commits == duraq::commit_mode::every_change,
            options.store.when_busy == duraq::when_busy::refuse,
            options.store.when_full == duraq::when_full::refuse,
            options.store.skip_damaged_blocks};
}

constexpr std::array c_switches{&duraq_options::continue_on_restore_failure,
                                &duraq_options::allow_insecure_transfer,
                                &duraq_options::report_downtime,
                                &duraq_options::commit_every_change,
                                &duraq_options::refuse_when_busy,
                                &duraq_options::refuse_when_full,
                                &duraq_options::skip_damaged_blocks};

std::array<std::uint64_t, 6> numbers_of(const duraq::open62541::options& options) {
    return {options.max_durable_notification_queue_size,
            options.max_durable_event_queue_size,
            options.max_durable_subscription_lifetime_hours,
            static_cast<std::uint64_t>(options.store.commit_interval.count()),
            options.store.memory_budget_bytes,
            options.store.quota_bytes};
}

/// A server that is never started.
struct site {
    examples::temporary_directory directory;
    std::string store = directory / "store";
    std::unique_ptr<UA_Server, decltype([](UA_Server* one) { UA_Server_delete(one); })> server{UA_Server_new()};

    UA_StatusCode enable(const duraq_options* options = nullptr) const {
        return duraq_enable_durable_subscriptions(server.get(), store.c_str(), options);
    }
};

void check_failure(UA_StatusCode outcome, std::string_view name, std::string_view phrase) {
    const std::string text = duraq_last_error();
    CAPTURE(text);
    CHECK(std::string{UA_StatusCode_name(outcome)} == std::string{name});
    CHECK(text.find(phrase) != std::string::npos);
}

} // namespace

TEST_CASE("the benchmark stores a Double as the adapter does") {
    namespace adapter = duraq::open62541::detail;
    const site host;
    adapter::store_type store{{}, [&] { return duraq::detail::any_storage{duraq::lmdb_storage{host.store}}; }};
    double reading = 35.57;
    UA_DataValue sample{};
    UA_Variant_setScalar(&sample.value, &reading, &UA_TYPES[UA_TYPES_DOUBLE]);
    sample.hasValue = sample.hasSourceTimestamp = sample.hasServerTimestamp = true;
    const auto stored = adapter::codec{host.server.get(), store}.save_value(sample);
    CHECK(stored.value.bytes == bench::adapter_doubles::value_for(reading).bytes);
}

TEST_CASE("no options, and options of zero, are the defaults of C++") {
    const duraq_options zero = DURAQ_OPTIONS_INIT;
    for (const auto& made : {options_from(nullptr), options_from(&zero)}) {
        CHECK(numbers_of(made) == numbers_of({}));
        CHECK(switches_of(made) == switches_of({}));
        CHECK(made.store.log);
        CHECK_FALSE((made.store.on_synced || made.session_context || made.issued_user_id || made.keep));
    }
}

TEST_CASE("each number and each switch reaches its own option") {
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.max_durable_notification_queue_size = 1;
    given.max_durable_event_queue_size = 2;
    given.max_durable_subscription_lifetime_hours = 3;
    given.commit_interval_ms = 4;
    given.memory_budget_bytes = 5;
    given.quota_bytes = 6ULL << 32U;
    CHECK(numbers_of(options_from(&given)) == std::array<std::uint64_t, 6>{1, 2, 3, 4, 5, 6ULL << 32U});

    for (std::size_t on = 0; on < c_switches.size(); ++on) {
        given = DURAQ_OPTIONS_INIT;
        given.*c_switches[on] = true;
        std::array<bool, c_switches.size()> expected{};
        expected[on] = true;
        CHECK(switches_of(options_from(&given)) == expected);
    }
}

TEST_CASE("an older program's options end early, and what follows them is not read") {
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.size = offsetof(duraq_options, quota_bytes);
    given.max_durable_event_queue_size = 7;
    given.quota_bytes = 1;
    const auto made = options_from(&given);
    CHECK(made.max_durable_event_queue_size == 7);
    CHECK(made.store.quota_bytes == 0);
    CHECK(site{}.enable(&given) == UA_STATUSCODE_GOOD);
}

TEST_CASE("a newer program's options are accepted unless they set a new member") {
    struct {
        duraq_options known = DURAQ_OPTIONS_INIT;
        std::uint64_t added = 0;
    } given;
    given.known.size = sizeof given;
    given.known.max_durable_event_queue_size = 7;
    CHECK(options_from(&given.known).max_durable_event_queue_size == 7);
    given.added = 1ULL << 63U;
    check_failure(site{}.enable(&given.known), "BadNotSupported", "only a newer duraq");
}

TEST_CASE("a size that no struct has is refused") {
    const site place;
    for (const std::uint32_t size : {0U, 13U, 1U << 20U}) {
        duraq_options given{};
        given.size = size;
        check_failure(place.enable(&given), "BadInvalidArgument", "DURAQ_OPTIONS_INIT");
    }
}

TEST_CASE("listed users are kept on the largest terms, and the callback decides for the others") {
    std::string name = "historian";
    const std::array<const char*, 4> users{"scada", name.c_str(), "0a:b1", nullptr};
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.keep_users = users.data();
    given.max_durable_event_queue_size = 3'000'000;
    const auto listed = options_from(&given).keep;
    given.context = &name;
    given.keep = [](void* context, const duraq_identity* client, duraq_keep_terms* terms) {
        terms->min_queue_size /= 2;
        terms->pace_speed = 3;
        terms->live_first = true;
        return text_of(client->user_id) == *static_cast<std::string*>(context);
    };
    const auto asking = options_from(&given).keep;
    name.replace(0, 1, "H");

    const auto terms_of = [](const std::optional<duraq::keep_terms>& terms) {
        return terms ? std::to_string(terms->lifetime.count()) + " " + std::to_string(terms->min_queue_size) : "none";
    };
    CHECK(terms_of(listed(user("historian"))) == "2592000 3000000");
    CHECK(terms_of(listed(user("scada"))) == "2592000 3000000");
    CHECK(terms_of(listed(user("Historian"))) == "none");
    CHECK(terms_of(listed(user(std::string{"scada\0x", 7}))) == "none");
    CHECK(terms_of(listed({})) == "none");
    CHECK(terms_of(asking(user("historian"))) == "2592000 3000000");
    CHECK(terms_of(asking(user("Historian"))) == "2592000 1500000");
    CHECK(terms_of(asking(user("other"))) == "none");

    CHECK(listed(user("scada")).value_or(duraq::keep_terms{.pace = {}}).pace == duraq::backlog_pace{});
    CHECK(asking(user("Historian")) ==
          duraq::keep_terms{std::chrono::days{30}, 1'500'000, duraq::backlog_pace{3}, true});
    CHECK(listed({duraq::token_type::certificate, "0AB1"}));

    const std::array<const char*, 2> anyone{"", nullptr};
    given.keep_users = anyone.data();
    check_failure(site{}.enable(&given), "BadInvalidArgument", "keep_users");
}

TEST_CASE("a session context is made from the whole identity, and freed once") {
    struct host {
        std::vector<std::string> calls;
        UA_StatusCode answer = UA_STATUSCODE_GOOD;
    } seen;
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.context = &seen;
    given.session_context = [](void* context, const duraq_identity* owner, void** made) {
        auto& [calls, answer] = *static_cast<host*>(context);
        CHECK(owner->token == UA_USERTOKENTYPE_CERTIFICATE);
        CHECK(owner->security == UA_MESSAGESECURITYMODE_SIGN);
        calls.push_back(text_of(owner->user_id) + " " + text_of(owner->application_uri));
        *made = &calls;
        return answer;
    };
    given.free_session_context = [](void* context, void* made) {
        CHECK(made == &static_cast<host*>(context)->calls);
        static_cast<host*>(context)->calls.emplace_back("freed");
        throw std::runtime_error{"from a callback that is written in C++"};
    };
    const auto make = options_from(&given).session_context;
    const duraq::identity owner{duraq::token_type::certificate, "AB12", "urn:client", duraq::security_mode::sign};

    CHECK(make(owner).get() == &seen.calls);
    seen.answer = UA_STATUSCODE_BADNOTFOUND;
    CHECK_THROWS_WITH(make(owner), "session_context returned BadNotFound");
    CHECK(seen.calls == std::vector<std::string>{"AB12 urn:client", "freed", "AB12 urn:client"});
}

TEST_CASE("an issued token's user id is copied") {
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.issued_user_id = [](void*, void* session_context) { return UA_STRING(static_cast<char*>(session_context)); };
    std::string name = "carol";
    CHECK(options_from(&given).issued_user_id(name.data()) == "carol");
    CHECK(options_from(&given).issued_user_id(nullptr).empty());
}

TEST_CASE("the log gets each level, and a line that ends in a zero byte") {
    std::vector<std::pair<UA_LogLevel, std::string>> lines;
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.context = &lines;
    given.log = [](void* context, UA_LogLevel level, const char* text) {
        static_cast<decltype(lines)*>(context)->emplace_back(level, text);
    };
    for (const auto level : {duraq::log_level::info, duraq::log_level::warning, duraq::log_level::error})
        options_from(&given).store.log(level, std::string_view{"line and more", 4});
    CHECK(lines ==
          decltype(lines){{UA_LOGLEVEL_INFO, "line"}, {UA_LOGLEVEL_WARNING, "line"}, {UA_LOGLEVEL_ERROR, "line"}});
}

TEST_CASE("callbacks that throw do no harm") {
    std::atomic<int> syncs = 0;
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.context = &syncs;
    given.log = [](void*, UA_LogLevel, const char*) { throw 1; };
    given.on_synced = [](void* context) { throw ++*static_cast<std::atomic<int>*>(context); };
    CHECK(site{}.enable(&given) == UA_STATUSCODE_GOOD);
    CHECK(syncs > 0);
}

TEST_CASE("each failure has its status code and its text, and the server can try again") {
    site place;
    check_failure(duraq_enable_durable_subscriptions(nullptr, place.store.c_str(), nullptr), "BadInvalidArgument",
                  "need a server");
    check_failure(duraq_enable_durable_subscriptions(place.server.get(), nullptr, nullptr), "BadInvalidArgument",
                  "need a directory");
    duraq_options given = DURAQ_OPTIONS_INIT;
    given.quota_bytes = 1;
    check_failure(place.enable(&given), "BadInvalidArgument", "quota_bytes");

    const std::string file = place.directory / "a\x1b[2Jfile";
    std::ofstream{file} << "text";
    check_failure(duraq_enable_durable_subscriptions(place.server.get(), file.c_str(), nullptr), "BadNotWritable",
                  "a\\x1b[2Jfile");
    std::thread{[] { CHECK(std::string{duraq_last_error()}.empty()); }}.join();

    REQUIRE(place.enable() == UA_STATUSCODE_GOOD);
    CHECK(std::string{duraq_last_error()}.empty());
    check_failure(place.enable(), "BadAlreadyExists", "has durable subscriptions already");
    site rival;
    rival.store = place.store;
    check_failure(rival.enable(), "BadAlreadyExists", place.store);
    place.server.reset();
    CHECK(rival.enable() == UA_STATUSCODE_GOOD);
}

TEST_CASE("the host lists and erases what a store holds, and gets its metrics") {
    const site place;
    const auto ignore = [](void*, const duraq_subscription_summary*, const duraq_item_summary*) {};
    check_failure(duraq_list_subscriptions(place.server.get(), ignore, nullptr), "BadInvalidState", "no durable");
    check_failure(duraq_erase_subscription(nullptr, 1), "BadInvalidState", "no durable");
    duraq::import_store(DURAQ_GOLDEN_ARCHIVE, place.store);
    const std::array<const char*, 2> users{"alice", nullptr};
    duraq_options options = DURAQ_OPTIONS_INIT;
    options.keep_users = users.data();
    options.log = [](void*, UA_LogLevel, const char*) {};
    REQUIRE(place.enable(&options) == UA_STATUSCODE_GOOD);
    const auto listed = [&] {
        std::string text;
        const auto add = [](void* lines, const duraq_subscription_summary* one, const duraq_item_summary* item) {
            *static_cast<std::string*>(lines) +=
                item != nullptr
                    ? fmt::format("{} {} ", item->id, text_of(item->node))
                    : fmt::format("{} {} kept={} connected={} expires={}: ", one->id, text_of(one->owner.user_id),
                                  one->kept, one->connected, one->expires > UA_DateTime_now());
        };
        REQUIRE(duraq_list_subscriptions(place.server.get(), add, &text) == UA_STATUSCODE_GOOD);
        return text;
    };
    const std::string absent = " alice kept=true connected=false expires=true: ";
    const std::string recordings = "4098" + absent;
    CHECK(listed() ==
          "1" + absent + "1 ns=1;s=Input 2 ns=1;s=Plant " + recordings + "4097 ns=1;s=Input 4098 ns=1;s=Plant ");
    UA_String metrics{};
    REQUIRE(duraq_prometheus_metrics(place.server.get(), &metrics) == UA_STATUSCODE_GOOD);
    const std::string text{text_of(metrics)};
    const std::size_t line = text.find("\nduraq_queues{store=");
    CHECK(text.substr(line, text.find('\n', line + 1) - line).ends_with("} 2"));
    UA_String_clear(&metrics);

    CHECK(duraq_erase_kept_item(place.server.get(), 1, 1) == UA_STATUSCODE_GOOD);
    check_failure(duraq_erase_kept_item(place.server.get(), 1, 1), "BadMonitoredItemIdInvalid", "no such item");
    CHECK(listed() == recordings + "4098 ns=1;s=Plant ");
    CHECK(duraq_erase_subscription(place.server.get(), 1) == UA_STATUSCODE_GOOD);
    check_failure(duraq_erase_subscription(place.server.get(), 1), "BadSubscriptionIdInvalid", "no such");
    CHECK(listed().empty());
}
