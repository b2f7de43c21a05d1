#pragma once

#include <duraq/maintenance/detail/inspection.hpp>
#include <duraq/maintenance/detail/lmdb_view.hpp>
#include <duraq/maintenance/detail/overview.hpp>
#include <duraq/subscription/detail/stored_subscriptions.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace duraq {

namespace detail {
class observed_store;
}

struct queue_report {
    queue_info info;
    /// Its blocks as they are stored, and its newest values, which are not packed yet. 0 if it is empty.
    std::uint64_t stored_bytes = 0;
    /// Of the oldest value: its server time, or else its source time. Nothing if the queue is empty or that is damaged.
    std::optional<ticks> oldest_time;
};

struct subscription_report {
    subscription_record record;
    std::vector<item_record> items;
    /// Why it could not be restored, if its records are unreadable.
    std::string error;
};

/// A value whose C++ type is not known.
struct stored_value {
    using content = std::variant<std::monostate, bool, std::int64_t, std::uint64_t, float, double, std::string,
                                 std::vector<std::byte>>;

    /// The shipped serializers' numbers and strings are decoded. Anything else is its serialized bytes.
    content value;
    status_code status = 0;
    ticks source_time = 0;
    ticks server_time = 0;
    /// Values were lost before this one. A gap after the newest is an element of its own, without a value.
    bool after_gap = false;
};

/// Looks into a store without changing it.
class store_reader {
public:
    /// An LMDB store, which another process may be using. It is seen as it was at this call. Keep the reader briefly:
    /// until it goes, the store cannot reuse freed space.
    explicit store_reader(const std::string& path) : store_reader{detail::lmdb::view{path}} {}

    /// A store on any storage, which nothing else may be using.
    template <storage_policy Storage>
    explicit store_reader(Storage storage) {
        engine_ = detail::open_engine(detail::working_copy_of(std::move(storage), scratch_.path()));
    }

    [[nodiscard]] std::vector<queue_report> queues() const {
        std::vector<queue_report> reports;
        for (const detail::queue_image& queue : detail::queues_of(*engine_))
            reports.push_back({queue.info(), queue.backlog_bytes, detail::oldest_time_of(engine_->storage(), queue)});
        return reports;
    }

    /// Each subscription with its items. One that cannot be read has the cause in `error`.
    [[nodiscard]] std::vector<subscription_report> subscriptions() const {
        std::vector<subscription_report> reports;
        detail::stored_subscriptions found{*engine_};
        found.refuse_strays();
        reports.reserve(found.by_id.size());
        for (auto& [id, one] : found.by_id) {
            reports.push_back({std::move(one.record), std::move(one.items), std::move(one.failure)});
        }
        return reports;
    }

    /// Passes on each value of a queue, oldest first. `subscription_id` is 0 for a queue that belongs to no
    /// subscription. Throws errc::invalid_argument if there is no such queue. If some values are damaged, it passes on
    /// the others and then throws errc::damaged.
    void read_queue(std::uint32_t subscription_id, std::uint32_t id,
                    const std::function<void(const stored_value&)>& each) const {
        const detail::queue_key key{subscription_id, id};
        const std::vector<detail::queue_image> found = detail::transaction{*engine_}.queues(key, key, true);
        if (found.empty())
            detail::fail(errc::invalid_argument, "store '{}' does not hold {}", engine_->storage().name(),
                         to_string(key));
        const std::uint64_t lost =
            detail::walk_intact(engine_->storage(), found.front(), [&](const detail::entry& value) {
                each({decoded(found.front().about, value), value.status, value.source_time, value.server_time,
                      value.gap});
                return true;
            });
        if (found.front().status.gap_at_end) each({.value = {}, .after_gap = true});
        if (lost != 0)
            engine_->storage().fail_damaged(fmt::format("{} values of {} cannot be read", lost, to_string(key)));
    }

private:
    friend detail::observed_store;

    [[nodiscard]] static stored_value::content decoded(const detail::descriptor& about, const detail::entry& value) {
        const bool is_shipped = about.serializer == "packed" || about.serializer == "native";
        const std::string& type = about.value_type;
        std::array<char, 8> bytes{};
        detail::store_little(bytes.data(), value.word);
        value.payload.copy(bytes.data(), bytes.size());
        const auto word = detail::load_little<std::uint64_t>(bytes.data());
        if (is_shipped && type == "string") return std::string{value.payload};
        if (is_shipped && type == "bool") return word != 0;
        if (is_shipped && type == "float64") return std::bit_cast<double>(word);
        if (is_shipped && type == "float32") return std::bit_cast<float>(static_cast<std::uint32_t>(word));
        for (const unsigned bits : {8U, 16U, 32U, 64U}) {
            if (is_shipped && type == fmt::format("uint{}", bits)) return word;
            if (is_shipped && type == fmt::format("int{}", bits))
                return static_cast<std::int64_t>(word << (64 - bits)) >> (64 - bits);
        }
        if (value.payload.empty() && about.serializer == "packed" && !type.starts_with("vector<")) return word;
        const auto raw = std::as_bytes(std::span{value.payload});
        return std::vector<std::byte>{raw.begin(), raw.end()};
    }

    detail::os::temporary_directory scratch_;
    std::unique_ptr<detail::engine> engine_;
};

} // namespace duraq
