#pragma once

#include <duraq/conformance/detail/rule.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/storage/memory.hpp>
#include <duraq/store.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <string>
#include <string_view>
#include <vector>

namespace duraq::conformance::detail {

template <class T, serializer_for<T> Serializer>
class serializer_rules {
public:
    using equality = std::function<bool(const T&, const T&)>;

    [[nodiscard]] static result check(const std::vector<T>& samples, const equality& same) {
        return first_broken<serializer_rules>(
            {{"name() and revision() are always the same, and name() is not empty", &serializer_rules::check_identity},
             {"load() gives the value that was saved", &serializer_rules::check_round_trip},
             {"a loaded value does not refer to its bytes", &serializer_rules::check_ownership},
             {"values load in any order", &serializer_rules::check_any_order},
             {"load() reads nothing beyond its bytes", &serializer_rules::check_no_overrun},
             {"load() does not ignore bytes that are left over", &serializer_rules::check_leftovers},
             {"unpack() gives the value that was packed", &serializer_rules::check_packing},
             {"any thread may call at any time", &serializer_rules::check_threads},
             {"a queue keeps its values when its store is reopened", &serializer_rules::check_queue}},
            samples, same);
    }

    serializer_rules(const std::vector<T>& samples, const equality& same) : samples_{&samples}, same_{&same} {}

private:
    [[nodiscard]] std::size_t count() const noexcept { return samples_->size(); }

    [[nodiscard]] std::string saved(std::size_t index) const {
        std::string bytes;
        Serializer::save((*samples_)[index], bytes);
        return bytes;
    }

    [[nodiscard]] std::vector<std::string> all_saved() const {
        std::vector<std::string> all;
        all.reserve(count());
        for (std::size_t index = 0; index < count(); ++index) all.push_back(saved(index));
        return all;
    }

    [[nodiscard]] static T loaded(std::string_view bytes) {
        T value{};
        Serializer::load(bytes, value);
        return value;
    }

    void expect_sample(std::size_t index, const T& value) const {
        expect((*same_)(value, (*samples_)[index]), "the sample at index {} came back changed", index);
    }

    void check_identity() {
        const std::string name = Serializer::name();
        const std::uint32_t revision = duraq::detail::revision_of<T, Serializer>();
        expect(!name.empty(), "the name is empty");
        const std::string next_name = Serializer::name();
        expect(next_name == name, "the name was {}, and then {}", shown(name), shown(next_name));
        const std::uint32_t next_revision = duraq::detail::revision_of<T, Serializer>();
        expect(next_revision == revision, "the revision was {}, and then {}", revision, next_revision);
    }

    void check_round_trip() {
        for (std::size_t index = 0; index < count(); ++index) expect_sample(index, loaded(saved(index)));
    }

    void check_ownership() {
        for (std::size_t index = 0; index < count(); ++index) {
            std::string bytes = saved(index);
            const T value = loaded(bytes);
            invert(bytes, 0);
            expect_sample(index, value);
        }
    }

    void check_any_order() {
        const std::vector<std::string> all = all_saved();
        for (std::size_t index = count(); index-- != 0;) expect_sample(index, loaded(all[index]));
        for (std::size_t index = 0; index < count(); ++index) expect_sample(index, loaded(all[index]));
    }

    // Truncated bytes may still load as a value, but that value must not depend on the memory after them.
    void check_no_overrun() {
        constexpr std::size_t cuts_at_each_end = 32;
        for (std::size_t index = 0; index < count(); ++index) {
            const std::string bytes = saved(index);
            const std::string memory = bytes + std::string(64, '\0');
            for (std::size_t size = 0; size <= bytes.size(); ++size) {
                if (size >= cuts_at_each_end && size + cuts_at_each_end < bytes.size()) continue;
                std::string other_memory = memory;
                invert(other_memory, size);
                T first{};
                T second{};
                const bool loads = attempt([&] { Serializer::load({memory.data(), size}, first); });
                const bool loads_again = attempt([&] { Serializer::load({other_memory.data(), size}, second); });
                // A NaN is not even the same as itself.
                const bool agree =
                    loads == loads_again && (!loads || (*same_)(first, second) || !(*same_)(first, first));
                expect(agree, "what {} loads as depends on the memory after it", shown(bytes.substr(0, size)));
            }
        }
    }

    void check_leftovers() {
        for (std::size_t index = 0; index < count(); ++index) {
            const std::string longer = saved(index) + '\x7f';
            T value{};
            if (!attempt([&] { Serializer::load(longer, value); })) continue;
            expect(!(*same_)(value, (*samples_)[index]), "the sample at index {} loads with one more byte too", index);
        }
    }

    void check_packing() {
        if constexpr (duraq::detail::packs<Serializer, T>) {
            std::vector<std::uint64_t> words;
            for (const T& sample : *samples_) words.push_back(Serializer::pack(sample));
            for (std::size_t index = count(); index-- != 0;) {
                T value{};
                Serializer::unpack(words[index], value);
                expect_sample(index, value);
            }
        }
    }

    void check_threads() {
        const std::vector<std::string> all = all_saved();
        const auto work = [&](std::size_t first) {
            for (std::size_t turn = 0; turn < std::max<std::size_t>(count(), 200); ++turn) {
                const std::size_t index = (first + turn) % count();
                expect_sample(index, loaded(all[index]));
                expect_sample(index, loaded(saved(index)));
            }
        };
        std::vector<std::future<void>> threads(4);
        for (std::size_t first = 0; first < threads.size(); ++first)
            threads[first] = std::async(std::launch::async, work, first);
        for (std::future<void>& thread : threads) thread.get();
    }

    void check_queue() {
        constexpr std::size_t rounds = 8;
        const memory_storage storage;
        const store_options options{.commits = commit_mode::manual, .memory_budget_bytes = 4096};
        for (std::size_t round = 0; round < rounds; ++round) {
            basic_store<policies<memory_storage>> store{storage, options};
            auto queue = store.template event_queue<T, Serializer>(1);
            const auto events = queue.read(max_capacity);
            expect(events.size() == round * count(), "it has {} values of {}", events.size(), round * count());
            for (std::size_t place = 0; place < events.size(); ++place)
                expect_sample(place % count(), events[place].value);
            for (const T& sample : *samples_) queue.push(sample);
        }
    }

    static void invert(std::string& bytes, std::size_t from) noexcept {
        for (std::size_t index = from; index < bytes.size(); ++index) bytes[index] = static_cast<char>(~bytes[index]);
    }

    const std::vector<T>* samples_;
    const equality* same_;
};

} // namespace duraq::conformance::detail
