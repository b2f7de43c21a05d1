#pragma once

#include <duraq/failover/detail/comparison.hpp>
#include <duraq/failover/detail/local_side.hpp>
#include <duraq/failover/detail/shared_copy.hpp>

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

namespace duraq::detail::mirror {

/// The work of the mirror's thread: it makes the shared copy follow the local storage, whatever happens to either.
template <shared_storage_policy Shared>
class shipper {
public:
    /// The local storage must be at position 1.
    shipper(local_side& local, Shared& shared, progress& tracker, role own)
        : local_{&local}, copy_{shared, tracker}, progress_{&tracker}, role_{std::move(own)},
          first_commit_{local.get(keys::last_commit)} {}

    /// Only connect() decides this. Other calls also throw errc::fenced after a rival's claim at the same epoch, which
    /// connect() undoes.
    [[nodiscard]] bool is_fenced() const noexcept { return role_.fenced; }

    /// Becomes the writer of the shared storage, and changes none of its records.
    void connect() {
        try {
            copy_.storage().claim(role_.claim);
        } catch (const error& failure) {
            if (failure.code() == errc::fenced) remember_fence();
            throw;
        }
        copy_.open(role_.claim);
        if (is_rivals(copy_.state(), copy_.storage(), role_)) {
            remember_fence();
            fail(
                errc::fenced,
                "'{}' has changes that '{}' lacks, which must be an old or duplicated directory; this server must stop",
                copy_.storage().name(), local_->name());
        }
        if (!role_.runs.empty() && role_.runs.back().id == copy_.run()) return;
        change_role([this](role& own) {
            if (own.runs.size() == role::most_runs) own.runs.erase(own.runs.begin());
            own.runs.push_back({copy_.run()});
        });
    }

    void run() noexcept {
        constexpr std::chrono::milliseconds first_pause{10};
        constexpr std::chrono::milliseconds longest_pause{1000};
        for (auto pause = first_pause; progress_->await_turn(); pause = std::min(2 * pause, longest_pause)) {
            try {
                connect();
                for (place position = resume(); !progress_->stopping(); pause = first_pause)
                    position = position ? follow(*position) : catch_up();
            } catch (const error& failure) {
                if (is_fenced()) return progress_->note_fenced(failure.what());
                if (failure.code() != errc::fenced) progress_->note_failure(failure.what());
            } catch (...) {
                progress_->note_failure(current_failure());
            }
            progress_->pause(pause);
        }
    }

private:
    /// Where the copy stands, if that is known.
    using place = std::optional<std::uint64_t>;

    template <std::invocable<role&> Change>
    void change_role(const Change& change) {
        role changed = role_;
        change(changed);
        local_->save(changed);
        role_ = std::move(changed);
    }

    /// Stores the fence locally, so that this server cannot start again while the shared storage is down.
    void remember_fence() noexcept {
        role_.fenced = true;
        attempt([this] { local_->save(role_); });
    }

    place resume() {
        // The copy may hold a batch that its replicas lack. Only a write that succeeds shows that they have it.
        if (copy_.is_of_this_run()) return copy_.rewrite_state(), confirm(copy_.state().position);
        if (!copy_.state().whole || !fold_all()) return std::nullopt;
        // Equal records of the last commit mean equal histories, so the copy needs no comparison.
        if (!first_commit_ || copy_.storage().get(keys::last_commit) != first_commit_) return std::nullopt;
        copy_.ship({{}, 1});
        return confirm(1);
    }

    place confirm(std::uint64_t position) {
        if (progress_->ends_promotion(position)) change_role([](role& own) { own.promoting = false; });
        progress_->confirm(position);
        return position;
    }

    place follow(std::uint64_t position) {
        constexpr std::chrono::milliseconds heartbeat{1000};
        const bool folds = copy_.state().has_inbox();
        const auto changes = progress_->after(position, folds ? std::chrono::milliseconds{} : heartbeat);
        if (!changes) return std::nullopt;
        if (!changes->batches.empty()) {
            copy_.ship(*changes);
            confirm(changes->position);
        } else if (!folds && !progress_->stopping()) {
            copy_.check();
        }
        // Fold more than was just added, so that the inbox empties.
        copy_.fold(2 * changes->bytes);
        return changes->position;
    }

    [[nodiscard]] bool fold_all() {
        while (copy_.state().has_inbox() && !progress_->stopping()) copy_.fold(0);
        return !copy_.state().has_inbox();
    }

    /// The local storage changes while it is compared. Repeating a batch is harmless, so staging every batch from the
    /// start of the comparison to its end makes the copy whole.
    place catch_up() {
        progress_->begin_catch_up(copy_.is_of_this_run() ? copy_.state().position : 0);
        if (!fold_all()) return std::nullopt;
        copy_.begin_staging();
        std::uint64_t position = progress_->position();
        for (std::string from{keys::first}; from != keys::past_all;) {
            copy_.stage(next_differences(*local_, copy_.storage(), from).bytes);
            if (!stage_through(progress_->position(), position)) return std::nullopt;
        }
        place end = local_->settled_position();
        for (; !end; end = local_->settled_position()) {
            std::ignore = progress_->after(position, std::chrono::milliseconds{100});
            if (!stage_through(progress_->position(), position)) return std::nullopt;
        }
        if (!stage_through(*end, position)) return std::nullopt;
        copy_.publish_staged(position);
        return confirm(position);
    }

    [[nodiscard]] bool stage_through(std::uint64_t end, std::uint64_t& position) {
        while (position < end && !progress_->stopping()) {
            const auto changes = progress_->after(position);
            if (!changes) return false;
            copy_.stage(*changes);
            position = changes->position;
        }
        return !progress_->stopping();
    }

    local_side* local_;
    shared_copy<Shared> copy_;
    progress* progress_;
    role role_;
    std::optional<std::string> first_commit_;
};

} // namespace duraq::detail::mirror
