#pragma once

#include <duraq/benchmark/detail/product.hpp>
#include <duraq/benchmark/detail/test_data.hpp>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

// What the harness needs to run a user's type and storage.
namespace duraq::detail::bench {

/// A sample's reading is the place of a value in the user's list.
template <std::equality_comparable T>
struct listed_values {
    using type = T;

    const std::vector<T>* list;
    const sample_source* samples;

    [[nodiscard]] decltype(auto) value_for(double place) const { return (*list)[static_cast<std::size_t>(place)]; }

    /// Returns NaN, which fails every check, unless `found` is the value that was pushed with that source time.
    [[nodiscard]] double reading_of(std::uint32_t queue, const data_value<T>& found) const {
        const double place = samples->reading_at(queue, found.source_time);
        return found.value == value_for(place) ? place : std::numeric_limits<double>::quiet_NaN();
    }
};

/// For a storage that is not durable: it cannot be reopened, so all openings of one run share one store.
class left_open final : public contender {
public:
    using contender::pop;
    using contender::push;

    explicit left_open(contender& held) noexcept : held_{&held} {}

    void push(std::span<const sample> samples) override { held_->push(samples); }
    void pop(pop_request request, std::vector<sample>& out) override { held_->pop(request, out); }
    void sync() override { held_->sync(); }
    void close() override { held_->sync(); }

private:
    contender* held_;
};

template <policy_bundle Policies, std::equality_comparable T, std::invocable<const std::string&> MakeStorage>
[[nodiscard]] entrant own_entrant(std::string name, listed_values<T> values, MakeStorage make_storage) {
    // Each run has a process of its own, so it finds `held` empty.
    auto open = [=, held = std::shared_ptr<contender>{}](const setup& wanted) mutable -> std::unique_ptr<contender> {
        if (!held) {
            auto opened = std::make_unique<sample_contender<Policies, listed_values<T>>>(make_storage(wanted.directory),
                                                                                         wanted, values);
            if (Policies::storage::durable) return opened;
            held = std::move(opened);
        }
        return std::make_unique<left_open>(*held);
    };
    return {.name = std::move(name), .open = std::move(open)};
}

/// Constructs the storage from the directory, or else from nothing.
template <storage_policy Storage>
[[nodiscard]] Storage storage_in([[maybe_unused]] const std::string& directory) {
    if constexpr (std::constructible_from<Storage, const std::string&>) {
        return Storage(directory);
    } else {
        static_assert(
            std::default_initializable<Storage>,
            "duraq: this storage is not constructed from a directory, so add() needs a function that makes it");
        return Storage{};
    }
}

template <class T, serializer_for<T> Serializer>
[[nodiscard]] std::vector<std::string> encode_all(const std::vector<T>& values) {
    std::vector<std::string> encoded(values.size());
    for (std::size_t place = 0; place < values.size(); ++place)
        call_serializer<T, Serializer>("save",
                                       [&] { Serializer::save(static_cast<const T&>(values[place]), encoded[place]); });
    return encoded;
}

} // namespace duraq::detail::bench
