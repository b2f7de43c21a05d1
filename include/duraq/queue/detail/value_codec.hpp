#pragma once

#include <duraq/core/limits.hpp>
#include <duraq/core/status.hpp>
#include <duraq/detail/format/descriptor.hpp>
#include <duraq/detail/format/entry.hpp>
#include <duraq/queue/data_value.hpp>
#include <duraq/queue/event.hpp>
#include <duraq/serializer/concept.hpp>
#include <duraq/serializer/stored_name.hpp>

#include <concepts>
#include <new>
#include <string>
#include <type_traits>
#include <utility>

// Converts between users' types and the engine's entries.
namespace duraq::detail {

/// Turns any exception of a serializer, except std::bad_alloc, into errc::serializer_failure.
template <class T, serializer_policy Serializer, std::invocable Action>
void call_serializer(const char* verb, const Action& action) {
    try {
        action();
    } catch (const std::bad_alloc&) {
        throw;
    } catch (...) {
        fail(errc::serializer_failure, "serializer {} cannot {} a value of type {}: {}", Serializer::name(), verb,
             type_name<T>(), current_failure());
    }
}

/// Sets the entry's word, or its payload, which then lives in `bytes`.
template <class T, serializer_for<T> Serializer>
void save_payload(const T& value, entry& target, std::string& bytes) {
    if constexpr (packs<Serializer, T>) {
        target.word = Serializer::pack(value);
    } else {
        call_serializer<T, Serializer>("save", [&] { Serializer::save(value, bytes); });
        if (bytes.size() > max_value_bytes) {
            fail(errc::too_large, "a value of {} bytes is over the limit of {}; it was not queued", bytes.size(),
                 max_value_bytes);
        }
        target.payload = bytes;
    }
}

template <class T, serializer_for<T> Serializer>
void load_payload(const entry& source, T& value) {
    if constexpr (packs<Serializer, T>) {
        Serializer::unpack(source.word, value);
    } else {
        call_serializer<T, Serializer>("load", [&] { Serializer::load(source.payload, value); });
    }
}

[[noreturn]] DURAQ_COLD inline void fail_for_diagnostics(std::size_t bytes) {
    fail(errc::too_large, "diagnostics of {} bytes are over the limit of {}; the value was not queued", bytes,
         max_diagnostics_bytes);
}

template <class T>
concept has_data_value_traits = requires { typename data_value_traits<T>::payload_type; };

template <class T, class Stored>
concept converts_both_ways = requires(const T& value, Stored stored) {
    { data_value_traits<T>::to_data_value(value) } -> std::convertible_to<Stored>;
    { data_value_traits<T>::from_data_value(std::move(stored)) } -> std::convertible_to<T>;
};

/// A kind of queue: how its values map to entries.
template <class T>
struct data_kind {
    using payload_type = T;
    using input_type = data_value<T>;
    using value_type = data_value<T>;

    template <serializer_for<T> Serializer>
    DURAQ_ALWAYS_INLINE static entry encode(const input_type& value, std::string& bytes) {
        if (value.diagnostics.size() > max_diagnostics_bytes) fail_for_diagnostics(value.diagnostics.size());
        entry result{.source_time = value.source_time,
                     .server_time = value.server_time,
                     .status = value.status,
                     .diagnostics = value.diagnostics};
        save_payload<T, Serializer>(value.value, result, bytes);
        return result;
    }

    template <serializer_for<T> Serializer>
    static value_type decode(const entry& source, bool /*marker*/) {
        value_type value{.status = source.status | (source.gap ? status::overflow : 0),
                         .source_time = source.source_time,
                         .server_time = source.server_time};
        if (!source.diagnostics.empty()) value.diagnostics = source.diagnostics;
        load_payload<T, Serializer>(source, value.value);
        return value;
    }
};

template <has_data_value_traits T>
struct data_kind<T> {
    using traits = data_value_traits<T>;
    using payload_type = typename traits::payload_type;
    using input_type = T;
    using value_type = T;

    static_assert(converts_both_ways<T, data_value<payload_type>>,
                  "duraq: data_value_traits<T> needs static data_value<payload_type> to_data_value(const T&) and "
                  "static T from_data_value(data_value<payload_type>&&)");

    template <serializer_for<payload_type> Serializer>
    static entry encode(const T& value, std::string& bytes) {
        const data_value<payload_type> converted = traits::to_data_value(value);
        entry result = data_kind<payload_type>::template encode<Serializer>(converted, bytes);
        // The diagnostics must outlive `converted`.
        const std::string_view both = bytes.append(converted.diagnostics);
        result.payload = both.substr(0, result.payload.size());
        result.diagnostics = both.substr(result.payload.size());
        return result;
    }

    template <serializer_for<payload_type> Serializer>
    static T decode(const entry& source, bool marker) {
        return traits::from_data_value(data_kind<payload_type>::template decode<Serializer>(source, marker));
    }
};

template <class E>
struct event_kind {
    using payload_type = E;
    using input_type = E;
    using value_type = queued_event<E>;

    template <serializer_for<E> Serializer>
    static entry encode(const E& event, std::string& bytes) {
        const ticks time = now();
        entry result{.source_time = time, .server_time = time};
        save_payload<E, Serializer>(event, result, bytes);
        return result;
    }

    template <serializer_for<E> Serializer>
    static value_type decode(const entry& source, bool marker) {
        value_type event{.time = source.server_time, .overflow = marker};
        if (!marker) load_payload<E, Serializer>(source, event.value);
        return event;
    }
};

template <queue_kind Kind, class T>
using kind_of = std::conditional_t<Kind == queue_kind::data, data_kind<T>, event_kind<T>>;

template <queue_kind Kind, class T>
using payload_of = typename kind_of<Kind, T>::payload_type;

template <queue_kind Kind, class T, serializer_for<payload_of<Kind, T>> Serializer>
[[nodiscard]] descriptor describe(queue_key key, std::string_view name = {}) {
    using payload = payload_of<Kind, T>;
    return {key, Kind, revision_of<payload, Serializer>(), type_name<payload>(), Serializer::name(), std::string{name}};
}

[[nodiscard]] inline queue_options revised(queue_kind kind, queue_options options) {
    if (options.sampling_interval_ticks < 0)
        fail(errc::invalid_argument, "sampling_interval_ticks is {}, but must not be negative",
             options.sampling_interval_ticks);
    if (options.max_age_ticks < 0)
        fail(errc::invalid_argument, "max_age_ticks is {}, but must not be negative", options.max_age_ticks);
    if (options.discard > discard::newest) fail(errc::invalid_argument, "discard must be oldest or newest");
    if (options.capacity == 0) options.capacity = kind == queue_kind::data ? 1 : 1000;
    return options;
}

} // namespace duraq::detail
