#pragma once

#include <duraq/core/printable.hpp>
#include <duraq/maintenance/detail/overview.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace duraq::detail {

/// An overview in Prometheus's text format. docs/operations.md lists the metrics.
class prometheus_text {
public:
    explicit prometheus_text(const overview& store) : store_{&store}, store_label_{"store=" + quoted(store.name)} {
        add_store();
        add_backlogs("", "all queues", {{"", &store.backlog}});
        add_subscriptions();
        add_kept_users();
        add_queues();
    }

    std::string text;

private:
    /// Labels, each with a comma after it, and a value.
    template <class Value>
    using series = std::vector<std::pair<std::string, Value>>;

    [[nodiscard]] static double seconds(ticks span) noexcept { return static_cast<double>(span) / ticks_per_second; }
    [[nodiscard]] static double unix_time(ticks time) noexcept {
        return seconds(time) - static_cast<double>(seconds_from_1601_to_1970);
    }

    [[nodiscard]] static std::string quoted(std::string_view value) {
        std::string result = "\"";
        for (const char letter : printable(value))
            result.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
        return result + '"';
    }

    /// Quotes text that a client chose, and limits its length.
    [[nodiscard]] static std::string label(std::string_view value) {
        constexpr std::size_t most_bytes = 200;
        return quoted(value.substr(0, most_bytes));
    }

    [[nodiscard]] static std::string labels_of(const subscription_record& record) {
        const identity& owner = record.owner;
        return fmt::format("subscription=\"{}\",owner={},", record.id,
                           label(owner.user_id.empty() ? owner.application_uri : owner.user_id));
    }

    void add(std::string_view name, std::string_view help, const series<double>& samples) {
        if (samples.empty()) return;
        text += fmt::format("# HELP duraq_{0} {1}\n# TYPE duraq_{0} {2}\n", name, help,
                            name.ends_with("_total") ? "counter" : "gauge");
        for (const auto& [labels, value] : samples)
            text += fmt::format("duraq_{}{{{}{}}} {}\n", name, labels, store_label_, value);
    }

    void add_one(std::string_view name, std::string_view help, std::uint64_t value) {
        add(name, help, {{"", static_cast<double>(value)}});
    }

    void add_store() {
        add_one("open", "1 if a process has the store open.", store_->open ? 1 : 0);
        add_one("queues", "Queues in the store.", store_->queues.size());
        add_one("subscriptions", "Durable subscriptions in the store.", store_->subscriptions.size());
        add_one("stored_bytes", "What the storage uses.", store_->stored_bytes);
        if (store_->directory_bytes)
            add_one("directory_bytes", "What the store's files take on its disk.", *store_->directory_bytes);
        if (store_->disk_free_bytes)
            add_one("disk_free_bytes", "What is free on the store's disk.", *store_->disk_free_bytes);
        const std::optional<running_figures>& running = store_->running;
        if (!running) return;
        if (running->quota_bytes != 0) add_one("quota_bytes", "The store's quota.", running->quota_bytes);
        add_one("refused_values_total", "Values not queued for lack of space.", running->values_refused);
        add_one("commits_total", "Syncs of the side files, and commits to the storage.", running->commits);
        add_one("commit_failures_total", "Commits that failed.", running->commit_failures);
        if (running->mirror_lag) {
            add("mirror_lag_seconds", "The age of the oldest commit that the mirror has not confirmed.",
                {{"", std::chrono::duration<double>{*running->mirror_lag}.count()}});
        }
    }

    void add_backlogs(std::string_view prefix, std::string_view scope, const series<const backlog_total*>& rows) {
        const auto column = [&](std::string_view name, std::string_view help, const auto& value_of) {
            series<double> samples;
            for (const auto& [labels, backlog] : rows)
                samples.emplace_back(labels, static_cast<double>(value_of(*backlog)));
            add(fmt::format("{}{}", prefix, name), fmt::format("{}, of {}.", help, scope), samples);
        };
        column("backlog_values", "Values that wait", [](const backlog_total& one) { return one.values; });
        column("backlog_bytes", "The bytes that wait", [](const backlog_total& one) { return one.bytes; });
        column("fill_ratio", "The highest share of a capacity in use",
               [](const backlog_total& one) { return one.fill; });
        column("oldest_value_age_seconds", "The age of the oldest value",
               [this](const backlog_total& one) { return seconds(one.age(store_->time)); });
        // A gauge and not a counter, since the number falls when a queue is erased.
        column("dropped_values", "Values dropped so far", [](const backlog_total& one) { return one.dropped; });
        column("dropped_after_read_values", "Dropped values that the reader had already got",
               [](const backlog_total& one) { return one.dropped_after_read; });
    }

