#pragma once

#include <duraq/failover/detail/records.hpp>
#include <duraq/maintenance.hpp>
#include <duraq/publish.hpp>
#include <duraq/publish/detail/message_codec.hpp>
#include <duraq/serializer/boost.hpp>
#include <duraq/storage/detail/redis_url.hpp>
#include <duraq/subscription/detail/bookmarks.hpp>
#include <duraq/subscription/detail/running_note.hpp>

#include <boost/serialization/map.hpp>
#include <boost/serialization/vector.hpp>

#include "../../examples/support/readings.hpp"
#include "../../tools/duraq/text_formats.hpp"

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// Every decoder, fed directly or behind checksums that are made to fit. Each has one valid input to start from.
namespace fuzzing {

namespace detail = duraq::detail;

struct decoder {
    std::string valid_input;
    std::function<void(std::string_view)> decode;
};

struct plant_log {
    std::string text;
    std::map<std::wstring, std::vector<double>> series;
    long double total = 0;

    void serialize(auto& archive, unsigned /*version*/) { archive & text & series & total; }
};

using memory_store = duraq::basic_store<duraq::policies<duraq::memory_storage>>;
inline const duraq::store_options quiet{.commits = duraq::commit_mode::manual, .log = nullptr};

inline std::map<std::string, std::string> records_of(const duraq::memory_storage& storage) {
    std::map<std::string, std::string> records;
    detail::checked_storage{storage}.scan(detail::keys::first, detail::keys::past_all,
                                          [&](auto key, auto value) { return records.emplace(key, value).second; });
    return records;
}

/// A data and an event queue with a block each, and nearly every journal operation.
inline std::map<std::string, std::string> sample_records() {
    const duraq::memory_storage storage;
    {
        memory_store store{storage, quiet};
        auto values = store.data_queue<double>(1, {.keep_diagnostics = true});
        auto events = store.event_queue<std::string>(2, {4, duraq::discard::newest});
        for (int number = 0; number < 600; ++number) values.push({number / 7.0});
        store.sync();
        for (int number = 0; number < 6; ++number)
            values.push({1.5 * number, 7, number, 9, "why"}),
                events.push("event", duraq::event_key{static_cast<std::uint64_t>(number % 5)});
        values.overwrite_newest({});
        events.pop();
        events.resize(2);
    }
    return records_of(storage);
}

inline void open_and_use(const duraq::memory_storage& storage) {
    memory_store store{storage, {.commits = duraq::commit_mode::manual, .skip_damaged_blocks = true, .log = nullptr}};
    auto values = store.data_queue<double>(1);
    auto events = store.event_queue<std::string>(2);
    std::ignore = values.peek_newest();
    values.overwrite_newest({});
    events.push("more");
    values.resize({3, duraq::discard::newest});
    store.sync();
    values.pop(100);
    events.pop(100);
}

/// Replaces the last record of a family in a sample store.
inline decoder stored_record(char family, const std::map<std::string, std::string>& records = sample_records(),
                             void (*use)(const duraq::memory_storage&) = open_and_use) {
    const std::string key = std::prev(records.lower_bound(std::string{static_cast<char>(family + 1)}))->first;
    // A segment's length is a second checksum of sorts.
    const bool is_segment = family == detail::keys::journal_chunks;
    return {records.at(key).substr(is_segment ? 4 : 0), [=](std::string_view input) {
                detail::write_batch batch;
                for (const auto& [other, value] : records) batch.put(other, value);
                batch.put(key, [&](std::string& out) {
                    if (is_segment) detail::put_little(out, static_cast<std::uint32_t>(input.size()));
                    out += input;
                });
                duraq::memory_storage storage;
                storage.apply(batch.writes());
                use(storage);
            }};
}

/// A journal with each operation on named readers, and with a snapshot that holds some.
inline decoder named_readers() {
    const duraq::memory_storage sample;
    {
        memory_store store{sample, quiet};
        auto queue = store.event_queue<int>(1, {2, duraq::discard::newest});
        for (const char* name : {"slow", "fast"}) std::ignore = queue.reader(name);
        queue.push_all({1, 2});
        queue.reader("fast").pop(2);
        queue.resize(3);
        queue.reader("gone").skip(1);
        queue.push_all({3, 4});
        queue.erase_reader("gone");
    }
    return stored_record(detail::keys::journal_chunks, records_of(sample), [](const duraq::memory_storage& storage) {
        memory_store store{storage, quiet};
        auto queue = store.event_queue<int>(1);
        queue.push(5);
        queue.resize(1);
        for (const duraq::reader_info& reader : queue.readers()) {
            queue.reader(reader.name).pop(9);
            queue.erase_reader(reader.name);
        }
    });
}

/// The search for sync points, and the replay of operations whose blocks and records are not yet stored.
inline decoder side_segment() {
    const auto records = sample_records();
    std::string valid;
    detail::operation_writer writer;
    std::string description;
    const auto& [key, value] = *records.lower_bound(std::string{detail::keys::queues});
    detail::put_sized(description, key);
    writer.append(valid, detail::opcode::put_record, 0, description + value);
    return {valid + stored_record(detail::keys::journal_chunks).valid_input, [](std::string_view input) {
                detail::side_file file;
                file.reserve(input.size());
                input.copy(file.data(), input.size());
                std::ignore = file.up_to_last_sync_point(0);
                detail::store_mutex lock;
                const detail::mutex_guard guard{lock};
                detail::store_state state{lock, detail::budget{1 << 20, 4096}};
                state.log().resume({}, {}, detail::operation_writer{});
                detail::replay{state}.uncommitted(input);
                detail::commit_plan plan{state, {}};
                plan.collect_snapshots(state);
                detail::write_batch batch;
                plan.build(batch, detail::checked_storage{duraq::memory_storage{}});
            }};
}

/// A packed block with every column: what it unpacks to is packed again.
inline decoder packed_block() {
    constexpr std::uint64_t count = 40;
    detail::block sample{detail::byte_buffer{{}, 4096}, count, 0, {}};
    detail::context state;
    for (std::int64_t index = 0; index < std::int64_t{count}; ++index) {
        const detail::entry value{std::bit_cast<std::uint64_t>(static_cast<double>(index * index) / 10),
                                  index * 1000,
                                  index * 1001,
                                  index == 9 ? 7U : 0U,
                                  index == 5,
                                  index == 3 ? "odd" : "usual size",
                                  index == 4 ? "why" : ""};
        const detail::entry_encoding encoded{state, value};
        encoded.write(sample.bytes.end(), value);
        sample.bytes.extend(encoded.entry_bytes());
        state = encoded.after();
    }
    std::string valid;
    valid += detail::block_packer{}.pack(sample, valid);
    return {valid, [](std::string_view input) {
                detail::block_packer packer;
                detail::block found = packer.unpack(input, 0, count);
                detail::cursor place;
                place.seek(found, count);
                std::string again;
                again += packer.pack(found, again);
                std::ignore = packer.unpack(again, 0, count);
            }};
}

/// A block of format 1, as the only record of its queue.
inline decoder plain_block() {
    std::string valid;
    detail::block{detail::byte_buffer{{"\0\x10\2", 3}}, 2, 0, {}}.save(valid);
    return {valid, [](std::string_view input) {
                detail::checked_storage storage{duraq::memory_storage{}};
                detail::write_batch batch;
                batch.put(detail::keys::block(0, 2), input);
                storage.apply(batch);
                detail::stored_blocks{storage, 0, detail::stored_blocks::on_damage::fail}.scan(
                    0, [](const detail::block& found) { return detail::cursor{}.seek(found, found.end), true; });
            }};
}

inline decoder archive() {
    std::string body;
    for (const auto& [key, value] : sample_records()) detail::put_sized(body, key), detail::put_sized(body, value);
    return {body, [](std::string_view input) {
                const duraq::memory_storage storage;
                detail::checked_storage target{storage};
                target.apply(detail::load_archive(input, target, {}));
                detail::engine opened{detail::openable(detail::any_storage{storage}), quiet};
                detail::require_intact(opened, {});
            }};
}

/// A data file with a branch, leaves, and values on pages of their own.
inline decoder data_file() {
    const detail::os::temporary_directory place;
    detail::write_batch batch;
    for (const auto& [key, value] : sample_records()) batch.put(key, value);
    for (const char* key : {"rx", "ry", "rz"}) batch.put(key, std::string(1500, 'x'));
    duraq::lmdb_storage{place.path()}.apply(batch.writes());
    return {std::string{detail::os::mapped_file{place.path() + "/data.mdb"}.bytes()}, [](std::string_view input) {
                std::ignore = detail::rescued_records{"store", input}.get(detail::keys::format);
                // As if the last commit were lost, so that every page is searched.
                std::string beheaded{input};
                beheaded.replace(0, 32, std::min<std::size_t>(32, input.size()), '\0');
                std::ignore = detail::rescued_records{"store", beheaded}.get(detail::keys::format);
            }};
}

inline decoder dumped_payload(std::string_view type, std::string_view valid) {
    return {std::string{valid}, [type](std::string_view input) {
                const auto bytes = std::as_bytes(std::span{input});
                std::ignore = tool::value_text(std::vector<std::byte>{bytes.begin(), bytes.end()}, type, false);
            }};
}

template <class Record>
decoder record(const Record& valid) {
    return {detail::encode_record(valid),
            [](std::string_view input) { std::ignore = detail::decode_record<Record>(input); }};
}

template <class Serializer, class T>
decoder serialized(const T& valid) {
    std::string bytes;
    Serializer::save(valid, bytes);
    return {bytes, [](std::string_view input) {
                T value;
                detail::load_payload<T, Serializer>({.payload = input}, value);
            }};
}

inline decoder message() {
    detail::message_writer writer{1};
    writer.add(detail::notification_kind::data_change, {1, 2}, {.word = 5, .status = 3, .diagnostics = "why"});
    writer.add(detail::notification_kind::event, {2, 2}, {.payload = "event"});
    return {writer.take(), [](std::string_view input) {
                std::ignore = detail::decode_message<double, std::string, duraq::packed_serializer>(1, input);
            }};
}

/// A batch, whose puts are read as the mirror's records of the same keys.
inline decoder mirror_records() {
    using namespace detail::mirror;
    batch valid;
    valid.put(role::key, role{{7, 2}, false, false, {{3, 9}}}.save());
    valid.put(copy_state::key, copy_state{{7, 2}, 3, 4, 5, 6, true}.save());
    valid.put(detail::keys::numbers_skipped, "\5");
    valid.erase("a", "b");
    return {valid.bytes, [](std::string_view input) {
                std::vector<duraq::storage_write> writes;
                batch::decode(input, writes);
                for (const duraq::storage_write& step : writes) {
                    if (step.key == role::key) std::ignore = role::load(step.value);
                    if (step.key == copy_state::key) std::ignore = copy_state::load(step.value);
                    if (step.key == detail::keys::numbers_skipped)
                        std::ignore = detail::load_numbers_skipped(step.value);
                }
            }};
}

inline std::map<std::string, decoder> all_decoders() {
    return {
        {"journal", stored_record(detail::keys::journal_chunks)},
        {"readers", named_readers()},
        {"block", stored_record(detail::keys::blocks)},
        {"packed_block", packed_block()},
        {"plain_block", plain_block()},
        {"commit", stored_record('m')},
        {"description", stored_record(detail::keys::queues)},
        {"side_file", side_segment()},
        {"archive", archive()},
        {"data_file", data_file()},
        {"opcua_value", dumped_payload(tool::opcua_value_type, {"\x11\x0c\2\0\0\0hi\1\0", 10})},
        {"alternatives", dumped_payload("variant<bool,vector<optional<string>>,vector<int16>>", "\1\2\1a")},
        {"opcua_event",
         dumped_payload(tool::opcua_event_type, {"\0\0\0\0\3\0\0\0\x11\1\0\1\2\x15\2\1\0\0\0a\x83\1\0\0\0\7", 26})},
        {"subscription", record(duraq::subscription_record{.unacknowledged = {{1, 2}}, .owner = {.user_id = "user"}})},
        {"kept_subscription",
         record(duraq::subscription_record{
             .kept = duraq::keep_state{.left = true, .notes = {detail::keep_role::format_2, true, {1, 2}}}})},
        {"kept_user",
         record(duraq::subscription_record{.kept = duraq::keep_state{true, {detail::keep_role::recordings}}})},
        {"bookmarks", record(detail::bookmark_list{{{.number = 1, .hints = {"urn:a", 50}, .item = {1, 2}}}, 1})},
        {"running_note", record(detail::running_note{5, {1, 2, 3}})},
        {"last_running", record(std::uint64_t{133'000'000'000'000'000})},
        {"item", record(duraq::item_record{.target = {"urn:a", "i=1"}, .links = {1, 2}})},
        {"message", message()},
        {"mirror", mirror_records()},
        {"url",
         {"redis://user:p%40ss@127.0.0.1:7000,[::1]/2?store=plant",
          [](std::string_view input) { std::ignore = detail::redis::url{input}.without_login(); }}},
        {"native", serialized<duraq::native_serializer>(std::vector<std::vector<std::string>>{{"a", "b"}, {}})},
        {"boost", serialized<duraq::boost_serializer>(plant_log{"text", {{L"a", {1, 2}}}, 1.5L})},
        {"readings", {"value\n1.5\n", [](std::string_view input) {
                          detail::attempt([&] { examples::parse_readings(input, "file"); });
                      }}}};
}

/// Says whether the input was accepted. The only other outcome allowed is a duraq::error.
inline bool accepts(const decoder& target, std::string_view input) {
    try {
        target.decode(input);
        return true;
    } catch (const duraq::error&) {
        return false;
    }
}

} // namespace fuzzing
