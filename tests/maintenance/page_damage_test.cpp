// Damage to LMDB's own pages, which have no checksums.

#include "support/child.hpp"
#include "support/plant_store.hpp"
#include "support/soak.hpp"

#include <cstring>

using namespace testing;

namespace {

constexpr std::uint32_t first_text_queue = 100;
constexpr std::uint32_t text_queues = 12;
constexpr std::size_t page_bytes = 4096;

/// Small blocks, so that the tree has several leaves. Each text names its queue and its place.
void add_text_queues(const std::string& path) {
    duraq::store store{path, {.commits = duraq::commit_mode::manual, .memory_budget_bytes = 32U << 10U}};
    std::vector<duraq::event_queue<std::string>> queues;
    queues.reserve(text_queues);
    for (std::uint32_t id = 0; id < text_queues; ++id)
        queues.push_back(store.event_queue<std::string>(first_text_queue + id));
    for (int place = 0; place < 60; ++place) {
        for (auto& queue : queues) queue.push(fmt::format("{} {:<90}", queue.id(), place));
    }
}

/// Drains everything, which also makes LMDB rewrite its pages.
std::string drained(const std::string& path) {
    std::string text = plant_contents(path, {.commits = duraq::commit_mode::manual, .log = nullptr});
    duraq::store store{path, {.commits = duraq::commit_mode::manual, .log = nullptr}};
    for (std::uint32_t id = 0; id < text_queues; ++id) {
        auto queue = store.event_queue<std::string>(first_text_queue + id);
        while (!queue.empty()) text += notation(queue.pop(1000));
    }
    store.close();
    return text;
}

/// The bytes that are LMDB's: the commits' descriptions, and each page's header, offsets, nodes and keys.
std::vector<std::size_t> structure_of(std::string_view bytes) {
    using duraq::detail::lmdb::page_file;
    const page_file file{bytes};
    std::vector<std::size_t> places;
    for (std::size_t page = 0; page < file.whole_pages(); ++page) {
        const auto add = [&](std::size_t start, std::size_t count) {
            while (count-- > 0) places.push_back((page * page_bytes) + start + count);
        };
        const page_file::kind kind = file.kind_of(page);
        add(0, kind == page_file::kind::meta ? page_file::header_bytes + 144 : page_file::header_bytes);
        if (kind != page_file::kind::branch && kind != page_file::kind::leaf) continue;
        const auto nodes = file.nodes_of(page);
        add(page_file::header_bytes, 2 * nodes.size());
        // A short value may be a list of free pages.
        for (const auto& node : nodes)
            add(node.start, std::min<std::size_t>(node.end - node.start, 8 + node.key.size() + 25));
    }
    return places;
}

void damage(std::string& bytes, const std::vector<std::size_t>& places, dice& luck) {
    const std::size_t place = places[luck.below(places.size())];
    const std::size_t page = place / page_bytes * page_bytes;
    const std::uint32_t kind = luck.below(20);
    if (kind < 14) {
        bytes[place] = static_cast<char>(bytes[place] ^ (1 << luck.below(8)));
    } else if (kind < 18) {
        for (std::size_t end = std::min(place + 1 + luck.below(8), bytes.size()); end-- > place;)
            bytes[end] = static_cast<char>(luck.word());
    } else if (kind == 18) {
        bytes.replace(page, page_bytes, page_bytes, luck.one_in(2) ? '\0' : '\xff');
    } else {
        bytes.replace(page, page_bytes, bytes.substr(luck.below(bytes.size() / page_bytes) * page_bytes, page_bytes));
    }
}

std::size_t last_commit_of(std::string_view bytes) {
    return duraq::detail::lmdb::page_file{bytes}.last_commit().value().number;
}

std::string renumbered(std::string bytes, std::size_t commit, std::size_t number) {
    using duraq::detail::lmdb::page_file;
    // It follows the magic, the version, two words, two trees of five words and eight bytes, and the last page.
    constexpr std::size_t offset = page_file::header_bytes + 24 + (13 * sizeof(std::size_t));
    std::memcpy(&bytes[(commit % 2 * page_bytes) + offset], &number, sizeof number);
    REQUIRE(page_file{bytes}.commit_in(commit % 2).value().number == number);
    return bytes;
}

/// What LMDB itself leaves when it cannot write the description of the last commit.
std::string with_failed_commit(const std::string& bytes) {
    return renumbered(bytes, last_commit_of(bytes), last_commit_of(bytes) - 2);
}

/// Says whether verify finds something.
bool is_reported(const std::string& path) {
    try {
        const auto findings = duraq::verify_store(path);
        for (const std::string& finding : findings) REQUIRE(finding.find("crashed") == std::string::npos);
        return !findings.empty();
    } catch (const duraq::error& failure) {
        // The damage has hit LMDB's version number.
        REQUIRE_MESSAGE(failure.code() == duraq::errc::unsupported_format, failure.what());
        return true;
    }
}

void check_salvaged_texts(const std::string& path, const std::string& new_path) {
    if (!duraq::detail::attempt([&] { std::ignore = duraq::salvage_store(path, new_path); })) return;
    const duraq::store_reader store{new_path};
    for (const auto& [info, bytes, oldest] : store.queues()) {
        if (info.id < first_text_queue) continue;
        int last = -1;
        bool marked = false;
        store.read_queue(0, info.id, [&, id = info.id](const duraq::stored_value& one) {
            const auto* text = std::get_if<std::string>(&one.value);
            if (text == nullptr) return void(marked = true);
            const int place = std::stoi(text->substr(4));
            REQUIRE(std::stoul(*text) == id);
            REQUIRE((place == last + 1 || (place > last && (marked || one.after_gap))));
            last = place, marked = false;
        });
        REQUIRE((last == 59 || marked));
    }
}

} // namespace

