#include "support/kept_plant.hpp"
#include "support/server.hpp"

#include <duraq/maintenance/detail/observed_store.hpp>

using namespace testing;
using namespace std::chrono_literals;

namespace {

std::string metrics_of_stopped(const std::string& path) {
    const duraq::detail::observed_store store{path};
    return duraq::detail::prometheus_text{store.look()}.text;
}

std::array<double, 3> losses_in(const std::string& text) {
    return {metric(text, R"(kept_lost_values_total{cause="overflow",)"),
            metric(text, R"(kept_lost_values_total{cause="expiry",)"),
            metric(text, R"(kept_lost_values_total{cause="refusal",)")};
}

} // namespace

TEST_SUITE_BEGIN("recording_metrics");

TEST_CASE("each loss is counted under its cause, and the counts outlast the recording and the run") {
    const scratch place;
    std::optional<kept_plant> plant{place / "store"};
    CHECK(losses_in(plant->metrics()) == std::array<double, 3>{0, 0, 0});
    plant->visit("alice", "urn:historian", "Level");
    plant->sample("Level", 130);
    plant->pass(1s);
    CHECK(losses_in(plant->metrics()) == std::array<double, 3>{30, 0, 0});
    CHECK(metric(plant->metrics(), "dropped_values{") == 30);
    plant->pass(11h);
    plant->pass(9000h);
    const std::string text = plant->metrics();
    CHECK(metric(text, "recordings{") == 0);
    CHECK(losses_in(text) == std::array<double, 3>{30, 100, 0});
    plant.reset();
    CHECK(losses_in(metrics_of_stopped(place / "store")) == losses_in(text));
    CHECK(losses_in(plant.emplace(place / "store").metrics()) == losses_in(text));
}

TEST_CASE("values that a full store refuses are counted as lost") {
    const scratch place;
    duraq::subscription_store<std::string, std::string> store{
        {true}, place / "store", {.quota_bytes = 4U << 20U, .log = nullptr}};
    recording_host<decltype(store)> host;
    REQUIRE(duraq::restore(store, host));
    std::uint32_t id = 0;
    duraq::recorder recordings{store,
                               {.keep = [](const duraq::identity& /*who*/) { return duraq::keep_terms{}; },
                                .on_sampling = [&](const auto& /*owner*/, const auto& record) { id = record.id; }}};
    duraq::kept_item{recordings, {1, 1}}.connect(std::make_shared<duraq::kept_session>(duraq::kept_session{alice}));
    CHECK_THROWS_AS(recordings.sample(id, {.value = std::string(3U << 20U, 'x')}), duraq::error);
    recordings.poll();
    CHECK(losses_in(duraq::prometheus_metrics(store.store())) == std::array<double, 3>{0, 0, 1});
}

TEST_CASE("the counts of losses never fall, whoever reads them and however the server stops") {
    const scratch place;
    dice luck{22};
    std::string path = place / "store";
    std::optional<kept_plant> plant{path};
    std::array<double, 3> seen{};
    const auto note = [&](const std::string& text) {
        const auto now = losses_in(text);
        CHECK(std::ranges::equal(now, seen, std::greater_equal{}));
        seen = now;
    };
    for (int step = 0; step < 40; ++step) {
        CAPTURE(step);
        const std::string node = fmt::format("Tag{}", luck.below(3));
        plant->visit(luck.one_in(2) ? "alice" : "bob", "urn:historian", node);
        plant->sample(node, static_cast<int>(luck.below(150)));
        plant->pass(std::chrono::hours{luck.below(8)});
        const std::string image = place / fmt::format("killed-{}", step);
        plant->copy_to(image);
        note(metrics_of_stopped(image));
        if (luck.one_in(4)) path = image;
        if (path == image || luck.one_in(6)) plant.emplace(path);
        note(plant->metrics());
    }
    CHECK((seen[0] > 0 && seen[1] > 0));
}

