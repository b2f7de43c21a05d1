#pragma once

#include <duraq/core/mirror_status.hpp>

#include <concepts>
#include <functional>
#include <memory>

namespace duraq::detail {

/// What a store knows of the mirror beneath it. Any thread may call it.
class mirror_link { // NOLINT(*-special-member-functions): only ever behind a pointer
public:
    virtual ~mirror_link() = default;

    [[nodiscard]] virtual mirror_status status() const = 0;

    /// Whether a commit counts as synced only once the shared storage has it.
    [[nodiscard]] virtual bool delays_sync() const noexcept = 0;
    /// Calls `done` once it has every commit so far. A later call may take this one's place.
    virtual void when_confirmed(std::function<void()> done) = 0;
    /// Waits for the same, or throws.
    virtual void await_confirmation() = 0;

    /// A promotion writes to the shared storage once each step that it expects has ended. Opening the store is one.
    virtual void expect_step() noexcept = 0;
    virtual void end_step() noexcept = 0;
};

struct mirror_access {
    /// Null unless `storage` is a mirror.
    template <class Storage>
    [[nodiscard]] static std::shared_ptr<mirror_link> link_of(const Storage& storage) noexcept {
        if constexpr (has_link<Storage>) return storage.link();
        return nullptr;
    }

    template <class Storage>
    static constexpr bool has_link = requires(const Storage& storage) {
        { storage.link() } -> std::same_as<std::shared_ptr<mirror_link>>;
    };
};

} // namespace duraq::detail
