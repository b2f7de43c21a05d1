#include "../support/child.hpp"
#include "support.hpp"

#include <duraq/conformance.hpp>

using namespace testing;
using duraq::errc;
using duraq::redis_storage;

namespace {

bool says(const redis_server& server, std::initializer_list<std::string_view> words, std::string_view phrase) {
    return server.ask(words).text().find(phrase) != std::string_view::npos;
}

std::string warnings_of(const std::vector<std::string>& settings) {
    const redis_server server{settings};
    log_capture log;
    CHECK_FALSE(redis_storage{server.url(), {.log = log.sink()}}.get("key"));
    return log.text();
}

bool is_redis_6() {
    static const bool found = says(redis_server{{}}, {"INFO", "server"}, "redis_version:6.");
    return found;
}

std::vector<std::string> cluster_settings(const std::string& bus_port) {
    std::vector<std::string> settings{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000"};
    // Redis 6 always takes its own port plus 10,000.
    if (!is_redis_6()) settings.insert(settings.end(), {"--cluster-port", bus_port});
    return settings;
}

struct cluster_node {
    std::string bus_port = std::to_string(redis_server::free_port());
    redis_server server{cluster_settings(bus_port)};
    std::string id{server.ask({"CLUSTER", "MYID"}).text()};
};

} // namespace

TEST_SUITE_BEGIN("redis");

TEST_CASE("the Redis storage conforms") {
    const redis_server server{{}};
    CHECK(duraq::conformance::check_storage(
        [&](const std::string& place) { return quiet_redis(server.url(store_name_for(place))); }));
}

TEST_CASE("a batch that is repeated after a lost reply is applied once") {
    const redis_server server;
    redis_storage storage{server.url(), {.timeout = std::chrono::seconds{1}}};
    const auto put_patiently = [&](const char* value) {
        REQUIRE(eventually([&] { return duraq::detail::attempt([&] { put_one(storage, "key", value); }); }));
    };
    const auto stored = [&] { return std::string{server.ask({"HGET", "duraq:{plant}:records", "key"}).text()}; };
    put_patiently("first");

    server.pause();
    check_error(errc::storage_failure, {"did not answer in 1000 ms"}, [&] { put_one(storage, "key", "second"); });
    server.resume();
    REQUIRE(eventually([&] { return stored() == "second"; }));
    server.ask({"HSET", "duraq:{plant}:records", "key", "witness"});
    put_patiently("second");
    CHECK(stored() == "witness");
    // Once confirmed, the same steps are a new batch.
    put_patiently("second");
    CHECK(stored() == "second");
}

TEST_CASE("a batch is whole or absent when its writer or the server is killed") {
    redis_server server;
    dice luck{1};
    for (int round = 0; round < 6; ++round) {
        const shared<std::atomic<int>> confirmed;
        child writer{[&]() -> int {
            redis_storage storage = quiet_redis(server.url());
            std::vector<std::string> keys(1500);
            for (std::size_t index = 0; index < keys.size(); ++index) keys[index] = std::to_string(index);
            for (;; ++*confirmed) {
                const std::string value = std::to_string(*confirmed + 1);
                std::vector<duraq::storage_write> writes{{duraq::storage_write::action::erase, "0", {}, "a"}};
                for (const std::string& key : keys) writes.push_back({.key = key, .value = value});
                storage.apply(writes);
            }
        }};
        REQUIRE(eventually([&] { return *confirmed > 0; }));
        std::this_thread::sleep_for(std::chrono::microseconds{luck.below(20'000)});
        if (round % 2 == 0) server.kill();
        writer.kill();
        server.kill();
        server.start();

        const record_map found = records_of(quiet_redis(server.url()));
        REQUIRE(found.size() == 1500);
        CHECK(std::stoi(found.at("0")) >= *confirmed);
        CHECK(std::ranges::all_of(found, [&](const auto& one) { return one.second == found.at("0"); }));
    }
}

TEST_CASE("stores share a server, each under its prefix and with one writer") {
    const redis_server server;
    const duraq::detail::redis::connection bystander{
        {"127.0.0.1", static_cast<std::uint16_t>(std::stoi(server.port()))}, std::chrono::minutes{1}};
    redis_storage first = quiet_redis(server.url("a"));
    redis_storage second = quiet_redis(server.url("b"));
    put_one(first, "key", "1");
    put_one(second, "key", "2");
    CHECK(first.get("key") == "1");
    CHECK(server.ask({"KEYS", "duraq:{a}:*"}).size() == 3);
    CHECK(server.ask({"DBSIZE"}).integer() == 6);
    CHECK_FALSE(quiet_redis("redis://" + server.address() + "/3?store=a").get("key"));

    redis_storage rival = quiet_redis(server.url("a"));
    check_error(errc::in_use, {"open in another process"}, [&] { put_one(rival, "key", "3"); });
    CHECK(rival.promote().epoch == 2);
    check_error(errc::fenced, {"epoch 2"}, [&] { put_one(first, "key", "4"); });
    CHECK(rival.get("key") == "1");
    check_error(errc::not_a_store, {"check its name"}, [&] { quiet_redis(server.url("c")).promote(); });
}

TEST_CASE("a server that has lost or evicted data is an error, and one that is full takes nothing") {
    redis_server server;
    redis_storage storage = quiet_redis(server.url());
    put_one(storage, "key", "1");
    server.kill();
    check_error(errc::storage_failure, {"cannot reach", server.address()}, [&] { std::ignore = storage.get("key"); });
    server.start();
    CHECK(storage.get("key") == "1");

    server.ask({"CONFIG", "SET", "maxmemory", "1"});
    check_error(errc::no_space, {"maxmemory"}, [&] { put_one(storage, "key", "2"); });
    CHECK(storage.get("key") == "1");
    server.ask({"CONFIG", "SET", "maxmemory", "0"});
    put_one(storage, "key", "2");
    CHECK(storage.get("key") == "2");

    for (const char* part : {"duraq:{plant}:state", "duraq:{plant}:records", "duraq:{plant}:order"}) {
        server.ask({"RENAME", part, "aside"});
        check_error(errc::damaged, {"eviction"}, [&] { std::ignore = quiet_redis(server.url()).get("key"); });
        server.ask({"RENAME", "aside", part});
    }
    server.ask({"FLUSHALL"});
    check_error(errc::damaged, {"lost batches"}, [&] { put_one(storage, "key", "3"); });
    server.ask({"SET", "duraq:{plant}:state", "foreign"});
    check_error(errc::not_a_store, {"someone else's"}, [&] { std::ignore = quiet_redis(server.url()).get("key"); });
}

TEST_CASE("it logs in, and no name, log or error holds a password") {
    const redis_server server{{"--requirepass", "s3cret@/", "--user", "plant", "on", ">s3cret2", "~duraq:{plant}:*",
                               "+@all", "-@dangerous", "+client|setname"}};
    log_capture log;
    std::string said;
    const auto outcome = [&](const std::string& url, const std::string& password = {}) -> std::string_view {
        try {
            redis_storage storage{url, {.password = password, .log = log.sink()}};
            said += storage.name();
            put_one(storage, "key", "1");
            return "ok";
        } catch (const duraq::error& failure) {
            return said += failure.what(), to_string(failure.code());
        }
    };
    const std::string host = server.address();
    CHECK(outcome("redis://:s3cret%40%2F@" + host + "?store=a") == "ok");
    CHECK(outcome("redis://" + host + "?store=b", "s3cret@/") == "ok");
    CHECK(outcome("redis://plant:s3cret2@" + host + "?store=plant") == "ok");
    CHECK(log.has("cannot be checked"));
    CHECK(outcome("redis://plant:s3cret2@" + host + "?store=other") == "access_denied");
    CHECK(outcome("redis://:s3cret3@" + host) == "access_denied");
    CHECK(outcome("redis://" + host) == "access_denied");
    for (const char* start : {"http://:s3cret@", "rediss://:s3cret@", "redis://:s3cret%zz@", "redis://:s3cret",
                              "redis://s3cret@", "redis://:s3cret@ "}) {
        CHECK_MESSAGE(outcome(start + host) == "invalid_argument", start);
    }
    for (const char* end : {"/s3cret", "?password=s3cret", "?store={s3cret}", "?store=", "999999", ","})
        CHECK_MESSAGE(outcome("redis://" + host + end) == "invalid_argument", end);
    CHECK_MESSAGE((said + log.text()).find("s3cret") == std::string::npos, said);
}

TEST_CASE("each refused set-up command is an error, and nothing is written") {
    const redis_server server{{}};
    for (const auto& [rule, name] :
         {std::pair{"-select", "SELECT"}, {"-client", "CLIENT SETNAME"}, {"-script", "scripts"}}) {
        server.ask({"ACL", "SETUSER", "plant", "reset", "on", ">secret", "~*", "+@all", rule});
        redis_storage storage = quiet_redis("redis://plant:secret@" + server.address() + "/3");
        check_error(errc::access_denied, {name}, [&] { put_one(storage, "key", "1"); });
    }
    check_error(errc::invalid_argument, {"no database 99"},
                [&] { put_one(quiet_redis("redis://" + server.address() + "/99"), "key", "1"); });
    CHECK_FALSE(says(server, {"INFO", "keyspace"}, "keys="));

    server.ask({"ACL", "SETUSER", "plant", "+@all", "-wait"});
    redis_storage storage{"redis://plant:secret@" + server.address(), {.replicas = 1, .log = nullptr}};
    check_error(errc::access_denied, {"WAIT"}, [&] { put_one(storage, "key", "1"); });
}

TEST_CASE("what a replica lacks is not confirmed by a repeat on a new connection, or by a mirror that resumes") {
    const redis_server primary{{"--repl-diskless-sync-delay", "0"}};
    const redis_server replica{{}};
    replica.ask({"REPLICAOF", "127.0.0.1", primary.port()});
    const auto with_replica = [&](const char* name) {
        return redis_storage{primary.url(name),
                             {.timeout = std::chrono::milliseconds{400}, .replicas = 1, .log = nullptr}};
    };
    const auto succeeds = [](const std::function<void()>& action) { return duraq::detail::attempt(action); };
    redis_storage storage = with_replica("alone");
    REQUIRE(eventually([&] { return succeeds([&] { put_one(storage, "key", "1"); }); }));
    const scratch place;
    using pair = duraq::mirror_storage<duraq::lmdb_storage, redis_storage>;
    duraq::basic_store<duraq::policies<pair>> store{
        pair{duraq::lmdb_storage{place.root()},
             with_replica("mirrored"),
             {.sync_waits = true, .timeout = std::chrono::seconds{2}, .log = nullptr}},
        {.commits = duraq::commit_mode::manual}};
    auto queue = store.event_queue<int>(1);
    REQUIRE(eventually([&] { return succeeds([&] { store.sync(); }); }));

    replica.pause();
    queue.push(1);
    for (int tries = 0; tries < 2; ++tries) {
        check_error(errc::storage_failure, {}, [&] { put_one(storage, "key", "2"); });
        check_error(errc::not_synced, {}, [&] { store.sync(); });
        primary.ask({"CLIENT", "KILL", "TYPE", "normal"});
    }
    replica.resume();
    CHECK(eventually([&] { return succeeds([&] { put_one(storage, "key", "2"), store.sync(); }); }));
}

TEST_CASE("a server with too many clients is unreachable, and no wrong password") {
    const redis_server server{{"--requirepass", "s3cret", "--maxclients", "1"}};
    const std::string url = "redis://:s3cret@" + server.address();
    redis_storage first = quiet_redis(url);
    CHECK_FALSE(first.get("key"));
    check_error(errc::storage_failure, {"cannot reach"}, [&] { std::ignore = quiet_redis(url).get("key"); });
}

TEST_CASE("settings that lose data are warned of at connect") {
    CHECK(warnings_of(redis_server::safe) == "");
    CHECK(warnings_of({}).find("appendonly is no") != std::string::npos);
    const std::string text = warnings_of({"--appendonly", "yes", "--maxmemory-policy", "allkeys-lru"});
    CHECK(text.find("appendfsync is everysec") != std::string::npos);
    CHECK(text.find("may evict") != std::string::npos);
}

TEST_CASE("a batch can wait for a replica, which is used only once it has taken over") {
    redis_server primary{{"--repl-diskless-sync-delay", "0"}};
    const redis_server replica{{}};
    redis_storage storage{fmt::format("redis://{},{}", replica.address(), primary.address()),
                          {.timeout = std::chrono::seconds{2}, .replicas = 1, .log = nullptr}};
    replica.ask({"REPLICAOF", "127.0.0.1", primary.port()});
    REQUIRE(eventually([&] { return duraq::detail::attempt([&] { put_one(storage, "key", "1"); }); }));
    log_capture log;
    std::ignore = redis_storage{primary.url(), {.log = log.sink()}}.get("key");
    CHECK(log.has("redis_options::replicas"));

    primary.kill();
    check_error(errc::storage_failure, {}, [&] { std::ignore = storage.get("key"); });
    replica.ask({"REPLICAOF", "NO", "ONE"});
    CHECK(storage.get("key") == "1");
    check_error(errc::storage_failure, {"only 0 of 1 replicas"}, [&] { put_one(storage, "key", "2"); });
}

TEST_CASE("it leaves a primary that has been demoted for the one that took over") {
    const redis_server first{{"--repl-diskless-sync-delay", "0"}};
    const redis_server second{{"--repl-diskless-sync-delay", "0"}};
    redis_storage storage = quiet_redis(fmt::format("redis://{},{}?store=plant", first.address(), second.address()));
    put_one(storage, "key", "1");
    second.ask({"REPLICAOF", "127.0.0.1", first.port()});
    REQUIRE(eventually([&] {
        return says(second, {"HGET", "duraq:{plant}:records", "key"}, "1") &&
               says(second, {"INFO", "replication"}, "master_link_status:up");
    }));
    second.ask({"REPLICAOF", "NO", "ONE"});
    first.ask({"REPLICAOF", "127.0.0.1", second.port()});
    put_one(storage, "key", "2");
    CHECK(second.ask({"HGET", "duraq:{plant}:records", "key"}).text() == "2");
}

TEST_CASE("an error that Redis 6 has wrapped keeps its kind") {
    const redis_server server{{}};
    // As Redis 6.2.6 sent them.
    const std::string start =
        "ERR Error running script (call to f_6049387058fe13062993fcc83a6403cf2946459d): @user_script:1: ";
    for (const auto& [rest, kind] : {
             std::pair{"@user_script: 1: -READONLY You can't write against a read only replica.", "READONLY"},
             {"@user_script: 1: -OOM command not allowed when used memory > 'maxmemory'.", "OOM"},
             {"WRONGTYPE Operation against a key holding the wrong kind of value", "WRONGTYPE"},
             {"", "ERR"},
         }) {
        CHECK(server.ask({"EVAL", "return {err = ARGV[1]}", "0", start + rest}).kind() == kind);
    }
    CHECK(server.ask({"ECHO", start + "a value"}).text() == start + "a value");
}

TEST_CASE("it follows a cluster's redirects, also while its slot moves") {
    const cluster_node from;
    const cluster_node to;
    duraq::detail::redis::arguments all_slots;
    for (int slot = 0; slot < 16'384; ++slot) all_slots.add(std::to_string(slot));
    from.server.ask({"CLUSTER", "ADDSLOTS"}, all_slots);
    duraq::detail::redis::arguments bus;
    if (!is_redis_6()) bus.add(to.bus_port);
    from.server.ask({"CLUSTER", "MEET", "127.0.0.1", to.server.port()}, bus);
    for (const cluster_node* node : {&from, &to})
        REQUIRE(eventually([&] { return says(node->server, {"CLUSTER", "INFO"}, "cluster_state:ok"); }));

    redis_storage storage = quiet_redis(to.server.url());
    put_one(storage, "a", "1");
    CHECK(from.server.ask({"DBSIZE"}).integer() == 3);

    const std::string slot = std::to_string(from.server.ask({"CLUSTER", "KEYSLOT", "plant"}).integer());
    REQUIRE(says(to.server, {"CLUSTER", "SETSLOT", slot, "IMPORTING", from.id}, "OK"));
    REQUIRE(says(from.server, {"CLUSTER", "SETSLOT", slot, "MIGRATING", to.id}, "OK"));
    REQUIRE(says(from.server,
                 {"MIGRATE", "127.0.0.1", to.server.port(), "", "0", "60000", "KEYS", "duraq:{plant}:state",
                  "duraq:{plant}:records", "duraq:{plant}:order"},
                 "OK"));
    put_one(storage, "b", "2");
    for (const cluster_node* node : {&to, &from}) node->server.ask({"CLUSTER", "SETSLOT", slot, "NODE", to.id});
    put_one(storage, "c", "3");
    CHECK(records_of(storage) == record_map{{"a", "1"}, {"b", "2"}, {"c", "3"}});
    CHECK(from.server.ask({"DBSIZE"}).integer() == 0);
}

TEST_SUITE_END();
