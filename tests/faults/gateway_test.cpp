// A full disk, a quota, an address limit, restores and kills, all at once and at any step.

#include "../support/soak.hpp"
#include "small_disk.hpp"

#include <thread>

using namespace testing;

namespace {

enum class fate : std::uint8_t {
    unknown, ///< Its call was killed, ran out of memory, or was part of a restore that did not end.
    accepted,
    restored, ///< Accepted in a restore. If that found no room either, a kill takes it and leaves a mark.
    refused,
};

/// What became of each numbered value of one queue. It outlives the processes.
struct history {
    std::array<fate, 1U << 16U> fates{};
    std::uint32_t pushed = 0;
    std::uint32_t last_read = 0;
    /// Values up to here must not come again.
    std::uint32_t consumed = 0;
    bool marked = false;

    void note_read(const duraq::queued_event<std::string>& event, bool may_discard) {
        if (event.overflow) return void(marked = true);
        const auto number = static_cast<std::uint32_t>(std::stoul(event.value));
        expect(number <= pushed && fates.at(number) != fate::refused, "a value that was not accepted has come");
        expect(event.value.back() == static_cast<char>('a' + (number % 26)), "a value is wrong");
        expect(number > consumed, "a value has come back");
        for (std::uint32_t missing = last_read + 1; missing < number; ++missing) {
            expect(fates.at(missing) != fate::accepted || may_discard, "a value that was accepted is lost");
            expect(fates.at(missing) == fate::unknown || marked, "a gap has no mark");
        }
        if (number > last_read) last_read = number, marked = false;
    }
};

struct gateway_record {
    std::array<history, 3> queues;
    std::atomic<std::uint32_t> steps = 0;
    std::uint32_t refusals = 0;
};

constexpr std::uint64_t largest_value = 600'000;

struct conditions {
    duraq::store_options options;
    /// No other program takes space, and the address space has no limit.
    bool calm = false;
};

/// One process on the gateway.
class gateway_run {
public:
    gateway_run(const small_disk& disk, gateway_record& record, const conditions& given, std::uint64_t seed)
        : disk_{&disk}, record_{&record}, given_{given}, luck_{seed}, store_{disk.store(), given.options} {
        for (std::uint32_t id = 0; id < record.queues.size(); ++id)
            queues_.push_back(store_.event_queue<std::string>(id));
    }

