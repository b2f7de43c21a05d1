#pragma once

// Measures policies on a type of one's own. It needs Linux, and no library beyond those of duraq::duraq.

#include <duraq/benchmark/detail/comparison.hpp>
#include <duraq/benchmark/detail/own_values.hpp>
#include <duraq/benchmark/detail/plain_file.hpp>
#include <duraq/benchmark/options.hpp>
#include <duraq/duraq.hpp>

#include <concepts>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace duraq {

/// Fills, drains and restores data queues of T with each added policy, beside the default policies and a plain file.
/// Only one thread may use it at a time.
template <std::equality_comparable T>
class policy_benchmark {
public:
    /// The queues get `values` in order, again and again. Throws errc::invalid_argument if there are none or over
    /// 100 million, if one does not equal itself (NaN), or if an option is out of range.
    explicit policy_benchmark(std::vector<T> values, benchmark_options options = {})
        : values_{std::move(values)}, options_{std::move(options)},
          samples_{detail::bench::places_in_list(values_.size(), options_)} {
        for (std::size_t place = 0; const T& value : std::as_const(values_)) {
            const T copy = value;
            if (!(copy == value))
                detail::fail(errc::invalid_argument,
                             "the value at index {} does not equal itself, so it cannot be checked", place);
            ++place;
        }
    }

    // Its entrants point into it.
    policy_benchmark(const policy_benchmark&) = delete;
    policy_benchmark& operator=(const policy_benchmark&) = delete;
    ~policy_benchmark() = default;

    /// Adds a row called `name` for duraq::policies<...>. `make_storage` gets the path of an empty directory in each
    /// run, and the same path again to reopen a durable storage.
    /// Throws errc::serializer_failure if the first serializer cannot save a value.
    template <detail::policy_bundle Policies, std::invocable<const std::string&> MakeStorage>
    void add(const std::string& name, MakeStorage make_storage) {
        using serializer = typename Policies::serializer;
        if constexpr (serializer_for<serializer, T>) {
            if (encoded_.empty()) encoded_ = detail::bench::encode_all<T, serializer>(values_);
            added_.push_back(entrant_for<Policies>(printable(name), values_, std::move(make_storage)));
        } else {
            detail::diagnose_pairing<serializer, T>();
        }
    }

    /// The same for a storage that is constructed from that path, or else from nothing.
    template <detail::policy_bundle Policies>
    void add(const std::string& name) {
        add<Policies>(name, detail::bench::storage_in<typename Policies::storage>);
    }

    /// Measures, and returns tables for people to read. Each run is a child process, so the program must have no other
    /// thread. Throws errc::invalid_argument if nothing was added, errc::bad_path if the directory cannot be used, and
    /// std::runtime_error, with the row's name and the cause, if a policy fails or a value comes back changed.
    [[nodiscard]] std::string run() const {
        if (added_.empty()) detail::fail(errc::invalid_argument, "there is no policy to measure; call add() first");
        std::vector<detail::bench::entrant> all = added_;
        const auto on_lmdb = detail::bench::storage_in<lmdb_storage>;
        if constexpr (serializer_for<packed_serializer, T>) {
            all.push_back(entrant_for<policies<>>("default", values_, on_lmdb));
        } else {
            all.push_back(entrant_for<policies<>>("default, as bytes", encoded_, on_lmdb));
        }
        all.push_back(detail::bench::plain_file_entrant(&encoded_));
        return detail::bench::compare(all, samples_, options_);
    }

private:
    template <class Policies, class Value, class MakeStorage>
    [[nodiscard]] detail::bench::entrant entrant_for(std::string name, const std::vector<Value>& list,
                                                     MakeStorage make_storage) const {
        return detail::bench::own_entrant<Policies, Value>(std::move(name), {&list, &samples_},
                                                           std::move(make_storage));
    }

    std::vector<T> values_;
    benchmark_options options_;
    detail::bench::sample_source samples_;
    /// By the first serializer, for the plain file, and for the default policies if they cannot store T.
    std::vector<std::string> encoded_;
    std::vector<detail::bench::entrant> added_;
};

} // namespace duraq
