#pragma once

#include "open62541_server.hpp"

#include <open62541/plugin/create_certificate.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace examples {

inline std::string read_certificate_file(const std::filesystem::path& path) {
    constexpr std::uintmax_t max_bytes = 1U << 20U;
    std::error_code failure;
    const std::uintmax_t size = std::filesystem::file_size(path, failure);
    std::ifstream file{path, std::ios::binary};
    if (failure || !file || size == 0 || size > max_bytes)
        throw std::runtime_error{fmt::format("{} must be a readable file of 1 byte to 1 MiB", path.string())};
    return {std::istreambuf_iterator<char>{file}, {}};
}

inline void accept_all_certificates(UA_ServerConfig& config) {
    accept_all_certificates(config.secureChannelPKI);
    accept_all_certificates(config.sessionPKI);
}

/// The server's self-signed certificate and key. Clients notice if those change, so they are kept beside the store.
class credentials {
public:
    credentials(const std::filesystem::path& directory, std::string_view uri, std::string_view address,
                std::string_view name = "durable_server")
        : certificate_path_{directory / "server_certificate.der"}, key_path_{directory / "server_key.der"} {
        if (std::filesystem::exists(certificate_path_)) {
            certificate = read_certificate_file(certificate_path_);
            key = read_certificate_file(key_path_);
        } else {
            generate(uri, address, name);
        }
    }

    std::string certificate;
    std::string key;

    /// Once the store has made its directory, and has locked out any other server.
    void keep() const {
        if (std::filesystem::exists(certificate_path_)) return;
        write_whole(key_path_, key);
        write_whole(certificate_path_, certificate);
    }

private:
    void generate(std::string_view uri, std::string_view address, std::string_view name) {
        const bool is_numeric = address.find_first_not_of("0123456789.") == std::string_view::npos;
        const std::string uri_name = fmt::format("URI:{}", uri);
        const std::string host_name = fmt::format("{}:{}", is_numeric ? "IP" : "DNS", address);
        const std::string common_name = fmt::format("CN={}", name);
        const std::array subject{ua_text("O=duraq"), ua_text(common_name)};
        const std::array names{ua_text(uri_name), ua_text(host_name), ua_text("DNS:localhost")};
        UA_UInt16 bits = 2048;
        // Nothing renews it, and the default is one year.
        UA_UInt16 days = 20 * 365;
        std::array<UA_KeyValuePair, 2> chosen{
            {{{0, ua_text("key-size-bits")}, {}}, {{0, ua_text("expires-in-days")}, {}}}};
        UA_Variant_setScalar(&chosen[0].value, &bits, &UA_TYPES[UA_TYPES_UINT16]);
        UA_Variant_setScalar(&chosen[1].value, &days, &UA_TYPES[UA_TYPES_UINT16]);
        UA_KeyValueMap settings{chosen.size(), chosen.data()};
        UA_ByteString new_key{};
        UA_ByteString new_certificate{};
        require(UA_CreateCertificate(warning_logger(), subject.data(), subject.size(), names.data(), names.size(),
                                     UA_CERTIFICATEFORMAT_DER, &settings, &new_key, &new_certificate),
                "make a certificate");
        key.assign(reinterpret_cast<char*>(new_key.data), new_key.length);
        certificate.assign(reinterpret_cast<char*>(new_certificate.data), new_certificate.length);
        UA_ByteString_clear(&new_key);
        UA_ByteString_clear(&new_certificate);
    }

    /// For its owner's eyes only, and whole or absent after a crash.
    static void write_whole(const std::filesystem::path& path, std::string_view bytes) {
        const std::string draft = path.string() + ".new";
        const int file = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        const bool written =
            file >= 0 && std::cmp_equal(::write(file, bytes.data(), bytes.size()), bytes.size()) && ::fsync(file) == 0;
        if (file >= 0) ::close(file);
        if (!written) throw std::runtime_error{fmt::format("could not write {}", draft)};
        std::filesystem::rename(draft, path);
    }

    std::filesystem::path certificate_path_;
    std::filesystem::path key_path_;
};

} // namespace examples
