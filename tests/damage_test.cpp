#include "support/child.hpp"
#include "support/plant_store.hpp"
#include "support/soak.hpp"

using namespace testing;

namespace {

void damage_a_record(const std::string& path, dice& luck) {
    duraq::lmdb_storage storage{path};
    std::vector<std::pair<std::string, std::string>> records;
    storage.scan("\1", "\xff", [&](auto key, auto value) { return records.emplace_back(key, value), true; });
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
        fs::copy(at.disk.path(), path);
        const bool is_record = !luck.one_in(3);
        (is_record ? damage_a_record : damage_the_file)(path, luck);
        const bool reported = !duraq::verify_store(path).empty();
        if (is_record && number % 4 == 0) {
            CHECK_FALSE(duraq::salvage_store(path, place / "salvaged").empty());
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

TEST_CASE("verify reports, and does not crash, when LMDB's own pages are damaged") {
    server at;
    run_plant(at);
    at.disk->store().close();
    const std::string intact = read_file(at.disk.path() + "/data.mdb");
    dice luck{2};
    int crashes = 0;
    for (std::uint32_t number = 0; number < cases(200, 2000); ++number) {
        std::string bytes = intact;
        // A page's header and the offsets of its keys, or the keys and sizes at its end.
        const std::size_t page = 2 + luck.below((bytes.size() / 4096) - 2);
        const std::size_t start = (page * 4096) + (luck.one_in(2) ? 8 : 3900 + luck.below(170));
        for (int count = 0; count < 8; ++count) bytes[start + luck.below(24)] = static_cast<char>(luck.word());
        write_file(at.disk.path() + "/data.mdb", bytes);
        std::vector<std::string> findings;
        CHECK_NOTHROW(findings = duraq::verify_store(at.disk.path()));
        crashes += !findings.empty() && findings.back().find("crashed") != std::string::npos ? 1 : 0;
    }
    CHECK(crashes > 0);
}

TEST_SUITE_END();
