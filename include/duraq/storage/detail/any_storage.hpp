#pragma once

#include <duraq/core/detail/platform/compiler.hpp>
#include <duraq/storage/detail/optional_members.hpp>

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

/// A storage policy's optional members, or their defaults.
struct storage_traits {
    std::string name = "memory";
    std::string directory{};
    std::size_t ideal_value_bytes = 4096;
    bool concurrent_reads = false;
    bool measures_space = false;
};

/// Any storage policy behind one type.
class any_storage {
public:
    /// Not always true: code that needs durability checks the policy's own type.
    static constexpr bool durable = true;

    template <class Storage>
        requires(!std::same_as<Storage, any_storage>) && storage_policy<Storage>
    explicit any_storage(Storage storage)
        : traits_{.name = storage.name(),
                  .concurrent_reads = reads_concurrently<Storage>,
                  .measures_space = has_reserve<Storage>} {
        static_assert(check_optional_members<Storage>());
        if constexpr (has_directory<Storage>) traits_.directory = storage.directory();
        if constexpr (has_ideal_value_bytes<Storage>)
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
    [[nodiscard]] std::shared_ptr<storage_confirmations> confirmations() const { return policy_->confirmations(); }

private:
    struct any_policy { // NOLINT(*-special-member-functions): only ever behind a pointer
        virtual ~any_policy() = default;
        virtual std::optional<std::string> get(std::string_view key) = 0;
        virtual void scan(std::string_view from, std::string_view to, const scan_visitor& each) = 0;
        virtual void apply(std::span<const storage_write> writes) = 0;
        virtual storage_space reserve(std::uint64_t bytes) = 0;
        virtual std::shared_ptr<storage_confirmations> confirmations() = 0;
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
            if constexpr (has_reserve<Storage>) return storage.reserve(bytes);
            return {};
        }
        std::shared_ptr<storage_confirmations> confirmations() override { return confirmations_of(storage); }

        Storage storage;
    };

    storage_traits traits_;
    std::unique_ptr<any_policy> policy_;
};

} // namespace duraq::detail
