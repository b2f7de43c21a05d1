#pragma once

#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/mirror_link.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace duraq::detail {

template <class Storage>
inline constexpr bool reads_concurrently = requires { requires Storage::concurrent_reads; };

/// A storage policy's optional members, or their defaults.
struct storage_traits {
    std::string name = "memory";
    std::string directory{};
    std::size_t ideal_value_bytes = 4096;
    bool concurrent_reads = false;
    bool measures_space = false;
    std::shared_ptr<mirror_link> mirror{};
};

/// Any storage policy behind one type.
class any_storage {
public:
    /// Whoever needs this to be true checks the policy that it holds.
    static constexpr bool durable = true;

    template <class Storage>
        requires(!std::same_as<Storage, any_storage>) && storage_policy<Storage>
    explicit any_storage(Storage storage)
        : traits_{.name = storage.name(),
                  .concurrent_reads = reads_concurrently<Storage>,
                  .mirror = mirror_access::link_of(storage)} {
        traits_.measures_space = requires { storage.reserve(0); };
        if constexpr (requires { storage.directory(); }) traits_.directory = storage.directory();
        if constexpr (requires { storage.ideal_value_bytes(); })
            traits_.ideal_value_bytes =
                std::clamp<std::size_t>(storage.ideal_value_bytes(), 128, std::size_t{1} << 20U);
        policy_ = std::make_unique<holder<Storage>>(std::move(storage));
    }

    [[nodiscard]] const storage_traits& traits() const noexcept { return traits_; }
    [[nodiscard]] std::string name() const { return traits_.name; }
    [[nodiscard]] std::optional<std::string> get(std::string_view key) const { return policy_->get(key); }
    void scan(std::string_view from, std::string_view to, const scan_visitor& each) const {
        policy_->scan(from, to, each);
    }
    void apply(std::span<const storage_write> writes) const { policy_->apply(writes); }
    [[nodiscard]] storage_space reserve(std::uint64_t bytes) const { return policy_->reserve(bytes); }

private:
    friend mirror_access;

    struct any_policy { // NOLINT(*-special-member-functions): only ever behind a pointer
        virtual ~any_policy() = default;
        virtual std::optional<std::string> get(std::string_view key) = 0;
        virtual void scan(std::string_view from, std::string_view to, const scan_visitor& each) = 0;
        virtual void apply(std::span<const storage_write> writes) = 0;
        virtual storage_space reserve(std::uint64_t bytes) = 0;
    };

    template <storage_policy Storage>
    struct holder final : any_policy {
        explicit holder(Storage held) : storage{std::move(held)} {}

        std::optional<std::string> get(std::string_view key) override { return storage.get(key); }
        void scan(std::string_view from, std::string_view to, const scan_visitor& each) override {
            storage.scan(from, to, each);
        }
        void apply(std::span<const storage_write> writes) override { storage.apply(writes); }
        storage_space reserve([[maybe_unused]] std::uint64_t bytes) override {
            if constexpr (requires { storage.reserve(bytes); }) return storage.reserve(bytes);
            return {};
        }

        Storage storage;
    };

    [[nodiscard]] std::shared_ptr<mirror_link> link() const noexcept { return traits_.mirror; }

    storage_traits traits_;
    std::unique_ptr<any_policy> policy_;
};

} // namespace duraq::detail