    void step() {
        const std::size_t which = luck_.one_in(4) ? luck_.below(queues_.size()) : 0;
        const std::uint32_t action = luck_.below(100);
        if (action < 50) {
            for (std::uint32_t left = luck_.below(20); left > 0; --left) push(which, 1, false);
        } else if (action < 65) {
            push(which, 1 + luck_.below(20), luck_.one_in(2));
        } else if (action < 75) {
            read(which, 1 + luck_.below(luck_.one_in(20) ? 2000 : 30));
        } else if (action < 85) {
            sync();
        } else if (action < 93) {
            restore(which);
        } else if (!given_.calm) {
            luck_.one_in(2) ? disk_->free_space() : disk_->crowd_out(luck_.one_in(2) ? 0 : luck_.below(500'000));
        }
    }

    void close() {
        const duraq::store_statistics totals = store_.statistics();
        expect(totals.values_refused == refused_, "the count of refusals is wrong");
        store_.close();
    }

    /// With room again, every queue must drain and take a value.
    void recover() {
        for (std::size_t which = 0; which < queues_.size(); ++which) {
            while (!queues_[which].empty()) read(which, 100);
        }
        // It also reports the commits that failed before the drain.
        if (!has_room_for([&] { store_.sync(); })) store_.sync();
        for (std::size_t which = 0; which < queues_.size(); ++which) {
            history& own = record_->queues.at(which);
            queues_[which].push(value_for(++own.pushed, 10));
            read(which, 100);
            expect(own.last_read == own.pushed, "the last value did not come");
        }
    }

private:
    static std::string value_for(std::uint32_t number, std::size_t bytes) {
        return std::to_string(number).append(bytes + 1, static_cast<char>('a' + (number % 26)));
    }

    void push(std::size_t which, std::uint32_t count, bool in_group) {
        history& own = record_->queues.at(which);
        const std::uint32_t first = own.pushed + 1;
        std::vector<std::string> values;
        while (values.size() < count)
            values.push_back(value_for(++own.pushed, luck_.below(luck_.one_in(300) ? largest_value : 5000)));
        // In a group, only the value that meets the limit is refused. The others are undone.
        bool refused_in_group = false;
        const auto push_each = [&] {
            for (const std::string& value : values) {
                if (has_room_for([&] { queues_[which].push(value); })) continue;
                refused_in_group = true;
                throw duraq::error{duraq::errc::no_space, "refused"};
            }
        };
        fate outcome = fate::accepted;
        try {
            in_group     ? store_.atomically(push_each)
            : count == 1 ? queues_[which].push(values[0])
                         : queues_[which].push_all(values);
        } catch (const duraq::error& failure) {
            if (failure.code() != duraq::errc::no_space && failure.code() != duraq::errc::not_synced) throw;
            if (failure.code() == duraq::errc::no_space) {
                expect(!in_group || refused_in_group, "a group was refused, and no queue knows");
                outcome = fate::refused;
                refused_ += in_group ? 1 : count;
                ++record_->refusals;
            }
        }
        for (std::uint32_t number = first; number <= own.pushed; ++number)
            (restoring_ ? staged_.emplace_back(number, fate::unknown).second : own.fates.at(number)) = outcome;
    }

    void read(std::size_t which, std::size_t count) {
        history& own = record_->queues.at(which);
        const auto events = queues_[which].read(count);
        std::uint32_t newest = own.consumed;
        for (const auto& event : events) {
            own.note_read(event, given_.options.when_full == duraq::when_full::discard);
            if (!event.overflow) newest = static_cast<std::uint32_t>(std::stoul(event.value));
        }
        const bool removed = has_room_for([&] { queues_[which].consume(events.size()); });
        expect(removed || !given_.calm, "a full store cannot be drained");
        if (removed && !restore_may_wait_) own.consumed = newest;
    }

    void sync() {
        try {
            if (!has_room_for([&] { store_.sync(); })) return;
        } catch (const duraq::error& failure) {
            // LMDB calls a short write an I/O error, and the disk may have room again before the store looks at it.
            if (given_.calm || !std::string_view{failure.what()}.starts_with("a commit failed, though")) throw;
        }
        restore_may_wait_ = false;
        const std::uint64_t quota = given_.options.quota_bytes;
        if (quota == 0 || !store_.commit()) return;
        const std::uint64_t data_bytes = fs::file_size(disk_->store() + "/data.mdb");
        const std::uint64_t bytes = allocated_in(disk_->store());
        expect(bytes <= with_allowance(quota), fmt::format("over the quota: {} bytes, {} of data", bytes, data_bytes));
    }

    void restore(std::size_t which) {
        if (!has_room_for([&] { queues_[which].begin_restore(); })) return;
        restoring_ = restore_may_wait_ = true;
        for (std::uint32_t left = luck_.below(luck_.one_in(4) ? 100 : 4); left > 0; --left) push(which, 1, false);
        if (!given_.calm && luck_.one_in(4)) disk_->crowd_out();
        const std::uint64_t failures = store_.statistics().commit_failures;
        queues_[which].commit_restore();
        // A restore that finds no room tries a commit at once.
        const bool waits = store_.statistics().commit_failures != failures;
        restoring_ = false;
        for (const auto& [number, outcome] : std::exchange(staged_, {}))
            record_->queues.at(which).fates.at(number) = outcome == fate::accepted && waits ? fate::restored : outcome;
    }

    const small_disk* disk_;
    gateway_record* record_;
    conditions given_;
    dice luck_;
    duraq::store store_;
    std::vector<duraq::event_queue<std::string>> queues_;
    std::uint64_t refused_ = 0;
    bool restoring_ = false;
    bool restore_may_wait_ = false;
    std::vector<std::pair<std::uint32_t, fate>> staged_;
};

constexpr std::uint32_t steps_in_a_life = 120;

int live(const small_disk& disk, gateway_record& record, const conditions& given, std::uint64_t seed) {
    dice luck{seed};
    if (!given.calm && luck.one_in(3)) limit_address_space((4 + luck.below(24)) << 20U);
    try {
        ++record.steps;
        gateway_run run{disk, record, given, luck.word()};
        while (++record.steps < steps_in_a_life) run.step();
        run.close();
    } catch (const duraq::error& failure) {
        // Opening and closing may say what to free.
        const bool is_at_an_end = record.steps == 1 || record.steps == steps_in_a_life;
        const bool lacks_room = failure.code() == duraq::errc::no_space ||
                                std::string_view{failure.what()}.starts_with("cannot start a thread");
        expect((!given.calm || record.steps != 1) && is_at_an_end && lacks_room, failure.what());
    } catch (const std::bad_alloc&) {
        expect(!given.calm, "there is no memory");
        // The test's own state may be half changed.
        _exit(0);
    }
    return 0;
}

} // namespace

TEST_SUITE_BEGIN("gateway");

TEST_CASE("what is accepted is kept, and what is refused is marked and counted, whatever strikes") {
    std::uint32_t refusals = 0;
    for (std::uint32_t seed = 0; seed < cases(6, 300); ++seed) {
        CAPTURE(seed);
        dice luck{seed};
        const small_disk disk;
        const shared<gateway_record> record;
        // A disk that does not tell its size needs a quota, or the store may fill it beyond draining.
        const bool needs_quota =
            !duraq::detail::os::space_of(duraq::detail::os::file::directory(fs::path{disk.store()}.parent_path()));
        conditions given{{.quota_bytes = luck.one_in(2) || needs_quota ? 4U << 20U : 0,
                          .when_full = seed % 2 == 0 ? duraq::when_full::refuse : duraq::when_full::discard,
                          .log = nullptr},
                         seed % 3 == 0};
        for (int life = 0; life < 10; ++life) {
            CAPTURE(life);
            given.options.commits = static_cast<duraq::commit_mode>(luck.below(3));
            record->steps = 0;
            child process{[&, own_seed = luck.word()] { return live(disk, *record, given, own_seed); }};
            const std::array last_steps{1U, steps_in_a_life, UINT32_MAX, luck.below(steps_in_a_life),
                                        luck.below(steps_in_a_life)};
            const std::uint32_t last_step = last_steps.at(luck.below(last_steps.size()));
            while (record->steps < last_step && process.running())
                std::this_thread::sleep_for(std::chrono::microseconds{100});
            std::this_thread::sleep_for(std::chrono::microseconds{luck.below(3000)});
            const int outcome = process.kill();
            REQUIRE_MESSAGE((outcome == 0 || outcome == -SIGKILL), outcome);
        }
        disk.free_space();
        given.calm = true;
        in_child([&] { gateway_run{disk, *record, given, 0}.recover(); });
        refusals += record->refusals;
    }
    CHECK(refusals > 0);
}

TEST_SUITE_END();
