#include "support/kept_plant.hpp"
#include "support/server.hpp"
#include "support/soak.hpp"

#include <duraq/maintenance/detail/observed_store.hpp>

using namespace testing;
using namespace std::chrono_literals;

namespace {

namespace keys = duraq::detail::keys;

constexpr duraq::keep_terms roomy_terms{10h, 100'000, std::nullopt};

/// Flips a bit in the record with this key.
void spoil_record(const std::string& path, const std::string& key) {
    duraq::lmdb_storage storage{path};
    std::string value = storage.get(key).value();
    value.front() ^= 1;
    storage.apply(std::array{duraq::storage_write{.key = key, .value = value}});
}

std::vector<std::string> keys_from(const std::string& path, std::string_view from, std::string_view to) {
    std::vector<std::string> found;
    duraq::lmdb_storage{path}.scan(from, to, [&](auto key, auto /*value*/) { return found.emplace_back(key), true; });
    return found;
}

bool mentions(const std::vector<std::string>& findings, std::string_view phrase) {
    return std::ranges::any_of(findings, [&](const std::string& one) { return one.find(phrase) != std::string::npos; });
}

/// The values that a client gets, as ranges: "1-3 *7-9". A star is a gap mark. Reports of a stop are left out.
std::string ranges_in(const std::vector<duraq::data_value<double>>& values) {
    std::string text;
    double last = -1;
    bool is_marked = false;
    for (const auto& one : values) {
        is_marked = is_marked || one.overflow();
        if (one.value == 0) continue;
        if (one.value != last + 1 || is_marked)
            text += fmt::format("{}{}{}-", last > 0 ? fmt::format("{} ", last) : "", is_marked ? "*" : "", one.value);
        last = one.value;
        is_marked = false;
    }
    return text + (last > 0 ? fmt::format("{}", last) : "") + (is_marked ? "*" : "");
}

/// A closed store. Alice has the nodes Level and Flow, and bob has Level. Level has had 6,000 values, of which alice's
/// "urn:fast" has had 4,000, her "urn:slow" 1,000, and bob none. Flow has had 10, of which alice has had none.
class two_users {
public:
    two_users() {
        {
            kept_plant plant{path, roomy_terms};
            auto fast = plant.connect("alice", "urn:fast", "Level");
            auto slow = plant.connect("alice", "urn:slow", "Level");
            plant.visit("alice", "urn:fast", "Flow");
            plant.visit("bob", "urn:bob", "Level");
            plant.sample("Flow", 10);
            for (int count = 500; count <= 6000; count += 500) {
                plant.sample("Level", 500);
                if (count <= 4000) plant.drain(fast);
                if (count <= 1000) plant.drain(slow);
                plant.store().commit();
            }
        }
        const duraq::detail::observed_store store{path};
        const auto queues = duraq::detail::transaction{store.source()}.queues();
        level = queues.at(0);
        flow = queues.at(1);
    }

    /// What that client gets from a server on `store`, which stays as it is.
    [[nodiscard]] static std::string gets(const std::string& store, const std::string& user,
                                          const std::string& application, const std::string& node = "Level") {
        const scratch place;
        copy_files(store, place.root());
        kept_plant plant{place.root(), roomy_terms};
        return ranges_in(plant.drain(plant.connect(user, application, node)));
    }

    [[nodiscard]] std::vector<std::string> salvage() const { return duraq::salvage_store(path, copy); }

    scratch place;
    std::string path = place / "store";
    std::string copy = place / "copy";
    /// Alice's.
    duraq::detail::queue_image level;
    duraq::detail::queue_image flow;
};

/// A kept client with SetSubscriptionDurable. It has acknowledged the values up to 10, and been sent 11 to 20.
class unacknowledged_message {
public:
    unacknowledged_message() {
        at.limits.keep = [](const duraq::identity& /*who*/) { return roomy_terms; };
        at.start();
        const auto session = at->open_session(alice);
        id = at.subscribe(session, true, {.max_notifications = 10});
        const auto item = at.monitor(session, id);
        dice luck{1};
        for (int value = 1; value <= 6000; ++value) {
            // Irregular times do not pack, so these fill several blocks.
            at->sample(id, item, {.value = 1.0 * value, .source_time = luck.below(1U << 30U)});
            if (value == 40) at.publish(session, {{id, at.publish(session).message.sequence_number}});
            if (value % 500 == 0) at.disk->store().commit();
        }
        at.stop();
    }

    /// What follows on `store` when the client acknowledges that message.
    std::vector<duraq::data_value<double>> rest_in(const std::string& store) {
        at.disk.location = store;
        at.start();
        const auto session = at.take_over(id);
        REQUIRE(at->acknowledge(session, {id, 2}) == 0);
        std::vector<duraq::data_value<double>> values;
        for (int quiet = 0; quiet < 2;) {
            const auto message = at.publish(session).message;
            quiet += message.is_keep_alive() ? 1 : 0;
            for (const auto& one : message.data_changes) values.push_back(one.content);
            std::ignore = at->acknowledge(session, {id, message.sequence_number});
        }
        at.stop();
        return values;
    }

    server at;
    std::uint32_t id = 0;
};

/// Each way to rewrite a whole store, which returns the path of the result.
std::string rewritten(std::string_view way, const std::string& path, const scratch& place) {
    std::string copy = place / std::string{way};
    if (way == "import") {
        duraq::export_store(path, place / "archive");
        duraq::import_store(place / "archive", copy);
    } else if (way == "salvage") {
        CHECK(duraq::salvage_store(path, copy).empty());
    } else {
        fs::copy(path, copy);
        duraq::compact_store(copy);
    }
    CHECK(duraq::verify_store(copy).empty());
    return copy;
}

} // namespace

TEST_SUITE_BEGIN("recording_copies");

TEST_CASE("an archive, a salvage and compacting keep each client's place") {
    const two_users store;
    CHECK(duraq::verify_store(store.path).empty());
    for (const std::string way : {"import", "salvage", "compact"}) {
        CAPTURE(way);
        const std::string copy = rewritten(way, store.path, store.place);
        CHECK(two_users::gets(copy, "alice", "urn:fast") == "4001-6000");
        CHECK(two_users::gets(copy, "alice", "urn:slow") == "1001-6000");
        CHECK(two_users::gets(copy, "alice", "urn:fast", "Flow") == "1-10");
        CHECK(two_users::gets(copy, "bob", "urn:bob") == "1-6000");
    }
}

TEST_CASE("copies of a killed server's store keep the backlog and the counts of losses, and mark their end") {
    const scratch place;
    kept_plant plant{place / "store"};
    const auto connected = plant.connect("alice", "urn:historian", "Level");
    plant.sample("Level", 130);
    plant.pass(1s);
    plant.copy_to(place / "killed");
    for (const std::string way : {"import", "salvage"}) {
        CAPTURE(way);
        kept_plant copy{rewritten(way, place / "killed", place), roomy_terms};
        CHECK(metric(copy.metrics(), "kept_lost_values_total{cause=\"overflow\"") == 30);
        CHECK(ranges_in(copy.drain(copy.connect("alice", "urn:historian", "Level"))) == "*31-130*");
    }
}

TEST_CASE("a stored message acknowledges its own values in every copy") {
    unacknowledged_message store;
    const scratch place;
    const std::string original = store.at.disk.path();
    for (const std::string way : {"import", "salvage", "compact"}) {
        CAPTURE(way);
        CHECK(ranges_in(store.rest_in(rewritten(way, original, place))) == "21-6000");
    }
}

TEST_CASE("if a salvage loses values or a receipt, a stored message acknowledges nothing") {
    unacknowledged_message store;
    const scratch place;
    const std::string path = store.at.disk.path();
    SUBCASE("values") {
        spoil_record(path, keys_from(path, "b", "c").at(1));
    }
    SUBCASE("the receipt") {
        spoil_record(path, keys::attachment(store.id, 2));
    }
    CHECK_FALSE(duraq::salvage_store(path, place / "copy").empty());
    CHECK(duraq::verify_store(place / "copy").empty());
    const std::string got = ranges_in(store.rest_in(place / "copy"));
    CHECK_MESSAGE((got.starts_with("11-") && got.ends_with("-6000")), got);
}

TEST_CASE("without its bookmarks, a recording gives the user's next client all that any client lacked") {
    const two_users store;
    const duraq::detail::queue_key key = store.level.about.key;
    spoil_record(store.path, keys::attachment(key.subscription, key.id));
    CHECK(mentions(duraq::verify_store(store.path), "the bookmarks of recording 2/2 cannot be read"));
    check_error(duraq::errc::damaged, {}, [&] { duraq::export_store(store.path, store.place / "archive"); });
    {
        const duraq::detail::observed_store damaged{store.path};
        const duraq::detail::queue_overview recording = damaged.look().queues.at(0);
        CHECK(recording.backlog.values == 5000);
        CHECK(std::ranges::count(recording.readers, duraq::detail::reader_standing::unknown,
                                 &duraq::detail::reader_overview::standing) == 2);
    }
    CHECK(mentions(store.salvage(), "recording 2/2 has lost track of its clients"));
    CHECK(duraq::verify_store(store.copy).empty());
    CHECK(two_users::gets(store.copy, "alice", "urn:slow") == "1001-6000");
    CHECK(two_users::gets(store.copy, "alice", "urn:fast") == "1001-6000");
    CHECK(two_users::gets(store.copy, "bob", "urn:bob") == "1-6000");
}

TEST_CASE("without its bookmarks, a recording has all for the slower client also when the faster comes first") {
    const two_users store;
    spoil_record(store.path, keys::attachment(store.level.about.key.subscription, store.level.about.key.id));
    std::ignore = store.salvage();
    for (const std::string& path : {store.path, store.copy}) {
        kept_plant plant{path, roomy_terms};
        CHECK(ranges_in(plant.drain(plant.connect("alice", "urn:fast", "Level"))) == "1001-6000");
        CHECK(ranges_in(plant.drain(plant.connect("alice", "urn:fast", "Level"))).empty());
        // So many that bookmarks must make room.
        for (int other = 0; other < 40; ++other) plant.visit("alice", fmt::format("urn:{}", other), "Level");
        plant.drain(plant.connect("alice", "urn:other", "Level"));
        CHECK(ranges_in(plant.drain(plant.connect("alice", "urn:slow", "Level"))) == "1001-6000");

        // Once those places have expired, a client that comes only then is told.
        const auto present = plant.connect("alice", "urn:fast", "Level");
        plant.pass(11h);
        for (const char* late : {"urn:late", "urn:later"}) {
            const auto client = plant.connect("alice", late, "Level");
            plant.sample("Level", 1);
            CHECK(ranges_in(plant.drain(client)).starts_with('*'));
        }
    }
}

TEST_CASE("verify notices that a record of bookmarks is gone") {
    const two_users store;
    const std::string key = keys::attachment(store.level.about.key.subscription, store.level.about.key.id);
    duraq::lmdb_storage{store.path}.apply(
        std::array{duraq::storage_write{duraq::storage_write::action::erase, key, {}, keys::after(key)}});
    CHECK(duraq::verify_store(store.path) ==
          std::vector<std::string>{"the bookmarks of recording 2/2 do not match its readers"});
}

TEST_CASE("a recording that has lost its queue goes on after a gap, and the user's others stay") {
    const two_users store;
    spoil_record(store.path, keys::numbered(keys::queues, store.flow.number));
    CHECK(mentions(store.salvage(), "has lost its queue, and goes on after a gap"));
    CHECK(duraq::verify_store(store.copy).empty());
    CHECK(two_users::gets(store.copy, "alice", "urn:fast", "Flow") == "*");
    CHECK(two_users::gets(store.copy, "alice", "urn:slow") == "1001-6000*");
}

TEST_CASE("a recording without a queue is left out if nothing shows its type") {
    const scratch place;
    {
        kept_plant plant{place / "store"};
        plant.visit("alice", "urn:historian", "Level");
        plant.store().data_queue<int>(7).push({1});
    }
    spoil_record(place / "store", keys_from(place / "store", "q", "r").front());
    CHECK(mentions(duraq::salvage_store(place / "store", place / "copy"), "has lost its queue, and is left out"));
    CHECK(duraq::verify_store(place / "copy").empty());
    kept_plant plant{place / "copy"};
    CHECK(plant.store().queues().size() == 1);
    plant.pass(2s);
    const auto client = plant.connect("alice", "urn:historian", "Level");
    plant.sample("Level", 2);
    CHECK(ranges_in(plant.drain(client)) == "*1-2");
}

TEST_CASE("a recording whose item record is lost can be read until the server starts, and the user's others stay") {
    const two_users store;
    const duraq::detail::queue_key key = store.flow.about.key;
    spoil_record(store.path, keys::of(keys::items, key.subscription, key.id));
    CHECK(mentions(store.salvage(), "has no item"));
    int count = 0;
    duraq::store_reader{store.copy}.read_queue(key.subscription, key.id, [&](const auto& /*value*/) { ++count; });
    CHECK(count == 10);
    CHECK(two_users::gets(store.copy, "alice", "urn:slow") == "1001-6000");

    // Nothing shows which node it was, so each new recording of that user starts with a mark, also in a later run.
    kept_plant{store.copy, roomy_terms}.visit("alice", "urn:other", "Level");
    kept_plant plant{store.copy, roomy_terms};
    const auto alices = plant.connect("alice", "urn:fast", "Flow");
    const auto bobs = plant.connect("bob", "urn:bob", "Flow");
    plant.sample("Flow", 2);
    CHECK(ranges_in(plant.drain(alices)) == "*1-2");
    CHECK(ranges_in(plant.drain(bobs)) == "1-2");

    plant.pass(std::chrono::days{366});
    const auto much_later = plant.connect("alice", "urn:fast", "Pressure");
    plant.sample("Pressure", 2);
    CHECK(ranges_in(plant.drain(much_later)) == "1-2");
}

TEST_CASE("recordings whose user is lost go to nobody, but can be read and then dropped") {
    const two_users store;
    const duraq::detail::queue_key key = store.level.about.key;
    spoil_record(store.path, keys::of(keys::subscriptions, key.subscription));
    CHECK(mentions(store.salvage(), "subscription 2: the store is damaged: its record is missing"));
    int count = 0;
    duraq::store_reader{store.copy}.read_queue(key.subscription, key.id, [&](const auto& /*value*/) { ++count; });
    CHECK(count == 5000);
    check_error(duraq::errc::damaged, {"subscription 2"}, [&] { kept_plant{store.copy}; });
    CHECK(duraq::erase_subscription(store.copy, key.subscription));
    CHECK(duraq::verify_store(store.copy).empty());
    CHECK(two_users::gets(store.copy, "alice", "urn:slow").empty());
    CHECK(two_users::gets(store.copy, "bob", "urn:bob") == "1-6000");
}

TEST_CASE("whichever block or journal chunk is damaged, a salvage leaves no client a gap without a mark") {
    const two_users store;
    const std::vector<std::string> all = keys_from(store.path, "b", "r");
    dice luck{3};
    for (std::uint32_t number = 0; number < cases(12, 300); ++number) {
        const std::string& key = all[luck.below(all.size())];
        if (key == keys::format) continue;
        CAPTURE(keys::describe(key));
        const scratch place;
        fs::copy(store.path, place / "store");
        spoil_record(place / "store", key);
        CHECK_FALSE(duraq::salvage_store(place / "store", place / "copy").empty());
        CHECK(duraq::verify_store(place / "copy").empty());
        kept_plant plant{place / "copy", roomy_terms};
        for (const auto& [application, had] : {std::pair{"urn:fast", 4000.0}, {"urn:slow", 1000.0}}) {
            double last = had;
            bool is_marked = false;
            bool sound = true;
            for (const auto& one : plant.drain(plant.connect("alice", application, "Level"))) {
                is_marked = is_marked || one.overflow();
                if (one.value == 0) continue;
                sound = sound && (one.value <= last + 1 || is_marked);
                last = std::max(last, one.value);
                is_marked = false;
            }
            CHECK_MESSAGE((sound && (last == 6000 || is_marked)), application);
        }
    }
}

TEST_SUITE_END();
