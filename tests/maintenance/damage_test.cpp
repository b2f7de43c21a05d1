#include "support/child.hpp"
#include "support/plant_store.hpp"
#include "support/soak.hpp"

using namespace testing;

namespace {

void damage_a_record(const std::string& path, dice& luck) {
    duraq::lmdb_storage storage{path};
    std::vector<std::pair<std::string, std::string>> records;
    storage.scan("\1", "\xff", [&](auto key, auto value) { return records.emplace_back(key, value), true; });
    std::erase_if(records, [](const auto& record) { return duraq::detail::keys::is_note(record.first); });
    auto [key, value] = records[luck.below(records.size())];
    const std::string end = key + '\0';
    // Nothing shows that the id marks or an item ever existed, except to verify.
    const bool erases = luck.one_in(4) && !key.starts_with("ri") && !key.starts_with("rt");
    if (luck.one_in(3)) {
        value.resize(luck.below(value.size()));
    } else {
        char& byte = value[luck.below(value.size())];
        byte = static_cast<char>(byte ^ (1 << luck.below(8)));
    }
    using action = duraq::storage_write::action;
    storage.apply(std::array{duraq::storage_write{erases ? action::erase : action::put, key, value, end}});
}

void damage_the_file(const std::string& path, dice& luck) {
    const std::string data = path + "/data.mdb";
    if (luck.one_in(10)) return void(fs::remove(data));
    fs::resize_file(data, luck.one_in(10) ? 0 : luck.below(fs::file_size(data)));
}

/// Each queue's values must be true ones, in order, with a mark at every jump.
void check_salvaged(const std::string& path) {
    const duraq::store_reader store{path};
    for (const auto& [info, bytes, oldest] : store.queues()) {
        double last = info.id == 7 ? 0 : 10;
        bool sound = true;
        bool marked_at_end = false;
        store.read_queue(info.subscription_id, info.id, [&](const duraq::stored_value& one) {
            marked_at_end = one.value.index() == 0;
            const double* value = std::get_if<double>(&one.value);
            if (value == nullptr) return;
            // Values that had been consumed may be back.
            sound = sound && *value <= 1500 &&
                    (*value == last + 1 || (*value > last && one.after_gap) || (*value == 1 && last == 10));
            last = *value;
        });
        CHECK(sound);
        CHECK((info.kind == duraq::queue_kind::event || last == 1500 || marked_at_end));
    }
}

/// Says whether a store was made. If not, the reason must be damage.
bool try_salvage(const std::string& path, const std::string& new_path, std::vector<std::string>& findings) {
    try {
        findings = duraq::salvage_store(path, new_path);
        return true;
    } catch (const duraq::error& failure) {
        CHECK(failure.code() == duraq::errc::damaged);
        CHECK_FALSE(fs::exists(new_path));
        return false;
    }
}

/// Enough queues that their descriptions have pages to themselves, each with the values 1 to 1,500.
void fill_many_queues(const std::string& path, std::uint32_t count) {
    duraq::store store{path, {.commits = duraq::commit_mode::manual}};
    std::vector<duraq::data_queue<double>> queues;
    queues.reserve(count);
    for (std::uint32_t id = 1; id <= count; ++id) queues.push_back(store.data_queue<double>(id));
    for (std::uint32_t value = 1; value <= 1500; ++value) {
        for (std::uint32_t id = 1; id <= count; ++id)
            queues[id - 1].push({.value = 1.0 * value, .source_time = duraq::ticks{value} * value * value * id});
        if (value % 100 == 0) store.commit();
    }
}

} // namespace

TEST_SUITE_BEGIN("damage");

TEST_CASE("damage gives an error that names it, never an empty store or a wrong value") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const std::string truth = plant_contents_of_copy(at.disk.path());
    dice luck{1};
    std::uint32_t noticed = 0;
    for (std::uint32_t number = 0; number < cases(100, 10'000); ++number) {
        CAPTURE(number);
        const scratch place;
        const std::string path = place / "store";
        copy_as_killed(at.disk.path(), path);
        const bool is_record = !luck.one_in(3);
        (is_record ? damage_a_record : damage_the_file)(path, luck);
        const bool reported = !duraq::verify_store(path).empty();
        if (std::vector<std::string> findings; number % 4 == 0 && try_salvage(path, place / "salvaged", findings)) {
            CHECK(findings.empty() != reported);
            check_salvaged(place / "salvaged");
        }
        try {
            // A cut that takes only free pages harms nothing.
            REQUIRE(plant_contents(path) == truth);
            CHECK_FALSE(is_record);
        } catch (const duraq::error& failure) {
            const std::string text = failure.what();
            CAPTURE(text);
            CHECK(failure.code() == duraq::errc::damaged);
            CHECK((text.find(path) != std::string::npos || text.find("subscription 1") != std::string::npos));
            CHECK(reported);
            ++noticed;
        }
    }
    CHECK(noticed > cases(100, 10'000) * 9 / 10);
}

TEST_CASE("a damaged note about a client is reported, and costs no value") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const std::string truth = plant_contents_of_copy(at.disk.path());
    {
        duraq::lmdb_storage storage{at.disk.path()};
        const std::string key = duraq::detail::keys::presence_of(1);
        std::string value = storage.get(key).value();
        value.front() ^= 1;
        storage.apply(std::array{duraq::storage_write{duraq::storage_write::action::put, key, value, {}}});
    }
    CHECK(duraq::verify_store(at.disk.path()).size() == 1);
    CHECK(plant_contents_of_copy(at.disk.path()) == truth);
}

TEST_CASE("salvage keeps most of what a cut has spared, even if it took the keys") {
    const scratch place;
    constexpr std::uint32_t queue_count = 200;
    fill_many_queues(place / "store", queue_count);
    fs::resize_file(place / "store/data.mdb", fs::file_size(place / "store/data.mdb") * 6 / 10);
    const auto findings = duraq::salvage_store(place / "store", place / "salvaged");
    CHECK_MESSAGE(findings.at(0).find("truncated") != std::string::npos, findings.at(0));
    CHECK(duraq::verify_store(place / "salvaged").empty());
    const duraq::store_reader store{place / "salvaged"};
    std::uint32_t kept = 0;
    for (const auto& [info, bytes, oldest] : store.queues()) {
        double last = 0;
        bool sound = true;
        bool marked_at_end = false;
        store.read_queue(0, info.id, [&, id = info.id](const duraq::stored_value& one) {
            marked_at_end = one.value.index() == 0;
            if (marked_at_end) return;
            const double value = std::get<double>(one.value);
            sound = sound && (value == last + 1 || (value > last && one.after_gap)) &&
                    static_cast<double>(one.source_time) == value * value * value * id;
            last = value;
            ++kept;
        });
        CHECK(sound);
        CHECK((last == 1500 || marked_at_end));
    }
    CHECK(kept > queue_count * 1500 / 2);
}

TEST_SUITE_END();
