#pragma once

#include "testing.hpp"

#ifdef DURAQ_TEST_REDIS
#include "redis_server.hpp"

#include <duraq/storage/redis.hpp>
#endif

#include <atomic>
#include <functional>
#include <optional>

namespace testing {

/// What a test sees of a storage, and does to it.
struct probe {
    std::atomic<std::uint64_t> batches = 0;
    std::atomic<std::uint64_t> bytes_written = 0;
    std::atomic<std::uint64_t> blocks_read = 0;
    std::atomic<bool> fail_writes = false;
    /// The batch is applied, and then reported as failed.
    std::atomic<bool> fail_after_writing = false;
    std::atomic<bool> fail_reads = false;
    std::function<void()> before_write;
    std::function<void()> before_call;
    std::mutex one_call;
};

/// A real storage, chosen at run time so that each test is compiled once, seen through a probe.
class probed_storage {
public:
    static constexpr bool durable = true;
    /// So that a probe may use the store from inside a batch.
    static constexpr bool concurrent_reads = true;

    probed_storage(duraq::storage_policy auto real, probe& spy, bool tiny)
        : real_{std::move(real)}, probe_{&spy}, tiny_{tiny} {}

    [[nodiscard]] std::string name() const { return real_.name(); }

    [[nodiscard]] std::string directory() const { return real_.traits().directory; }

    [[nodiscard]] std::size_t ideal_value_bytes() const { return tiny_ ? 128 : real_.traits().ideal_value_bytes; }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) const {
        if (probe_->before_call) probe_->before_call();
        if (probe_->fail_reads) throw std::runtime_error{"injected read fault"};
        const std::lock_guard turn{probe_->one_call};
        return real_.get(key);
    }

    void scan(std::string_view from, std::string_view to, const duraq::scan_visitor& each) const {
        if (probe_->before_call) probe_->before_call();
        if (probe_->fail_reads) throw std::runtime_error{"injected read fault"};
        const auto counting = [&](std::string_view key, std::string_view value) {
            if (key.starts_with(duraq::detail::keys::blocks)) ++probe_->blocks_read;
            return each(key, value);
        };
        const std::lock_guard turn{probe_->one_call};
        real_.scan(from, to, counting);
    }

    void apply(std::span<const duraq::storage_write> writes) {
        if (probe_->before_call) probe_->before_call();
        if (probe_->before_write) probe_->before_write();
        if (probe_->fail_writes) throw std::runtime_error{"injected write fault"};
        const std::lock_guard turn{probe_->one_call};
        real_.apply(writes);
        ++probe_->batches;
        for (const auto& write : writes) probe_->bytes_written += write.value.size();
        if (probe_->fail_after_writing) throw std::runtime_error{"injected fault after writing"};
    }

private:
    duraq::detail::any_storage real_;
    probe* probe_;
    bool tiny_;
};

enum class medium : std::uint8_t { lmdb, memory, redis };

/// For a storage that keeps its data elsewhere.
inline std::string store_name_for(const std::string& path) {
    return std::to_string(std::hash<std::string>{}(path));
}

struct setup {
    medium on = medium::lmdb;
    /// Blocks of one or two values, and the smallest memory budget.
    bool tiny = false;
    duraq::commit_mode commits = duraq::commit_mode::manual;
};

inline constexpr std::array all_setups{
    setup{medium::lmdb},  setup{medium::lmdb, true},  setup{medium::memory}, setup{medium::memory, true},
#ifdef DURAQ_TEST_REDIS
    setup{medium::redis}, setup{medium::redis, true},
#endif
};

/// A store that a test can close, kill and reopen.
template <class Serializer = duraq::packed_serializer, class Staging = duraq::staged>
class rig {
public:
    using policies = duraq::policies<probed_storage, Serializer, Staging>;
    using store_type = duraq::basic_store<policies>;
    static constexpr bool is_staged = std::same_as<Staging, duraq::staged>;

    explicit rig(setup chosen = {}) : setup_{chosen} {
        options.commits = chosen.commits;
        options.log = log.sink();
        if (chosen.tiny) options.memory_budget_bytes = 4096;
        reopen();
    }

    store_type* operator->() { return &*store_; }
    store_type& operator*() { return *store_; }

    [[nodiscard]] std::string path() const { return directory_ / "store"; }

    [[nodiscard]] probed_storage storage() {
        if (setup_.on == medium::lmdb) return {duraq::lmdb_storage{path()}, spy, setup_.tiny};
#ifdef DURAQ_TEST_REDIS
        if (setup_.on == medium::redis) {
            static const redis_server server{{}};
            const duraq::redis_options patient{.timeout = std::chrono::minutes{1}, .log = nullptr};
            return {duraq::redis_storage{server.url(store_name_for(path())), patient}, spy, setup_.tiny};
        }
#endif
        return {memory_, spy, setup_.tiny};
    }

    void close() { store_.reset(); }

    void reopen() {
        close();
        store_.emplace(storage(), options);
    }

    /// Leaves the files as a kill at this moment would. No background thread may be writing.
    void kill() {
        if (setup_.on != medium::lmdb) return close();
        copy_as_killed(path(), directory_ / "image");
        close();
        fs::remove_all(path());
        fs::rename(directory_ / "image", path());
    }

    void kill_and_reopen() {
        kill();
        reopen();
    }

    /// How many stored records start with this byte. Closes the store.
    std::size_t stored_records(char family) {
        close();
        std::size_t count = 0;
        storage().scan(std::string{family}, std::string{static_cast<char>(family + 1)},
                       [&](auto, auto) { return ++count != 0; });
        return count;
    }

    probe spy;
    log_capture log;
    duraq::store_options options;

private:
    setup setup_;
    scratch directory_;
    duraq::memory_storage memory_;
    std::optional<store_type> store_;
};

/// Runs `test` on a new rig for each storage and size.
template <class Rig>
void on_every_setup(const std::function<void(Rig&)>& test) {
    for (const setup& one : all_setups) {
        CAPTURE(one.on);
        CAPTURE(one.tiny);
        Rig store{one};
        test(store);
    }
}

/// Makes a killed store's side files look as they do after the machine has restarted.
inline void simulate_reboot(const std::string& store_path) {
    using side_file = duraq::detail::side_file;
    const side_file first{store_path + "/side.0"};
    // 0 and 1 stand for no boot at all.
    if (const std::uint64_t boot = first.get(side_file::field::boot); boot > 1)
        first.set(side_file::field::boot, 0xB007);
}

} // namespace testing
