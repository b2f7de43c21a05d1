// How the cost of publishing, of restoring and of a kept client's return grows with what should not matter to them.

#include "../examples/support/command_line.hpp"
#include "../examples/support/temporary_directory.hpp"

#include <duraq/publish.hpp>

#include <chrono>
#include <csignal>
#include <filesystem>

#include <sys/wait.h>
#include <unistd.h>

namespace {

using subscriptions = duraq::subscription_store<double, std::string>;
using stopwatch = std::chrono::steady_clock;

constexpr int repeats = 5;
const duraq::identity client{duraq::token_type::user_name, "bench"};

void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error{what};
}

double seconds_since(stopwatch::time_point start) {
    return std::chrono::duration<double>(stopwatch::now() - start).count();
}

double median(std::vector<double> samples) {
    std::ranges::sort(samples);
    return samples[samples.size() / 2];
}

struct server {
    explicit server(const std::string& path, duraq::commit_mode commits = duraq::commit_mode::background,
                    duraq::keep_rule keep = {})
        : store{{.durable_subscriptions_enabled = true, .max_durable_notification_queue_size = 1'000'000},
                path,
                {.commits = commits}},
          engine{store, {.steady_clock = [this] { return time; }, .keep = std::move(keep)}} {
        restored = engine.restore().restored;
        require(store.supports_durable_queues(), "the store cannot be opened");
    }

