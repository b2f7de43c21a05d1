// Compressed blocks, and the records that hold them.

#include "support/rig.hpp"

#include <duraq/maintenance.hpp>

#include <bit>
#include <cfenv>
#include <cmath>

using namespace testing;

namespace packing {
namespace {

using namespace duraq::detail;
using series = std::function<std::uint64_t(std::int64_t)>;

constexpr std::int64_t block_values = 500;

std::uint64_t word_of(double value) {
    return std::bit_cast<std::uint64_t>(value);
}
std::uint64_t word_of(float value) {
    return std::bit_cast<std::uint32_t>(value);
}

block block_of(const std::vector<entry>& values, context base = {}) {
    block made{byte_buffer{{}, 1U << 18U}, 7 + values.size(), 7, base};
    for (const entry& value : values) {
        const entry_encoding encoded{base, value};
        encoded.write(made.bytes.end(), value);
        made.bytes.extend(encoded.entry_bytes());
        base = encoded.after();
    }
    return made;
}

/// Checks that the block comes back the same, and returns its packed size.
std::size_t round_trip(const block& original) {
    std::string packed;
    packed += block_packer{}.pack(original, packed);
    std::string before;
    std::string after;
    original.save(before);
    block_packer{}.unpack(packed, original.first, original.end).save(after);
    REQUIRE(before == after);
    return packed.size();
}

/// Sampled each second. With a `tag`, the word's `width` bytes follow that in a payload.
double bits_for_each(const series& word_at, const std::string& tag = {}, std::size_t width = 8) {
    std::vector<std::string> payloads(block_values, tag);
    std::vector<entry> values;
    for (std::int64_t index = 0; std::string & payload : payloads) {
        const duraq::ticks time = 134'000'000'000'000'000 + (index * duraq::ticks_per_second);
        put_little(payload, word_at(index));
        payload.resize(tag.size() + width);
        values.push_back(tag.empty() ? entry{word_at(index), time, time} : entry{0, time, time, 0, false, payload});
        ++index;
    }
    return 8.0 * static_cast<double>(round_trip(block_of(values))) / block_values;
}

/// Wanders within 8 of `middle`, so a step takes at most 5 bits.
double wander(std::int64_t index, int middle) {
    return middle + static_cast<int>(dice{static_cast<std::uint64_t>(index)}.below(16)) - 8;
}

std::uint64_t awkward_word(dice& random, std::uint64_t previous) {
    switch (random.below(12)) {
    case 0: return random.word();
    case 1: return word_of(-0.0);
    case 2: return 0x7FF0'0000'0000'0000U | (random.word() >> 12U);
    case 3: return 0x7F80'0000U | random.below(1U << 23U);
    case 4: return std::uint64_t{1} << random.below(64);
    case 5: return (std::uint64_t{1} << 63U) - random.below(2);
    case 6: return word_of(random.below(100'000) / -1000.0);
    case 7: return word_of(static_cast<float>(random.below(1000)) / 10);
    default: return previous + random.below(7) - 3;
    }
}

void push_readings(duraq::data_queue<double>& queue, int first, int end) {
    for (int index = first; index < end; ++index) queue.push({wander(index, 21'500) / 1000, 0, index, index});
}

void check_readings(const std::vector<duraq::data_value<double>>& found, int index, int end) {
    REQUIRE(found.size() == end - index);
    CHECK(std::ranges::all_of(found, [&](const auto& one) {
        const auto place = index++;
        return one.source_time == place && one.value == wander(place, 21'500) / 1000;
    }));
}

std::size_t page_of(rig<>& store) {
    store.close();
    const std::size_t bytes = store.storage().ideal_value_bytes();
    store.reopen();
    return bytes;
}

std::vector<std::size_t> block_record_sizes(rig<>& store) {
    store.close();
    std::vector<std::size_t> sizes;
    store.storage().scan("b", "c", [&](auto, std::string_view value) { return sizes.push_back(value.size()), true; });
    store.reopen();
    return sizes;
}

} // namespace

TEST_SUITE_BEGIN("packing");

TEST_CASE("any entries come back to the bit") {
    const std::string text =
        "any bytes at all, and more than fit the slices of a payload: \xff\x01 0123456789 abcdefghij";
    for (std::uint64_t seed = 0; seed < 1500; ++seed) {
        CAPTURE(seed);
        dice random{seed};
        const std::uint32_t calm = 1 + random.below(200);
        const std::size_t usual_size = random.one_in(2) ? 0 : random.below(70);
        const double divisor = std::pow(10.0, random.below(19));
        std::vector<entry> values(1 + random.below(random.one_in(3) ? 4 : 300));
        for (entry value{}; entry & made : values) {
            const auto now_and_then = [&](std::uint64_t usual) {
                return random.one_in(calm) ? awkward_word(random, usual) : usual;
            };
            const double reading = (random.below(2000) - 1000.0) / divisor;
            value.word = now_and_then(std::array{value.word, word_of(reading), word_of(static_cast<float>(reading)),
                                                 word_of(double{static_cast<float>(reading)}),
                                                 std::uint64_t{random.below(9) - 4}}
                                          .at(seed % 5));
            value.source_time =
                static_cast<std::int64_t>(now_and_then(static_cast<std::uint64_t>(value.source_time) - 10'000));
            value.server_time = static_cast<std::int64_t>(now_and_then(static_cast<std::uint64_t>(value.source_time)));
            value.status = static_cast<std::uint32_t>(now_and_then(0));
            value.gap = random.one_in(calm);
            value.payload = std::string_view{text}.substr(random.below(3), now_and_then(usual_size) % 80);
            value.diagnostics = std::string_view{text}.substr(0, now_and_then(0) % 5);
            made = value;
        }
        round_trip(
            block_of(values, {random.word(), random.word(), 0, random.word(), random.below(3), random.one_in(2)}));
    }
}

TEST_CASE("each kind of signal takes little more than its information") {
    const series decimals = [](auto index) { return word_of(wander(index, 21'500) / 1000); };
    const series floats = [](auto index) { return word_of(static_cast<float>(wander(index, 0) / 10)); };
    const series around_zero = [](auto index) {
        return std::uint64_t{static_cast<std::uint32_t>(static_cast<int>(wander(index, 0)))};
    };
    CHECK(bits_for_each([](auto) { return word_of(1.0 / 3); }) < 1);
    CHECK(bits_for_each([](auto index) { return static_cast<std::uint64_t>(1'000'000 + (index * 25)); }) < 1);
    CHECK(bits_for_each([](auto index) { return index / 100 % 2 == 0 ? 1U : 0U; }) < 1);
    CHECK(bits_for_each([](auto index) { return wander(index, 0) < 0 ? 1U : 0U; }) < 3);
    CHECK(bits_for_each(around_zero) < 6);
    CHECK(bits_for_each(decimals) < 6);
    CHECK(bits_for_each(floats) < 6);
    CHECK(bits_for_each([](auto index) { return word_of(double{static_cast<float>(wander(index, 215) / 10)}); }) < 6);
    CHECK(bits_for_each([](auto index) { return word_of(wander(index, 21'500) * 0.001); }) < 8);
    CHECK(bits_for_each([&](auto index) { return index % 50 == 7 ? word_of(std::nan("")) : decimals(index); }) < 8);
    CHECK(bits_for_each(decimals, "tag") < 7);
    CHECK(bits_for_each(floats, "tg", 4) < 7);
}

TEST_CASE("single exceptions to a constant take two bytes each, and so does a step") {
    const auto packed_bytes = [](const series& number_at) {
        std::vector<std::uint64_t> wanted;
        wanted.reserve(block_values);
        for (std::int64_t index = 0; index < block_values; ++index) wanted.push_back(number_at(index));
        std::vector<std::uint64_t> found = wanted;
        std::string packed;
        number_column::pack(found, packed);
        const byte_buffer padded{packed};
        byte_reader in{padded.view()};
        number_column::unpack(in, found);
        CHECK(found == wanted);
        return packed.size();
    };
    CHECK(packed_bytes([](auto) { return 0U; }) == 1);
    CHECK(packed_bytes([](auto) { return 7U; }) == 5);
    CHECK(packed_bytes([](auto index) { return index % 100 == 0 || index == 499 ? 1U : 0U; }) == 5 + (6 * 2));
    CHECK(packed_bytes([](auto index) { return index >= 490 ? 9U : 0U; }) < 10);
}

TEST_CASE("the quick form of a double's meaning equals the general one, in any rounding mode") {
    using namespace word_column;
    if (!meaning{meaning::kind::float64}.has_quick_forms()) return;
    dice random{3};
    std::vector<std::uint64_t> integers{0, small_limit - 1, 0 - small_limit};
    for (unsigned bits = 0; bits < 49; ++bits) {
        const std::uint64_t power = std::uint64_t{1} << bits;
        integers.insert(integers.end(), {power, power - 1, 0 - power});
        for (int count = 0; count < 50; ++count) integers.push_back((random.word() % (2 * power)) - power);
    }
    REQUIRE(are_small(integers));
    for (const int mode : {FE_DOWNWARD, FE_UPWARD, FE_TONEAREST}) {
        std::fesetround(mode);
        for (unsigned decimals = 0; decimals <= most_decimals; ++decimals) {
            const meaning way{meaning::kind::float64, decimals};
            CHECK(std::ranges::all_of(integers, [&](std::uint64_t number) {
                const std::uint64_t word = way.word_of(number);
                return way.quick_word_of(number) == word &&
                       (number_column::magnitude(number) > small_limit / 8 || way.quick_number_of(word) == number);
            }));
        }
    }
}

TEST_CASE("doubles whose integers are not small pack as well") {
    for (int bits = 47; bits < 52; ++bits) {
        CAPTURE(bits);
        CHECK(bits_for_each([&](auto index) {
                  return word_of((std::ldexp(index < 250 ? 1 : -1, bits) + wander(index, 0)) / 10);
              }) < 9);
    }
}

TEST_CASE("random data costs at most 2% more than it does unpacked") {
    dice random{1};
    std::vector<entry> values(150);
    for (entry& value : values)
        value = {random.word(), static_cast<std::int64_t>(random.word()), static_cast<std::int64_t>(random.word())};
    const block noise = block_of(values, {random.word(), random.word(), random.word(), random.word()});
    CHECK(parcel_piece::header_bytes + round_trip(noise) <= (block::header_bytes + noise.bytes.size()) * 102 / 100);
}

TEST_CASE("a block of too many entries stays unpacked, and a packed one that claims so many is damaged") {
    CHECK(round_trip(block_of(std::vector<entry>(200'000))) > 200'000);

    std::vector<entry> values(100'000);
    for (std::uint64_t index = 0; entry & value : values) value.word = ++index % 2;
    const block most = block_of(values);
    REQUIRE(most.bytes.size() >= 200'000);
    CHECK(round_trip(most) < 50'000);
    std::string packed;
    packed += block_packer{}.pack(most, packed);
    check_error(duraq::errc::damaged, {"count"},
                [&] { std::ignore = block_packer{}.unpack(packed, 0, 200'000, true); });
}

TEST_CASE("a block reads the same in any rounding mode") {
    std::vector<entry> values;
    values.reserve(200);
    for (int index = 0; index < 200; ++index) values.push_back({word_of(wander(index, 21'500) / 1000)});
    const block original = block_of(values);
    std::string packed;
    packed += block_packer{}.pack(original, packed);
    std::fesetround(FE_UPWARD);
    const block found = block_packer{}.unpack(packed, original.first, original.end);
    std::fesetround(FE_TONEAREST);
    CHECK(found.bytes.view() == original.bytes.view());
}

TEST_CASE("small blocks of many commits share records that fill a page, also if commits fail after writing") {
    rig<> store;
    for (int first = 0; first < 40'000; first += 1000) {
        auto queue = store->data_queue<double>(1);
        push_readings(queue, first, first + 1000);
        store.spy.fail_after_writing = first % 3000 == 0;
        store->commit();
        store.spy.fail_after_writing = false;
        if (first % 7000 == 0) store.kill_and_reopen();
    }
    const std::vector<std::size_t> sizes = block_record_sizes(store);
    const std::size_t page = page_of(store);
    CHECK(sizes.size() <= 1 + (40'000 / page));
    CHECK(std::ranges::max(sizes) <= page);
    check_readings(store->data_queue<double>(1).pop(50'000), 0, 40'000);
}

TEST_CASE("dropping the newest values keeps the older blocks of their record") {
    for (const int kept : {100, 2500, 4321}) {
        rig<> store;
        {
            auto queue = store->data_queue<double>(1, {.discard = duraq::discard::newest});
            push_readings(queue, 0, 6000);
            store->commit();
            queue.resize(static_cast<std::uint32_t>(kept) + 1);
        }
        kept == 2500 ? store.kill_and_reopen() : store.reopen();
        store->commit();
        auto queue = store->data_queue<double>(1);
        check_readings(queue.pop(static_cast<std::size_t>(kept)), 0, kept);
        check_readings(queue.pop(9), 5999, 6000);
    }
}

TEST_CASE("a large value is stored in pieces of a page, and a missing piece is damage") {
    rig<> store;
    std::string large(100'000, '\0');
    for (dice random{2}; char& byte : large) byte = static_cast<char>(random.word());
    store->event_queue<std::string>(1).push_all({large, "after"});
    const std::size_t page = page_of(store);
    CHECK(std::ranges::max(block_record_sizes(store)) == page);
    CHECK(store->event_queue<std::string>(1).peek_oldest().value().value == large);

    store.close();
    write_batch loss;
    const std::string second = parcel_piece{.end = 1, .offset = 1, .bytes = {}}.key(0);
    loss.erase(second, parcel_piece{.end = 1, .offset = static_cast<std::uint32_t>(page), .bytes = {}}.key(0));
    store.storage().apply(loss.writes());
    CHECK_FALSE(duraq::verify_store(store.path()).empty());
    store.reopen();
    check_error(duraq::errc::damaged, {"missing"}, [&] { store->event_queue<std::string>(1).pop(); });
    store.options.skip_damaged_blocks = true;
    store.reopen();
    CHECK(notation(store->event_queue<std::string>(1).pop(9)) == "OVF eafter");
}

TEST_SUITE_END();

} // namespace packing
