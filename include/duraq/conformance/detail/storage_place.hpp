#pragma once

#include <duraq/conformance/detail/rule.hpp>
#include <duraq/core/detail/platform/whole_files.hpp>
#include <duraq/storage/detail/any_storage.hpp>

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>

namespace duraq::conformance::detail {

// The storage's type is erased, so that the rules are compiled only once.
using duraq::detail::any_storage;

struct storage_opener {
    std::function<any_storage(const std::string& place)> open;
    bool durable;
};

/// The bounds of all keys that a store uses.
inline constexpr std::string_view first_key = "\x01";
inline constexpr std::string_view past_all_keys = "\xff";

/// A fresh place and the one storage that is open there. It leaves nothing behind.
class storage_place {
public:
    explicit storage_place(const storage_opener& opener) : opener_{&opener} { move_on(); }
    storage_place(const storage_place&) = delete;
    storage_place& operator=(const storage_place&) = delete;

    ~storage_place() {
        // Erase all keys, since the storage may hold its data outside the directory.
        const std::array all{
            storage_write{.what = storage_write::action::erase, .key = first_key, .end_key = past_all_keys}};
        if (storage_) attempt([&] { storage_->apply(all); });
    }

    [[nodiscard]] const any_storage& storage() const noexcept { return *storage_; }

    /// A storage that is not durable stays open.
    void reopen() {
        if (opener_->durable) open();
    }

    /// Opens a storage at another fresh place.
    void move_on() {
        path_ = fmt::format("{}/{}", root_.path(), ++places_);
        std::filesystem::create_directory(path_);
        open();
    }

private:
    void open() {
        storage_.reset();
        storage_ = std::make_unique<any_storage>(opener_->open(path_));
        // A store makes this call too. A mirror takes no batch before it, so a wrapper without this member fails.
        std::ignore = storage_->confirmations();
    }

    const storage_opener* opener_;
    duraq::detail::os::temporary_directory root_;
    int places_ = 0;
    std::string path_;
    std::unique_ptr<any_storage> storage_;
};

} // namespace duraq::conformance::detail
