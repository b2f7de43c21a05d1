// What differs between platforms, in one suite that runs on all of them.

#include "../support/counting_client.hpp"
#include "exchanged_store.hpp"
#include "second_process.hpp"

#include <duraq/maintenance.hpp>
#include <duraq/serializer/detail/portable_name.hpp>

#include <thread>

namespace testing {
namespace platform {

namespace os = duraq::detail::os;

/// Outside every Windows code page, and with a letter that takes two UTF-16 units.
constexpr std::string_view odd_name = "Größe 温度 склад 🏭";
const duraq::store_options busy{.commit_interval = std::chrono::milliseconds{2}, .log = nullptr};
const duraq::store_options quiet{.commits = duraq::commit_mode::manual, .log = nullptr};

struct notes {
    tally done;
    std::atomic<std::uint32_t> popped;
    std::atomic<std::uint32_t> subscription;
    std::atomic<std::uint32_t> item;
};

/// Notes that all processes share through a file.
class blackboard {
public:
    explicit blackboard(const std::string& directory) : file_{os::file::created(directory + "/notes")} {
        file_.allocate(sizeof(notes));
        memory_ = {file_, sizeof(notes)};
    }

    notes* operator->() const { return reinterpret_cast<notes*>(memory_.data()); }

private:
    os::file file_;
    os::mapping memory_;
};

inline std::string store_in(const std::string& directory) {
    return fmt::format("{}/{}", directory, odd_name);
}

inline std::string text_for(std::uint32_t number) {
    return std::to_string(number) + std::string(number % 97 == 0 ? 40'000 : number % 300, 'x');
}

[[noreturn]] inline void push_and_pop(const std::string& directory) {
    const blackboard board{directory};
    duraq::store store{store_in(directory), busy};
    auto queue = store.event_queue<std::string>(1, {.capacity = duraq::max_capacity});
    for (;;) {
        queue.push(text_for(board->done.accepted));
        const std::uint32_t accepted = ++board->done.accepted;
        if (accepted % 3 == 0) queue.pop(), ++board->popped;
        if (accepted % 50 == 0) store.sync();
    }
}

/// Waits until `worker` has had `more` further values accepted.
inline void await_work(second_process& worker, const blackboard& board, std::uint32_t more) {
    for (const std::uint32_t goal = board->done.accepted + more; board->done.accepted < goal;) {
        if (!worker.running()) REQUIRE(worker.wait() == second_process::killed);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
}

} // namespace platform

inline int play(const std::string& part, const std::string& directory) {
    using namespace platform;
    if (part == "queue") push_and_pop(directory);
    if (part == "server") {
        const blackboard board{directory};
        server at;
        at.disk.location = store_in(directory);
        serve(at, board->subscription, board->item, board->done, UINT32_MAX);
    }
    const duraq::store opened{store_in(directory), quiet};
    return 100;
}

namespace platform {

TEST_SUITE_BEGIN("platform");

TEST_CASE("a terminated process leaves every push and pop that had returned") {
    const scratch place;
    const blackboard board{place.root()};
    dice luck{1};
    for (int round = 0; round < 8; ++round) {
        second_process worker{"queue", place.root()};
        await_work(worker, board, 1 + luck.below(400));
        REQUIRE(worker.kill() == second_process::killed);

        duraq::store store{store_in(place.root()), quiet};
        CHECK(!store.statistics().opened_after_possible_loss);
        const auto left = store.event_queue<std::string>(1).read(duraq::max_capacity);
        REQUIRE(!left.empty());
        // The call that was under way may count too.
        const auto first = static_cast<std::uint32_t>(std::stoul(left.front().value));
        std::uint32_t next = first;
        for (const auto& event : left) REQUIRE(event.value == text_for(next++));
        CHECK(first - board->popped.exchange(first) <= 1);
        CHECK(next - board->done.accepted.exchange(next) <= 1);
    }
}

TEST_CASE("a terminated server gives its client every accepted value once") {
    const scratch place;
    const blackboard board{place.root()};
    server at;
    at.disk.location = store_in(place.root());
    at.start();
    const auto session = at->open_session(alice);
    board->subscription = at.subscribe(session, true, {.max_notifications = 7});
    board->item = at.monitor(session, board->subscription, {.queue_size = 100'000});
    at.stop();

    dice luck{2};
    for (int round = 0; round < 8; ++round) {
        second_process worker{"server", place.root()};
        await_work(worker, board, 2 + luck.below(60));
        REQUIRE(worker.kill() == second_process::killed);
    }
    serve(at, board->subscription, board->item, board->done, 1);
    CHECK(board->done.faults == 0);
    CHECK(board->done.received == board->done.accepted);
}

TEST_CASE("a store has one writer, and can be read and exported beside it") {
    const scratch place;
    const std::string path = store_in(place.root());
    {
        const duraq::store store{path, quiet};
        check_error(duraq::errc::in_use, {"this process"}, [&] { const duraq::store again{path + "/.", quiet}; });
        CHECK(second_process{"open", place.root()}.wait() == static_cast<int>(duraq::errc::in_use));
    }
    CHECK(second_process{"open", place.root()}.wait() == 100);

    const blackboard board{place.root()};
    std::optional<second_process> worker{std::in_place, "queue", place.root()};
    await_work(*worker, board, 100);
    check_error(duraq::errc::in_use, {"another process", odd_name}, [&] { const duraq::store store{path, quiet}; });
    check_error(duraq::errc::in_use, {"another process"}, [&] { duraq::compact_store(path); });
    duraq::export_store(path, path + ".archive");
    // The writer also starts, and its file grows, while a reader has that mapped.
    const duraq::store_reader reader{path};
    worker.reset();
    worker.emplace("queue", place.root());
    const std::uint64_t before = os::file::for_reading(path + "/data.mdb").size();
    while (os::file::for_reading(path + "/data.mdb").size() == before) await_work(*worker, board, 100);
    CHECK(reader.queues().at(0).info.size > 50);
}

TEST_CASE("paths are UTF-8, for stores and for their maintenance") {
    const scratch place;
    const std::string path = store_in(store_in(place.root()));
    {
        duraq::store store{path, quiet};
        auto queue = store.data_queue<int>(1, {.capacity = 10});
        push_range(queue, 1, 3);
    }
    CHECK(fs::exists(fs::path{std::u8string{path.begin(), path.end()}} / "data.mdb"));
    CHECK(duraq::verify_store(path).empty());
    duraq::export_store(path, path + ".archive");
    duraq::import_store(path + ".archive", path + " 2");
    CHECK(duraq::salvage_store(path + " 2", path + " 3").empty());
    duraq::compact_store(path + " 3");
    duraq::store store{path + " 3", quiet};
    auto queue = store.data_queue<int>(1);
    CHECK(contents(queue) == "1 2 3");
    check_error(duraq::errc::bad_path, {odd_name, "is a file"}, [&] { const duraq::store bad{path + ".archive"}; });
}

TEST_CASE("a mapped file grows, syncs in whole and in part, and is cut once it is unmapped") {
    const scratch place;
    const os::file file = os::file::created(place / "file");
    file.allocate(16'384);
    std::optional<os::mapping> small{std::in_place, file, 16'384};
    file.allocate(200'000);
    std::optional<os::mapping> large{std::in_place, file, 200'000};
    small->data()[5] = 'a';
    large->data()[150'001] = 'b';
    file.sync_range(150'001, 150'002);
    file.sync_data();
    CHECK(large->data()[5] == 'a');
    CHECK(read_file(place / "file").substr(150'000, 3) == std::string_view{"\0b\0", 3});
    // Nothing has flushed this one.
    large->data()[199'999] = 'c';
    std::string end(2, ' ');
    file.read_at(199'998, end);
    CHECK(end == std::string_view{"\0c", 2});
    CHECK_THROWS_AS(file.read_at(199'999, end), duraq::error);
    os::copy_file(place / "file", place / "copy");
    CHECK((read_file(place / "copy") == std::string_view{large->data(), 200'000}));
    CHECK(os::allocated_bytes_in(place.root()) >= os::file::existing(place / "copy").allocated_bytes() + 4096);
    small.reset();
    large.reset();
    file.truncate(64);
    file.sync_all();
    os::file::directory(place.root()).sync_all();
    CHECK(read_file(place / "file").size() == 64);
}

TEST_CASE("a file's offsets go beyond 32 bits") {
    constexpr std::uint64_t far_out = (std::uint64_t{5} << 30U) + 1;
    const scratch place;
    const os::file file = os::file::created(place / "file");
    // On Windows that makes it sparse.
    std::ignore = os::prepare_data_file(file.path(), 0);
    file.write_at(far_out, std::string_view{"end"});
    std::string found(3, ' ');
    file.read_at(far_out, found);
    CHECK(found == "end");
    CHECK(os::status_of(file.path()).value_or(os::path_status{}).size == far_out + 3);
    if constexpr (sizeof(void*) < 8)
        check_error(duraq::errc::no_space, {"64-bit"}, [&] { const os::mapped_file whole{file.path()}; });
}

TEST_CASE("a store at its map's limit follows the full-disk rule") {
    const scratch place;
    duraq::store_options options = quiet;
    options.when_full = duraq::when_full::refuse;
    log_capture log;
    options.log = log.sink();
    duraq::store store{duraq::lmdb_storage{place.root(), {.map_bytes = 6U << 20U}}, options};
    auto queue = store.event_queue<std::string>(1, {.capacity = duraq::max_capacity});
    dice luck{3};
    // Random, so that it cannot be packed.
    const auto push = [&] {
        std::string text;
        while (text.size() < 4000) duraq::detail::put_little(text, luck.word());
        queue.push(text);
    };
    check_error(duraq::errc::no_space, {"takes no more", "the disk has room", "map_bytes"}, [&] {
        for (int count = 0; count < 2000; ++count) push();
    });
    CHECK(queue.size() > 500);
    CHECK(log.has("map_bytes"));
    while (!queue.pop(100).empty()) {}
    store.sync();
    push();
    CHECK(queue.pop(10).back().value.size() == 4000);
    store.sync();
    CHECK(store.statistics().commit_failures == 0);
    if constexpr (sizeof(void*) < 8) CHECK(duraq::lmdb_storage{place / "usual"}.reserve(0).free_bytes <= 1U << 30U);
}

TEST_CASE("a type has one name, whoever has spelt it") {
    using duraq::detail::spelling::portable;
    const std::string name = "plant::batch<int64, std::string, 3>";
    CHECK(portable("plant::batch<long, std::__cxx11::basic_string<char, std::char_traits<char>, "
                   "std::allocator<char> >, 3ul>",
                   8) == name);
    CHECK(portable("plant::batch<long long, std::__1::basic_string<char, std::__1::char_traits<char>, "
                   "std::__1::allocator<char>>, 3u>",
                   4) == name);
    CHECK(portable("struct plant::batch<__int64,class std::basic_string<char,struct std::char_traits<char>,"
                   "class std::allocator<char> >,3>",
                   4) == name);
    CHECK(portable("box<long, unsigned char, signed char, char, unsigned short, long double, int const>", 4) ==
          "box<int32, uint8, int8, char, uint16, long double, int32 const>");
    CHECK(portable("enum `anonymous namespace'::mode", 4) == "(anonymous namespace)::mode");
    for (const char* same : {name.c_str(), "plant::long_int", "vector<uint16>", "größe", "box<long double, -1>", ""})
        CHECK(portable(same, 8) == same);
    CHECK(duraq::detail::type_name<exchanged::counts>() == "exchanged::batch<int64, std::string, 3>");
}

TEST_CASE("a data file of the other word size is refused, with the way to move it") {
    const scratch place;
    { const duraq::store store{place.root(), quiet}; }
    // A page starts with its number, and in LMDB 1.0 with its commit too. Each is a word.
    constexpr std::size_t shift = MDB_VERSION_MAJOR == 0 ? 4 : 8;
    const std::string own = read_file(place / "data.mdb");
    write_file(place / "data.mdb", sizeof(void*) == 8 ? own.substr(shift) : std::string(shift, '\0') + own);
    check_error(duraq::errc::unsupported_format,
                {sizeof(void*) == 8 ? "by a 32-bit program" : "by a 64-bit program", "export"},
                [&] { const duraq::store store{place.root(), quiet}; });
}

// `./dev portability archives` names a directory that all platforms share, and this platform's file in it.
TEST_CASE("archives are read by every platform") {
    const scratch place;
    const char* chosen = std::getenv("DURAQ_ARCHIVE");
    const fs::path own = chosen != nullptr ? chosen : place / "own.archive";
    if (!fs::exists(own)) {
        server writer;
        exchanged::write(writer);
        duraq::export_store(writer.disk.path(), own.string());
    }
    for (const auto& archive : fs::directory_iterator{own.parent_path()}) {
        const std::string name = archive.path().filename().string();
        if (chosen != nullptr) MESSAGE("reading " << name);
        server reader;
        duraq::import_store(archive.path().string(), reader.disk.path());
        exchanged::check(reader);
    }
}

TEST_SUITE_END();

} // namespace platform
} // namespace testing
