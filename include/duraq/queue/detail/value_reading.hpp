#pragma once

#include <duraq/detail/queue_view.hpp>
#include <duraq/queue/detail/value_codec.hpp>

#include <optional>
#include <type_traits>
#include <vector>

namespace duraq::detail {

template <class Handle>
concept entry_source = requires(const Handle& source, function_ref<void(queue_view&)> decode) {
    source.read(reading::pop, read_limit{}, decode);
};

/// Reads users' values, for a queue and for its named readers.
template <queue_kind Kind, class T, serializer_for<payload_of<Kind, T>> Serializer>
class value_reading {
    using codec = kind_of<Kind, T>;
    using value_type = typename codec::value_type;

public:
    static auto decoded(const entry& source, bool marker) {
        // A stack's own class might have a constructor that takes anything.
        if constexpr (std::is_aggregate_v<value_type>) {
            return decoding{&source, marker};
        } else {
            return codec::template decode<Serializer>(source, marker);
        }
    }

    static std::optional<value_type> one(const entry_source auto& from, reading what) {
        std::optional<value_type> result;
        from.read(what, {1}, [&](queue_view& view) {
            result.reset();
            view.walk([&](const entry& source, bool marker) { return result.emplace(decoded(source, marker)), true; });
        });
        return result;
    }

    static std::vector<value_type> many(const entry_source auto& from, reading what, read_limit limit) {
        std::vector<value_type> result;
        from.read(what, limit, [&](queue_view& view) {
            result.clear();
            result.reserve(view.size());
            view.walk([&](const entry& source, bool marker) {
                // Where the vector cannot grow, the entry needs no address and stays in registers.
                if (result.size() != result.capacity()) [[likely]]
                    return result.emplace_back(decoded(source, marker)), true;
                return grow_and_add(result, copy_of(source), marker), true;
            });
        });
        return result;
    }

private:
    DURAQ_NOINLINE static void grow_and_add(std::vector<value_type>& all, const entry& source, bool marker) {
        all.emplace_back(decoded(source, marker));
    }

    /// Converts to the value, which a container can then build in place and need not move.
    struct decoding {
        const entry* source;
        bool marker;

        DURAQ_ALWAYS_INLINE operator value_type() const { return codec::template decode<Serializer>(*source, marker); }
    };
};

} // namespace duraq::detail
