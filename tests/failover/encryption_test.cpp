#include "support.hpp"

#include <duraq/conformance.hpp>
#include <duraq/storage/encrypted.hpp>

using namespace testing;
using duraq::errc;

namespace {

using secret_key = std::array<std::byte, duraq::encryption_key_bytes>;
constexpr secret_key right_key{std::byte{1}};
constexpr secret_key wrong_key{std::byte{2}};
constexpr std::string_view recipe = "the secret recipe";

using sealed_store = duraq::basic_store<duraq::policies<duraq::encrypted_storage<duraq::lmdb_storage>>>;

sealed_store open_sealed(const std::string& path, const secret_key& key) {
    return sealed_store{{duraq::lmdb_storage{path}, key}, {.commits = duraq::commit_mode::manual, .log = nullptr}};
}

void write_recipes(auto& store) {
    auto events = store.template event_queue<std::string>(1, {.capacity = 1000});
    for (int count = 0; count < 500; ++count) events.push(std::string{recipe});
    store.sync();
}

void check_recipes(auto& store) {
    const auto events = store.template event_queue<std::string>(1).read(1000);
    CHECK(std::ranges::count_if(events, [](const auto& one) { return one.value == recipe; }) == 500);
}

bool reveals_recipe(const record_map& contents) {
    return std::ranges::any_of(contents, [](const auto& one) { return one.second.find(recipe) != std::string::npos; });
}

} // namespace

TEST_SUITE_BEGIN("encryption");

TEST_CASE("the encrypted storage conforms") {
    CHECK(duraq::conformance::check_storage(
        [](const std::string& place) { return duraq::encrypted_storage{duraq::lmdb_storage{place}, right_key}; }));
}

TEST_CASE("no file holds a plain value, and a wrong or missing key is an error that changes nothing") {
    const scratch place;
    {
        duraq::store plain{place / "plain"};
        write_recipes(plain);
        REQUIRE(reveals_recipe(files_in(place / "plain")));
        auto store = open_sealed(place / "store", right_key);
        write_recipes(store);
        CHECK_FALSE(reveals_recipe(files_in(place / "store")));
    }
    const record_map before = records_of(duraq::lmdb_storage{place / "store"});
    check_error(errc::access_denied, {"another key"}, [&] { open_sealed(place / "store", wrong_key); });
    check_error(errc::access_denied, {"is encrypted"}, [&] { const duraq::store plain{place / "store"}; });
    check_error(errc::damaged, {"not encrypted"}, [&] { open_sealed(place / "plain", right_key); });
    check_error(errc::invalid_argument, {"5 bytes", "32"}, [&] {
        const duraq::encrypted_storage storage{duraq::memory_storage{}, std::span{right_key}.first(5)};
    });
    CHECK(records_of(duraq::lmdb_storage{place / "store"}) == before);
    auto store = open_sealed(place / "store", right_key);
    check_recipes(store);
}

TEST_CASE("each altered byte, a shortened value and a moved one are errors") {
    duraq::memory_storage inner;
    duraq::encrypted_storage storage{inner, right_key};
    put_one(storage, "a", "value");
    put_one(storage, "b", "value");
    const std::string sealed = inner.get("a").value_or("");
    REQUIRE(sealed.size() > 5);
    put_one(storage, "a", "value");
    CHECK(inner.get("a") != sealed);

    const auto refuses = [&](const std::string& value) {
        put_one(inner, "a", value);
        check_error(errc::damaged, {"altered"}, [&] { std::ignore = storage.get("a"); });
        check_error(errc::damaged, {"altered"}, [&] { records_of(storage); });
    };
    for (std::size_t index = 0; index < sealed.size(); ++index) {
        std::string altered = sealed;
        altered[index] ^= 1;
        refuses(altered);
        refuses(sealed.substr(0, index));
    }
    refuses(inner.get("b").value_or(""));
}

TEST_CASE("a store with any one record altered or removed is an error, and never empty") {
    const scratch place;
    {
        auto store = open_sealed(place / "store", right_key);
        write_recipes(store);
    }
    for (const auto& record : records_of(duraq::lmdb_storage{place / "store"})) {
        CAPTURE(duraq::printable(record.first));
        for (const bool removes : {false, true}) {
            fs::remove_all(place / "copy");
            fs::copy(place / "store", place / "copy");
            std::string value = record.second;
            value.back() ^= 1;
            const std::string end = record.first + '\0';
            using action = duraq::storage_write::action;
            const std::array writes{
                duraq::storage_write{removes ? action::erase : action::put, record.first, value, end}};
            duraq::lmdb_storage{place / "copy"}.apply(writes);
            check_error(removes && record.first == "f" ? errc::not_a_store : errc::damaged, {}, [&] {
                auto store = open_sealed(place / "copy", right_key);
                for (auto events = store.event_queue<std::string>(1); !events.empty();) events.pop();
            });
        }
    }
}

TEST_CASE("a mirror's copy is encrypted, and a standby with the wrong key does not fence the active") {
    using sealed_mirror = duraq::mirror_storage<duraq::lmdb_storage, duraq::encrypted_storage<duraq::redis_storage>>;
    const redis_server server;
    const scratch place;
    const auto open = [&](const char* name, const secret_key& key, bool promote) {
        return duraq::basic_store<duraq::policies<sealed_mirror>>{
            {duraq::lmdb_storage{place / name},
             {quiet_redis(server.url()), key},
             {.promote = promote, .sync_waits = true, .timeout = std::chrono::minutes{1}}},
            {.log = nullptr}};
    };
    {
        auto active = open("active", right_key, false);
        active.sync();
        check_error(errc::access_denied, {"another key"}, [&] { open("standby", wrong_key, true); });
        write_recipes(active);
    }
    CHECK_FALSE(reveals_recipe(records_of(quiet_redis(server.url()))));
    auto standby = open("standby", right_key, true);
    check_recipes(standby);
}

TEST_SUITE_END();
