#pragma once

#include "../../examples/support/certificates.hpp"
#include "certificate.hpp"
#include "log.hpp"
#include "ua.hpp"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace gateway {

/// Trusts only the certificates in a folder. Each check reads the folder, so a change needs no restart.
class trust_list {
public:
    /// `holder` is for the log, such as "a client".
    trust_list(const std::filesystem::path& directory, std::string holder, event_log& log)
        : trusted_{std::filesystem::absolute(directory) / "trusted"},
          rejected_{std::filesystem::absolute(directory) / "rejected"}, holder_{std::move(holder)}, log_{&log} {}

    void make_folders() const {
        for (const auto& folder : {trusted_, rejected_}) std::filesystem::create_directories(folder);
    }

    /// Takes the place of open62541's own checks.
    void serve(UA_CertificateVerification& checks) {
        if (checks.clear != nullptr) checks.clear(&checks);
        checks = {};
        checks.context = this;
        checks.verifyCertificate = [](const UA_CertificateVerification* self, const UA_ByteString* bytes) noexcept {
            return static_cast<trust_list*>(self->context)->check(certificate{text_of(*bytes)});
        };
        // open62541 accepts any part of the certificate's URI, so one anonymous client could pass for another.
        checks.verifyApplicationURI = [](const UA_CertificateVerification* self, const UA_ByteString* bytes,
                                         const UA_String* uri) noexcept {
            return static_cast<trust_list*>(self->context)->check_uri(certificate{text_of(*bytes)}, text_of(*uri));
        };
    }

    /// Says whether check() has refused a certificate since the last call.
    [[nodiscard]] bool take_refusal() noexcept { return std::exchange(has_refused_, false); }

private:
    static constexpr std::size_t max_rejected = 100;
    static constexpr std::size_t max_certificate_bytes = 16U << 10U;

    [[nodiscard]] static std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
        std::error_code missing;
        return {std::filesystem::directory_iterator{folder, missing}, std::filesystem::directory_iterator{}};
    }

    [[nodiscard]] UA_StatusCode check(const certificate& shown) noexcept {
        const bool had_refused = std::exchange(has_refused_, true);
        try {
            if (!shown || shown.der().size() > max_certificate_bytes) {
                (*log_)(log_level::warning, "{} sent a certificate that is damaged or over 16 KiB", holder_);
                return UA_STATUSCODE_BADCERTIFICATEINVALID;
            }
            if (!is_trusted(shown)) {
                set_aside(shown);
                return UA_STATUSCODE_BADCERTIFICATEUNTRUSTED;
            }
            if (!shown.is_valid_now()) {
                (*log_)(log_level::warning,
                        "the certificate {} of {} has expired or is not valid yet; check both clocks, or renew it",
                        shown.subject(), holder_);
                return UA_STATUSCODE_BADCERTIFICATETIMEINVALID;
            }
        } catch (const std::exception& failure) {
            (*log_)(log_level::error, "the certificate of {} could not be checked: {}", holder_, failure.what());
            return UA_STATUSCODE_BADCERTIFICATEUNTRUSTED;
        }
        has_refused_ = had_refused;
        return UA_STATUSCODE_GOOD;
    }

    [[nodiscard]] UA_StatusCode check_uri(const certificate& shown, std::string_view uri) const {
        if (shown && shown.application_uri() == uri) return UA_STATUSCODE_GOOD;
        (*log_)(log_level::warning, "{} calls itself '{}', but its certificate says '{}'; make the two equal", holder_,
                uri, shown ? shown.application_uri() : "");
        return UA_STATUSCODE_BADCERTIFICATEURIINVALID;
    }

    [[nodiscard]] bool is_trusted(const certificate& shown) const {
        return std::ranges::any_of(files_in(trusted_), [&](const std::filesystem::path& file) {
            try {
                const certificate known{examples::read_certificate_file(file)};
                if (!known)
                    throw std::runtime_error{fmt::format("{} holds no certificate in DER or PEM", file.string())};
                return known.der() == shown.der();
            } catch (const std::runtime_error& failure) {
                (*log_)(log_level::warning, "a trusted file is passed over: {}", failure.what());
                return false;
            }
        });
    }

    void set_aside(const certificate& shown) {
        const std::filesystem::path file = rejected_ / (shown.thumbprint() + ".der");
        const bool is_there = std::filesystem::exists(file);
        if (!is_there) {
            make_folders();
            if (const auto others = files_in(rejected_); others.size() >= max_rejected) {
                const auto age = [](const std::filesystem::path& one) { return std::filesystem::last_write_time(one); };
                std::filesystem::remove(*std::ranges::min_element(others, {}, age));
            }
            if (!(std::ofstream{file, std::ios::binary} << shown.der() << std::flush))
                throw std::runtime_error{fmt::format("it is not trusted, and {} cannot be written", file.string())};
        }
        // The other side tries again every few seconds, so log a repeated certificate only once a minute.
        if (std::exchange(last_rejected_, file) == file && is_there && steady_clock::now() < quiet_until_) return;
        quiet_until_ = steady_clock::now() + std::chrono::minutes{1};
        (*log_)(log_level::warning,
                "the certificate of {} is not trusted: {}. If you know it, trust it with: mv '{}' '{}/'", holder_,
                shown.subject(), file.string(), trusted_.string());
    }

    std::filesystem::path trusted_;
    std::filesystem::path rejected_;
    std::string holder_;
    event_log* log_;
    bool has_refused_ = false;
    std::filesystem::path last_rejected_;
    time_point quiet_until_;
};

} // namespace gateway