TEST_SUITE_BEGIN("page_damage");

TEST_CASE("a damaged page gives no signal, no wrong value, no false 'empty' and no false 'intact'") {
    server at;
    run_plant(at);
    at.disk->store().close();
    add_text_queues(at.disk.path());
    const std::string intact = read_file(at.disk.path() + "/data.mdb");
    const std::vector<std::size_t> places = structure_of(intact);
    const scratch reference;
    copy_as_killed(at.disk.path(), reference.root());
    const std::string truth = drained(reference.root());

    const std::string of_failed_commit = with_failed_commit(intact);
    std::uint32_t errors = 0;
    const std::uint32_t count = cases(500, 100'000);
    for (std::uint32_t number = 0; number < count; ++number) {
        CAPTURE(number);
        dice luck{number};
        const scratch place;
        const std::string path = place / "store";
        copy_as_killed(at.disk.path(), path);
        std::string bytes = intact;
        damage(bytes, places, luck);
        // That is a healthy file, and has a test of its own.
        if (bytes == of_failed_commit) continue;
        write_file(path + "/data.mdb", bytes);
        const bool reported = is_reported(path);
        if (reported && number % 10 == 0) check_salvaged_texts(path, place / "salvaged");
        try {
            REQUIRE((drained(path) == truth));
        } catch (const duraq::error& failure) {
            CAPTURE(failure.what());
            REQUIRE((failure.code() == duraq::errc::damaged || failure.code() == duraq::errc::unsupported_format));
            REQUIRE(reported);
            ++errors;
        }
    }
    MESSAGE(errors << " of " << count << " damages gave an error; the others were harmless");
    CHECK(errors > count / 3);
}

TEST_CASE("a damaged number of a commit never brings back the commit before") {
    const scratch original;
    add_text_queues(original.root());
    const std::string intact = read_file(original / "data.mdb");
    const std::size_t last = last_commit_of(intact);
    for (const auto& [page, number] : {std::pair{last, last - 4}, {last - 1, last + 1}, {last - 1, last + 1025}}) {
        CAPTURE(number);
        const std::string bytes = renumbered(intact, page, number);
        const scratch place;
        copy_as_killed(original.root(), place / "store");
        write_file(place / "store/data.mdb", bytes);
        CHECK(is_reported(place / "store"));
        check_error(duraq::errc::damaged, {"number of a commit"}, [&] { const duraq::store store{place / "store"}; });
    }
}

TEST_CASE("a file whose last commit has failed opens at the commit before, and marks what its side files lack") {
    const scratch place;
    add_text_queues(place.root());
    {
        duraq::store store{place.root()};
        store.event_queue<std::string>(1).push("first");
        store.commit();
        store.event_queue<std::string>(1).push("second");
    }
    write_file(place / "data.mdb", with_failed_commit(read_file(place / "data.mdb")));
    duraq::store store{place.root(), {.log = nullptr}};
    const auto events = store.event_queue<std::string>(1).pop(10);
    REQUIRE(events.size() >= 2);
    CHECK(events.front().value == "first");
    CHECK(events.back().overflow);
}

TEST_CASE("salvage uses the other meta page if one has a wrong version") {
    for (const std::size_t page : {0U, 1U}) {
        CAPTURE(page);
        const scratch place;
        add_text_queues(place / "store");
        std::string bytes = read_file(place / "store/data.mdb");
        bytes[(page * page_bytes) + duraq::detail::lmdb::page_file::header_bytes + 4] ^= 2;
        write_file(place / "store/data.mdb", bytes);
        CHECK_FALSE(duraq::salvage_store(place / "store", place / "salvaged").empty());
        std::uint32_t values = 0;
        for (const auto& queue : duraq::store_reader{place / "salvaged"}.queues()) values += queue.info.size;
        // The damaged page may have described the last commit.
        CHECK(values > text_queues * 50);
        check_salvaged_texts(place / "store", place / "again");
    }
}

TEST_CASE("a page is checked before its first use, or by option when the store opens") {
    const scratch place;
    {
        duraq::store store{place.root(), {.memory_budget_bytes = 4096}};
        auto queue = store.event_queue<std::string>(1);
        // Values that cannot be compressed, and enough of them that the keys of their blocks take dozens of leaves.
        dice luck{1};
        std::string noise(100, 0);
        for (int count = 0; count < 250'000; ++count) {
            for (char& byte : noise) byte = static_cast<char>(luck.below(256));
            queue.push(noise);
        }
    }
    duraq::compact_store(place.root());
    std::string bytes = read_file(place / "data.mdb");
    const duraq::detail::lmdb::page_file file{bytes};
    std::size_t page = file.whole_pages() / 2;
    while (file.kind_of(page) != duraq::detail::lmdb::page_file::kind::leaf) ++page;
    bytes.replace((page * page_bytes) + duraq::detail::lmdb::page_file::header_bytes, 2, "\xff\x7f");
    write_file(place / "data.mdb", bytes);

    check_error(duraq::errc::damaged, {"data.mdb"},
                [&] { const duraq::lmdb_storage all{place.root(), {.check_all_pages = true}}; });
    duraq::store store{place.root()};
    auto queue = store.event_queue<std::string>(1);
    CHECK(queue.pop(100).size() == 100);
    check_error(duraq::errc::damaged, {"data.mdb"}, [&] {
        while (!queue.pop(100).empty()) {}
    });
}

TEST_SUITE_END();