TEST_CASE("the gauges follow a client that leaves, and after a kill nobody is connected") {
    const scratch place;
    kept_plant plant{place / "store"};
    auto historian = plant.connect("alice", "urn:historian", "Level");
    plant.sample("Level", 40);
    plant.pass(20h);
    std::string text = plant.metrics();
    CHECK(metric(text, R"(kept_away_readers{subscription="2",owner="alice",)") == 0);
    CHECK(metric(text, "kept_lifetime_used_ratio{") == 0);
    CHECK(metric(text, "kept_fill_ratio{") == 0.4);
    CHECK(metric(text, "subscription_connected{") == 1);

    plant.copy_to(place / "killed");
    text = metrics_of_stopped(place / "killed");
    CHECK(metric(text, "kept_away_readers{") == 1);
    CHECK(metric(text, "kept_lifetime_used_ratio{") == 0);
    CHECK(metric(text, "subscription_connected{") == 0);
    CHECK(metric(text, "subscription_last_seen_timestamp_seconds{") == 1'767'225'600 + (20 * 3600));
    CHECK(metric(text, "subscription_expiry_timestamp_seconds{") == -1);

    historian.reset();
    plant.pass(9h);
    text = plant.metrics();
    CHECK(metric(text, "kept_away_readers{") == 1);
    CHECK(metric(text, "absent_clients{") == 1);
    CHECK(metric(text, "kept_lifetime_used_ratio{") == 0.9);
    CHECK(metric(text, "subscription_expiry_timestamp_seconds{") > 0);
}

TEST_CASE("what only a spare bookmark holds is not at risk") {
    const scratch place;
    kept_plant plant{place / "store"};
    plant.visit("alice", "urn:container-1", "Level");
    const auto heir = plant.connect("alice", "urn:container-2", "Level");
    for (int round = 0; round < 3; ++round) {
        plant.sample("Level", 60);
        plant.drain(heir);
    }
    plant.pass(9h);
    REQUIRE(plant.store().queues().at(0).size == 100);
    const std::string text = plant.metrics();
    for (const char* series : {"kept_away_readers{", "kept_lifetime_used_ratio{", "kept_fill_ratio{", "absent_clients{",
                               "backlog_values{", "backlog_bytes{", "fill_ratio{", "queue_fill_ratio{",
                               "dropped_values{", "oldest_value_age_seconds{", "kept_lost_values_total{"})
        CHECK_MESSAGE(metric(text, series) == 0, series);
    plant.sample("Level", 5);
    CHECK(metric(plant.metrics(), "kept_fill_ratio{") == 0.05);
}

TEST_CASE("a kept client's own subscription is never absent") {
    server at;
    at.limits.keep = [](const duraq::identity& /*who*/) { return duraq::keep_terms{}; };
    at.start();
    const auto first = at->open_session(alice);
    const std::uint32_t lingering = at.subscribe(first, false);
    at.monitor(first, lingering);
    at->close_session(first, false);
    at.settle();
    CHECK(metric(duraq::prometheus_metrics(at.disk->store()), "absent_clients{") == 1);
    const auto second = at->open_session(alice);
    at.monitor(second, at.subscribe(second, false));
    at.settle();
    REQUIRE(at.disk->find_subscription(lingering));
    const std::string text = duraq::prometheus_metrics(at.disk->store());
    CHECK(metric(text, "absent_clients{") == 0);
    CHECK(metric(text, "kept_away_readers{") == 0);
    CHECK(text.find(fmt::format("subscription=\"{}\"", lingering)) == std::string::npos);
}

TEST_CASE("metrics show the latest records without a commit, and also while commits fail") {
    server at;
    at.limits.keep = [](const duraq::identity& /*who*/) { return duraq::keep_terms{}; };
    at.start();
    const auto session = at->open_session(alice);
    at.monitor(session, at.subscribe(session, false));
    at.disk->save_subscription({.id = 99});
    at.settle();
    at->close_session(session, false);
    at.disk->erase_subscription(99);
    const std::uint64_t commits = at.disk->store().statistics().commits;
    CHECK(metric(duraq::prometheus_metrics(at.disk->store()), "kept_away_readers{") == 1);
    CHECK(metric(duraq::prometheus_metrics(at.disk->store()), "subscriptions{") == 2);
    CHECK(at.disk->store().statistics().commits == commits);
    at.disk.spy.fail_writes = true;
    CHECK_FALSE(at.disk->store().commit());
    CHECK(metric(duraq::prometheus_metrics(at.disk->store()), "kept_away_readers{") == 1);
}

TEST_CASE("the number of series is bounded, and fuller users do not hide one that is away") {
    const scratch place;
    kept_plant plant{place / "store"};
    std::vector<kept_plant::client> clients;
    const auto series_with = [&](std::size_t users) {
        while (clients.size() < users)
            clients.push_back(plant.connect(std::to_string(clients.size()), "urn:a", "Level"));
        plant.sample("Level", 10);
        return std::ranges::count(plant.metrics(), '\n');
    };
    CHECK(series_with(25) == series_with(60));
    plant.visit("late", "urn:a", "Flow");
    plant.pass(5h);
    const std::string text = plant.metrics();
    CHECK(metric(text, "kept_users{") == 61);
    CHECK(metric(text, "kept_away_readers{") == 1);
    CHECK(metric(text, "kept_lifetime_used_ratio{") == 0.5);
}

TEST_SUITE_END();