    void add_subscriptions() {
        // A kept client's own subscription outlasts the client, and holds no values. Its user's bookmarks show absence.
        const auto holds_values = [](const subscription_overview& one) { return !reads_recordings(one.record); };
        std::uint64_t absent = 0;
        for (const auto& [id, one] : store_->subscriptions)
            absent += holds_values(one) && one.client && !one.client->connected ? 1U : 0U;
        add_one("absent_clients", "Durable subscriptions and kept users whose client is away.", absent);
        series<const backlog_total*> rows;
        series<double> connected;
        series<double> last_seen;
        series<double> expires;
        for (const subscription_overview* one : store_->worst_subscriptions(worst_shown, holds_values)) {
            const std::string labels = labels_of(one->record);
            rows.emplace_back(labels, &one->backlog);
            if (!one->client) continue;
            connected.emplace_back(labels, one->client->connected ? 1 : 0);
            if (one->client->last_seen > 0) last_seen.emplace_back(labels, unix_time(one->client->last_seen));
            if (one->client->expires > 0) expires.emplace_back(labels, unix_time(one->client->expires));
        }
        add_backlogs("subscription_", "a subscription's queues", rows);
        add("subscription_connected", "1 if a client is publishing for it.", connected);
        add("subscription_last_seen_timestamp_seconds", "When its client was last noted.", last_seen);
        add("subscription_expiry_timestamp_seconds", "When it expires, unless its client returns.", expires);
    }

    void add_kept_users() {
        const std::vector<const subscription_overview*> users = store_->kept_users();
        add_one("kept_users", "Users who have recordings.", users.size());
        add_one("recordings", "Recordings of all kept users.", store_->recordings().size());
        // Written even when 0, so that Prometheus sees the first loss as an increase.
        series<double> lost;
        for (std::size_t cause = 0; cause < loss_cause_names.size(); ++cause) {
            lost.emplace_back(fmt::format("cause=\"{}\",", loss_cause_names.at(cause)),
                              static_cast<double>(store_->lost.at(cause)));
        }
        add("kept_lost_values_total", "Values that kept users have lost, over the store's life.", lost);
        // Each gauge has its own worst users, so that other users cannot hide the cause of an alert.
        const auto gauge = [&](std::string_view name, std::string_view help, const auto& value_of) {
            series<double> samples;
            for (const subscription_overview* one : worst_of(users, worst_shown, value_of))
                samples.emplace_back(labels_of(one->record), static_cast<double>(value_of(*one)));
            add(name, help, samples);
        };
        gauge("kept_away_readers", "A user's readers whose client is away.",
              [](const subscription_overview& one) { return one.clients.away; });
        gauge("kept_lifetime_used_ratio", "The highest share of its lifetime for which a user's client has been away.",
              [](const subscription_overview& one) { return one.clients.lifetime_used; });
        gauge("kept_fill_ratio", "The highest share of a recording's capacity that waits for a user's client.",
              [](const subscription_overview& one) { return one.backlog.fill; });
    }

    void add_queues() {
        const auto any = [](const queue_overview& /*one*/) { return true; };
        series<const backlog_total*> rows;
        for (const queue_overview* one : store_->worst_queues(worst_shown, any)) {
            rows.emplace_back(fmt::format("queue=\"{}\",name={},", queue_address(one->info),
                                          label(name_of(*store_->storage, one->info))),
                              &one->backlog);
        }
        add_backlogs("queue_", "one queue", rows);
    }

    const overview* store_;
    /// Every series has this label, so that one exporter can serve several stores.
    std::string store_label_;
};

} // namespace duraq::detail
