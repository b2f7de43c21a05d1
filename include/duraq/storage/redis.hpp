#pragma once

#include <duraq/core/detail/platform/machine.hpp>
#include <duraq/storage/detail/redis_client.hpp>
#include <duraq/storage/redis_options.hpp>
#include <duraq/storage/shared_concept.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace duraq {

/// Storage on a Redis or Valkey server or cluster. Link duraq::redis. It connects at its first use, and again whenever
/// it must. It must not be used across a fork.
///
/// Without claim() or promote(), its first batch makes it the writer, unless the last writer is still connected.
///
/// Errors: errc::storage_failure if the server cannot be reached, errc::access_denied, errc::not_a_store for foreign
/// keys, and those of shared_storage_policy. apply() also throws errc::in_use if another writer is connected, and
/// errc::no_space if the server is out of memory. One thread at a time may call it.
class redis_storage {
public:
    static constexpr bool durable = true;

    /// `url` is redis://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?store=NAME].
    /// Throws errc::invalid_argument for the URL or an option.
    explicit redis_storage(const std::string& url, redis_options options = {}) : client_{url, std::move(options)} {}

    [[nodiscard]] std::string name() const { return client_.name(); }

    [[nodiscard]] std::optional<std::string> get(std::string_view key) {
        look_once();
        const auto value = run("get", {key});
        if (value.is_nothing()) return std::nullopt;
        return std::string{value.text()};
    }

    void scan(std::string_view from, std::string_view to, const scan_visitor& each) {
        look_once();
        std::string start = '[' + std::string{from};
        const std::string end = '(' + std::string{to};
        // Most scans stop after a block or two.
        for (std::size_t count = 4;; count = std::min<std::size_t>(4 * count, 1024)) {
            const auto page = run("scan", {start, end, std::to_string(count)});
            for (std::size_t index = 1; index + 1 < page.size(); index += 2) {
                if (!each(page[index], page[index + 1])) return;
            }
            if (page[0] != "more") return;
            start = '(' + std::string{page[page.size() - 2]};
        }
    }

    void apply(std::span<const storage_write> writes) {
        if (epoch_ == 0) take_if_free();
        next_.clear();
        for (const storage_write& step : writes) {
            const bool puts = step.what == storage_write::action::put;
            next_.add(puts ? "put" : "erase");
            next_.add(step.key);
            next_.add(puts ? step.value : step.end_key);
        }
        // A repeat keeps its id, by which the server knows whether it has it already.
        if (confirmed_ == latest_ || next_ != sent_) ++latest_;
        std::swap(sent_, next_);
        run("apply", sent_);
        while (!client_.wait_for_replicas()) run("apply", sent_);
        confirmed_ = latest_;
    }

    void claim(writer_claim claim) {
        become_writer("claim", {std::to_string(claim.store_id), std::to_string(claim.epoch)});
    }

    /// Takes the store from a writer that may still be connected, and that is refused from now on.
    /// Throws errc::not_a_store if there is no store.
    writer_claim promote() { return become_writer("promote", {}); }

private:
    using reply = detail::redis::reply;

    struct last_write {
        std::string writer;
        std::string batch;
    };

    /// What is read from here on is still true at the first batch, or that is refused.
    const last_write& look_once() {
        if (seen_) return *seen_;
        const reply found = run("look", {});
        return seen_.emplace(last_write{std::string{found[0]}, std::string{found[1]}});
    }

    void take_if_free() {
        const last_write& before = look_once();
        run("look", {});
        // The server may not yet have noticed that a process has just ended.
        for (int looks = 1; before.writer != client_.id() && client_.is_connected(before.writer); ++looks) {
            if (looks == 20) {
                detail::fail(errc::in_use,
                             "'{}' is open in another process; close it there, or promote() if that machine is gone",
                             name());
            }
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
        }
        become_writer("take", {before.writer, before.batch, std::to_string(detail::os::random_word())});
    }

    writer_claim become_writer(std::string_view verb, std::initializer_list<std::string_view> words) {
        ++latest_;
        sent_.clear();
        const reply granted = run(verb, words);
        const auto store_id = detail::redis::number_in<std::uint64_t>(granted[0]);
        const auto epoch = detail::redis::number_in<std::uint64_t>(granted[1]);
        if (!store_id || !epoch) detail::fail(errc::damaged, "'{}' is damaged: its state is unreadable", name());
        epoch_ = *epoch;
        confirmed_ = latest_;
        seen_.emplace();
        return {*store_id, *epoch};
    }

    reply run(std::string_view verb, std::initializer_list<std::string_view> words) {
        detail::redis::arguments tail;
        for (const std::string_view word : words) tail.add(word);
        return run(verb, tail);
    }

    reply run(std::string_view verb, const detail::redis::arguments& tail) {
        reply answer = client_.run(verb, {epoch_, confirmed_, latest_}, tail);
        if (answer.is_error()) explain(answer);
        return answer;
    }

    [[noreturn]] void explain(const reply& refusal) const {
        using detail::fail;
        const std::string_view kind = refusal.kind();
        const std::string_view cause = refusal.text().substr(std::min(kind.size() + 1, refusal.text().size()));
        if (kind == "FENCED")
            fail(errc::fenced, "'{}' has been taken over, at epoch {}; this server must stop", name(), cause);
        if (kind == "TAKEN")
            fail(errc::in_use, "'{}' is in use: {}; name another store, promote that one, or delete the keys {}*",
                 name(), cause, client_.prefix());
        if (kind == "EMPTY") fail(errc::not_a_store, "'{}' holds no store to promote; check its name", name());
        if (kind == "DAMAGED") fail(errc::damaged, "'{}' is damaged: {}", name(), cause);
        if (kind == "WRONGTYPE")
            fail(errc::not_a_store, "the keys of '{}' hold someone else's data; name another store", name());
        if (kind == "OOM") fail(errc::no_space, "the server of '{}' is out of memory; raise its maxmemory", name());
        fail(kind == "NOPERM" ? errc::access_denied : errc::storage_failure, "the server of '{}' refuses: {}", name(),
             refusal.text());
    }

    detail::redis::client client_;
    std::optional<last_write> seen_;
    /// 0 until it is the writer.
    std::uint64_t epoch_ = 0;
    std::uint64_t confirmed_ = 0;
    std::uint64_t latest_ = 0;
    detail::redis::arguments sent_;
    detail::redis::arguments next_;
};

} // namespace duraq
