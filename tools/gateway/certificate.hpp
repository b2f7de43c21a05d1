#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace gateway {

/// An X.509 certificate. If the bytes hold a chain, this is its first certificate.
class certificate {
public:
    /// Reads DER or PEM. After other bytes the object converts to false.
    explicit certificate(std::string_view bytes) {
        const auto* next = reinterpret_cast<const unsigned char*>(bytes.data());
        own_.reset(d2i_X509(nullptr, &next, static_cast<long>(bytes.size())));
        if (own_) return;
        const std::unique_ptr<BIO, int (*)(BIO*)> text{BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())),
                                                       BIO_free};
        if (text) own_.reset(PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr));
        ERR_clear_error();
    }

    explicit operator bool() const noexcept { return own_ != nullptr; }

    [[nodiscard]] std::string der() const {
        std::string bytes(static_cast<std::size_t>(i2d_X509(own_.get(), nullptr)), '\0');
        auto* next = reinterpret_cast<unsigned char*>(bytes.data());
        i2d_X509(own_.get(), &next);
        return bytes;
    }

    /// SHA-1 in capital hexadecimal digits, as OPC UA's tools show it.
    [[nodiscard]] std::string thumbprint() const {
        std::array<unsigned char, 20> digest{};
        X509_digest(own_.get(), EVP_sha1(), digest.data(), nullptr);
        return fmt::format("{:02X}", fmt::join(digest, ""));
    }

    [[nodiscard]] std::string subject() const {
        std::array<char, 200> line{};
        X509_NAME_oneline(X509_get_subject_name(own_.get()), line.data(), static_cast<int>(line.size()));
        return line.data();
    }

    /// Empty if the certificate has no URI.
    [[nodiscard]] std::string application_uri() const {
        const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names{
            static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(own_.get(), NID_subject_alt_name, nullptr, nullptr)),
            GENERAL_NAMES_free};
        for (int index = 0; names && index < sk_GENERAL_NAME_num(names.get()); ++index) {
            const GENERAL_NAME& name = *sk_GENERAL_NAME_value(names.get(), index);
            if (name.type != GEN_URI) continue;
            const ASN1_IA5STRING* uri = name.d.uniformResourceIdentifier;
            return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(uri)),
                    static_cast<std::size_t>(ASN1_STRING_length(uri))};
        }
        return {};
    }

    [[nodiscard]] bool is_valid_now() const noexcept {
        return X509_cmp_current_time(X509_get0_notBefore(own_.get())) < 0 &&
               X509_cmp_current_time(X509_get0_notAfter(own_.get())) > 0;
    }

private:
    std::unique_ptr<X509, void (*)(X509*)> own_{nullptr, X509_free};
};

} // namespace gateway
