#pragma once

#include "ua.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace gateway {

/// One client's continuation points. The upstream's points belong to a session that all clients share, so the gateway
/// hands out tokens instead. A client then cannot use another client's points, or those of an earlier session.
class continuations {
public:
    /// Tells the upstream that a point is not needed any more.
    using releaser = std::function<void(UA_ByteString point)>;

    /// Replaces the upstream's point by a token.
    void hand_out(UA_ByteString& point, releaser release) {
        if (point.length == 0) return;
        if (points_.size() == max_points) release_oldest();
        const std::string token = fmt::format("{:016x}", ++last_token_);
        points_[token] = {std::string{text_of(point)}, std::move(release)};
        set_text(point, token);
    }

    [[nodiscard]] bool has(const UA_ByteString& token) const { return points_.contains(text_of(token)); }

    /// Replaces a token by the upstream's point, which the request uses up.
    void take_back(UA_ByteString& token) {
        const auto found = points_.find(text_of(token));
        if (found == points_.end()) return;
        set_text(token, found->second.bytes);
        points_.erase(found);
    }

    /// A PLC has few continuation points, and would hold them for as long as the gateway's session lasts.
    void release_all() {
        while (!points_.empty()) release_oldest();
    }

    /// Call this when the upstream session has ended.
    void forget_all() noexcept { points_.clear(); }

private:
    static constexpr std::size_t max_points = 1000;

    struct upstream_point {
        std::string bytes;
        releaser release;
    };

    void release_oldest() {
        const auto oldest = points_.extract(points_.begin());
        oldest.mapped().release(ua_text(oldest.mapped().bytes));
    }

    static inline std::uint64_t last_token_ = 0;
    std::map<std::string, upstream_point, std::less<>> points_;
};

} // namespace gateway