    /// Items are numbered from 1.
    std::uint32_t subscribe(std::uint32_t items) {
        const std::uint32_t id = engine.create_subscription(session, {}).value.id;
        require(engine.set_subscription_durable(session, id, 0).status == 0, "a subscription was refused");
        for (std::uint32_t item = 1; item <= items; ++item) {
            const duraq::item_target target{"urn:example:plant:boilers",
                                            fmt::format("s=Line{}.Sensor{}.Temperature", id, item)};
            require(engine.create_item(session, id, {.id = item, .target = target, .settings = {.queue_size = 200'000}})
                            .status == 0,
                    "an item was refused");
        }
        return id;
    }

    void sample(std::uint32_t id, std::uint32_t item, std::uint32_t round) {
        const duraq::ticks stamp = start + (round * duraq::ticks_per_second) + ((round * 7919 + item) % 10'000);
        require(engine.sample(id, item, {20 + (round * 0.37), 0, stamp, stamp}) == 0, "a sample was refused");
    }

    duraq::ticks start = duraq::now();
    duraq::ticks time = 0;
    subscriptions store;
    duraq::publish_engine<subscriptions> engine;
    duraq::session_id session = engine.open_session(client);
    std::size_t restored = 0;
};

/// The host's time for one message from ten items, without the commit between its two polls.
double publish_seconds(const std::string& path, std::uint32_t items) {
    constexpr std::uint32_t busy_items = 10;
    server at{path, duraq::commit_mode::manual};
    const std::uint32_t id = at.subscribe(items);
    std::vector<double> samples;
    for (std::uint32_t round = 0; round < 1000; ++round) {
        for (std::uint32_t busy = 1; busy <= busy_items; ++busy) at.sample(id, busy * (items / busy_items), round);
        at.time += duraq::ticks_per_second;
        auto start = stopwatch::now();
        at.engine.publish(at.session, round, std::array{duraq::acknowledgement{id, round}});
        require(at.engine.poll().empty(), "a message was released before it was on disk");
        const double building = seconds_since(start);
        at.store.store().commit();
        start = stopwatch::now();
        const auto replies = at.engine.poll();
        samples.push_back(building + seconds_since(start));
        require(replies.size() == 1 && replies[0].message.data_changes.size() == busy_items, "a message is wrong");
    }
    return median(samples);
}

/// The host's time for the create_item() by which a kept client returns to its backlog, with the commit that stores it.
double return_seconds(const std::string& path, std::uint32_t backlog) {
    server at{path, duraq::commit_mode::manual,
              [](const duraq::identity&) { return duraq::keep_terms{.min_queue_size = 1'000'000}; }};
    std::vector<double> samples;
    for (int round = 0; round <= 200; ++round) {
        const std::uint32_t id = at.engine.create_subscription(at.session, {}).value.id;
        at.store.store().commit();
        const auto start = stopwatch::now();
        require(at.engine.create_item(at.session, id, {.id = 1}).status == 0, "an item was refused");
        at.store.store().commit();
        if (round != 0) samples.push_back(seconds_since(start));
        for (std::uint32_t value = 0; round == 0 && value < backlog; ++value) at.sample(id, 1, value);
        at.engine.delete_subscription(at.session, id);
    }
    const auto queues = at.store.store().queues();
    require(queues.size() == 1 && queues[0].size == backlog, "the backlog is not in one recording");
    return median(samples);
}

/// Leaves the store of a server that was killed with this backlog.
void fill_and_kill(const std::string& path, std::uint32_t subscription_count, std::uint32_t values_per_item) {
    const pid_t writer = fork();
    if (writer == 0) {
        _exit(examples::run_main("writer", [&] {
            server at{path};
            std::vector<std::uint32_t> ids;
            while (ids.size() < subscription_count) ids.push_back(at.subscribe(100));
            for (std::uint32_t round = 0; round < values_per_item; ++round) {
                for (std::uint32_t item = 0; item < subscription_count * 100; ++item)
                    at.sample(ids[item / 100], (item % 100) + 1, round);
            }
            at.store.store().sync();
            return raise(SIGKILL);
        }));
    }
    int outcome = 0;
    require(writer > 0 && waitpid(writer, &outcome, 0) == writer && WIFSIGNALED(outcome), "the writer failed");
}

/// From opening the store to being ready for clients. Each run has its own copy of the killed store.
double restore_seconds(const std::string& path, std::uint32_t subscription_count, std::uint32_t values_per_item) {
    fill_and_kill(path, subscription_count, values_per_item);
    std::vector<double> samples;
    for (const std::string copy = path + "-copy"; samples.size() < repeats; std::filesystem::remove_all(copy)) {
        std::filesystem::copy(path, copy);
        for (const auto& file : std::filesystem::directory_iterator{copy})
            duraq::detail::os::file::existing(file.path()).sync_all();
        const auto start = stopwatch::now();
        server at{copy};
        samples.push_back(seconds_since(start));
        require(at.restored == subscription_count, "a subscription is missing");
        for (const auto& queue : at.store.store().queues())
            require(queue.size == values_per_item, "a value is missing");
    }
    return median(samples);
}

void run(const std::string& root, std::uint32_t scale) {
    const double few = publish_seconds(root + "/few", 10 * scale);
    const double many = publish_seconds(root + "/many", 1000 * scale);
    fmt::print("One message from 10 items (median of 1,000; manual commits, not timed)\n");
    fmt::print("  among {:>7} items  {:6.1f} us\n  among {:>7} items  {:6.1f} us  {:.2f} x\n", 10 * scale, few * 1e6,
               1000 * scale, many * 1e6, many / few);
    std::fflush(stdout);

    const double brief = return_seconds(root + "/brief", 10);
    const double lengthy = return_seconds(root + "/lengthy", 10'000 * scale);
    fmt::print("A kept client's return (median of 200; with its synced manual commit)\n");
    fmt::print("  {:>8} values  {:6.1f} us\n  {:>8} values  {:6.1f} us  {:.2f} x\n", 10, brief * 1e6, 10'000 * scale,
               lengthy * 1e6, lengthy / brief);
    std::fflush(stdout);

    const double small = restore_seconds(root + "/small", 10 * scale, 10);
    const double large = restore_seconds(root + "/large", 10 * scale, 100);
    fmt::print("Restoring {} subscriptions of 100 items after a kill (median of {}; background syncs)\n", 10 * scale,
               repeats);
    fmt::print("  {:>8} values  {:6.3f} s\n  {:>8} values  {:6.3f} s  {:.2f} x\n", 10'000 * scale, small,
               100'000 * scale, large, large / small);
}

} // namespace

int main(int count, char** words) {
    return examples::run_main("duraq_subscription_bench", [&] {
        std::string parent = std::filesystem::temp_directory_path();
        bool quick = false;
        examples::command_line line{"duraq_subscription_bench"};
        line.add_option("--directory", parent,
                        "where the temporary stores go (default: the system's temporary directory)");
        line.add_flag("--quick", quick, "a hundredth of the size, to check that it runs");
        if (line.read(count, words)) run(examples::temporary_directory{parent}.path(), quick ? 1 : 100);
        return 0;
    });
}
