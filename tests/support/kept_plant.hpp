#pragma once

#include <duraq/maintenance.hpp>
#include <duraq/subscriptions.hpp>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace testing {

/// A host that keeps every user, with a clock that the test moves. Each node's values count up from 1.
/// It needs no test framework, so that a program can write stores for the tests of the command.
class kept_plant {
public:
    using store_type = duraq::subscription_store<double, std::string>;
    using client = std::unique_ptr<duraq::kept_item<store_type>>;

    static constexpr duraq::keep_terms usual_terms{std::chrono::hours{10}, 100, std::nullopt};

    explicit kept_plant(std::string path, const duraq::keep_terms& terms = usual_terms, std::uint64_t quota_bytes = 0)
        : path_{std::move(path)},
          store_{{.durable_subscriptions_enabled = true},
                 path_,
                 {.commits = duraq::commit_mode::manual, .quota_bytes = quota_bytes, .log = nullptr}},
          recorder_{store_,
                    {.keep = [terms](const duraq::identity& /*who*/) { return std::optional{terms}; },
                     .on_sampling = [this](const duraq::identity& /*owner*/,
                                           const duraq::item_record& recording) { note(recording); },
                     .steady_clock = [this] { return time_; },
                     .wall_clock = [this] { return time_; }}} {
        if (const auto outcome = duraq::restore(store_, *this); !outcome)
            throw duraq::error{duraq::errc::damaged, outcome.error};
    }

    void recreate(duraq::restored_subscription<store_type>& stored) {
        if (!recorder_.recreate(stored)) return;
        for (const auto& item : stored.items) note(item.record);
    }

    void remove(std::uint32_t id) { recorder_.remove(id); }

    /// The client leaves when the result is destroyed, which must be before the plant is.
    [[nodiscard]] client connect(const std::string& user, const std::string& application, const std::string& node) {
        const duraq::identity who{duraq::token_type::user_name, user, application};
        auto item = std::make_unique<duraq::kept_item<store_type>>(
            recorder_, duraq::item_record{store_.new_subscription_id(), store_.new_item_id(), {.node = node}});
        item->connect(std::make_shared<duraq::kept_session>(duraq::kept_session{who}));
        return item;
    }

    /// The client takes its bookmark, and leaves at once.
    void visit(const std::string& user, const std::string& application, const std::string& node) {
        connect(user, application, node).reset();
    }

    /// Gives each recording of the node that many values.
    void sample(const std::string& node, int count) {
        for (; count > 0; --count) {
            const double value = ++last_value_[node];
            // Irregular times do not pack, so a few thousand values fill several blocks.
            const duraq::ticks source_time = time_ - static_cast<duraq::ticks>(jitter_());
            for (const auto& [id, name] : nodes_) {
                if (name == node)
                    recorder_.sample(id, {.value = value, .source_time = source_time, .server_time = time_});
            }
        }
    }

    void pass(std::chrono::seconds span) {
        time_ += span.count() * duraq::ticks_per_second;
        recorder_.poll();
    }

    /// Reads and acknowledges all that waits.
    std::vector<duraq::data_value<double>> drain(const client& reader) {
        // A new item is held back for a moment after a poll.
        pass(std::chrono::seconds{0});
        pass(std::chrono::seconds{1});
        std::vector<duraq::data_value<double>> values;
        for (auto batch = reader->read({1000}); !batch.values.empty(); batch = reader->read({1000})) {
            values.insert(values.end(), batch.values.begin(), batch.values.end());
            recorder_.acknowledge(batch.receipt);
        }
        return values;
    }

    /// Leaves at `path` what a kill would leave now.
    void copy_to(const std::string& path) const {
        std::filesystem::copy(path_, path);
        duraq::detail::side_files::vouch_for_copies(path, path_);
    }

    [[nodiscard]] std::string metrics() { return duraq::prometheus_metrics(store()); }
    [[nodiscard]] store_type::store_type& store() { return store_.store(); }

private:
    void note(const duraq::item_record& recording) { nodes_[recording.id] = recording.target.node; }

    /// 2026-01-01T00:00:00Z
    duraq::ticks time_ = 134'116'992'000'000'000;
    std::map<std::uint32_t, std::string> nodes_;
    std::map<std::string, int> last_value_;
    std::mt19937 jitter_{1};
    std::string path_;
    store_type store_;
    duraq::recorder<store_type> recorder_;
};

} // namespace testing
