#pragma once

#include <duraq/conformance/detail/any_storage.hpp>
#include <duraq/conformance/detail/rule.hpp>

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

namespace duraq::conformance::detail {

using storage_opener = std::function<any_storage(const std::string& place)>;

/// The bounds of all keys that a store uses.
inline constexpr std::string_view first_key = "\x01";
inline constexpr std::string_view past_all_keys = "\xff";

/// A fresh place and the one storage that is open there. It leaves nothing behind.
class storage_place {
public:
    explicit storage_place(const storage_opener& open) : open_{&open} { move_on(); }
    storage_place(const storage_place&) = delete;
    storage_place& operator=(const storage_place&) = delete;

    ~storage_place() {
        // The data may be outside the directory.
        const std::array all{
            storage_write{.what = storage_write::action::erase, .key = first_key, .end_key = past_all_keys}};
        if (storage_) attempt([&] { storage_->apply(all); });
    }

    [[nodiscard]] const any_storage& storage() const noexcept { return *storage_; }

    /// A storage that is not durable stays open.
    void reopen() {
        if (storage_->durable) open();
    }

    /// Opens a storage at another fresh place.
    void move_on() {
        path_ = root_.path / std::to_string(++places_);
        std::filesystem::create_directory(path_);
        open();
    }

private:
    struct temporary_directory {
        temporary_directory() {
            std::random_device random;
            const auto parent = std::filesystem::temp_directory_path();
            do {
                path = parent / fmt::format("duraq-check-{:08x}{:08x}", random(), random());
            } while (!std::filesystem::create_directory(path));
            std::filesystem::permissions(path, std::filesystem::perms::owner_all);
        }
        temporary_directory(const temporary_directory&) = delete;
        temporary_directory& operator=(const temporary_directory&) = delete;
        ~temporary_directory() {
            std::error_code ignored;
            std::filesystem::remove_all(path, ignored);
        }

        std::filesystem::path path;
    };

    void open() {
        storage_.reset();
        storage_ = std::make_unique<any_storage>((*open_)(path_));
    }

    const storage_opener* open_;
    temporary_directory root_;
    int places_ = 0;
    std::string path_;
    std::unique_ptr<any_storage> storage_;
};

} // namespace duraq::conformance::detail
