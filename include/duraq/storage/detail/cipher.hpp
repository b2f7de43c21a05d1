#pragma once

#include <duraq/core/detail/text.hpp>
#include <duraq/storage/concept.hpp>
#include <duraq/storage/detail/encrypted_mark.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <sodium.h>

namespace duraq::detail {

/// XChaCha20-Poly1305 over one record at a time. docs/format.md describes the bytes.
class cipher {
public:
    static constexpr std::size_t key_bytes = crypto_kdf_KEYBYTES;
    static constexpr std::string_view magic = encrypted_magic;
    static constexpr std::size_t header_bytes = magic.size() + 4;
    static constexpr std::size_t nonce_bytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
    static constexpr std::size_t overhead_bytes =
        header_bytes + nonce_bytes + crypto_aead_xchacha20poly1305_ietf_ABYTES;

    cipher(std::span<const std::byte> key, std::string storage_name) : name_{std::move(storage_name)} {
        if (key.size() != key_bytes)
            fail(errc::invalid_argument, "the key for '{}' has {} bytes, but must have {}", name_, key.size(),
                 key_bytes);
        if (sodium_init() < 0) fail(errc::storage_failure, "libsodium cannot start");
        keys_.reset(static_cast<derived_keys*>(sodium_malloc(sizeof(derived_keys))));
        if (!keys_) throw std::bad_alloc{};
        std::uint64_t purpose = 0;
        for (auto* derived : {&keys_->values, &keys_->fingerprint}) {
            crypto_kdf_derive_from_key(derived->data(), derived->size(), ++purpose, "duraq v1",
                                       reinterpret_cast<const unsigned char*>(key.data()));
        }
        header_.append(reinterpret_cast<const char*>(keys_->fingerprint.data()), header_bytes - magic.size());
    }

    /// Points each put at its sealed value, which lies in the returned string.
    [[nodiscard]] std::string seal(std::span<storage_write> writes) const {
        // The extra bytes force a heap buffer, so moving the string leaves the views into it valid.
        std::size_t total = sizeof(std::string);
        for (const storage_write& step : writes) total += is_put(step) ? step.value.size() + overhead_bytes : 0;
        std::string sealed(total, '\0');
        char* place = sealed.data();
        for (storage_write& step : writes) {
            if (!is_put(step)) continue;
            header_.copy(place, header_bytes);
            unsigned char* nonce = bytes(place + header_bytes);
            randombytes_buf(nonce, nonce_bytes);
            crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + nonce_bytes, nullptr, bytes(step.value.data()),
                                                       step.value.size(), bytes(step.key.data()), step.key.size(),
                                                       nullptr, nonce, keys_->values.data());
            step.value = {place, step.value.size() + overhead_bytes};
            place += step.value.size();
        }
        return sealed;
    }

    void open(std::string_view key, std::string_view sealed, std::string& value) const {
        if (sealed.size() < overhead_bytes || !sealed.starts_with(magic))
            fail(errc::damaged, "a record of '{}' is not encrypted; it was altered, or written without a key", name_);
        value.resize(sealed.size() - overhead_bytes);
        const unsigned char* nonce = bytes(sealed.data() + header_bytes);
        const bool is_authentic =
            crypto_aead_xchacha20poly1305_ietf_decrypt(bytes(value.data()), nullptr, nullptr, nonce + nonce_bytes,
                                                       sealed.size() - header_bytes - nonce_bytes, bytes(key.data()),
                                                       key.size(), nonce, keys_->values.data()) == 0;
        const bool names_this_key = sealed.starts_with(header_);
        if (!is_authentic && !names_this_key)
            fail(errc::access_denied, "'{}' was encrypted with another key; give the one that wrote it", name_);
        if (!is_authentic || !names_this_key)
            fail(errc::damaged, "'{}' is damaged: a record fails its authentication, so it has been altered", name_);
    }

private:
    struct derived_keys {
        std::array<unsigned char, crypto_aead_xchacha20poly1305_ietf_KEYBYTES> values;
        std::array<unsigned char, 32> fingerprint;
    };

    struct wipe {
        void operator()(derived_keys* done) const noexcept { sodium_free(done); }
    };

    static bool is_put(const storage_write& step) noexcept { return step.what == storage_write::action::put; }
    static unsigned char* bytes(char* text) noexcept { return reinterpret_cast<unsigned char*>(text); }
    static const unsigned char* bytes(const char* text) noexcept {
        return reinterpret_cast<const unsigned char*>(text);
    }

    std::string name_;
    std::string header_{magic};
    std::unique_ptr<derived_keys, wipe> keys_;
};

} // namespace duraq::detail
