#pragma once

#include "figures.hpp"
#include "log.hpp"
#include "settings.hpp"
#include "store.hpp"

#include <cerrno>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>

namespace gateway {

/// Writes the metrics from a thread of its own, since they take a read for each backlog.
class metrics_file {
public:
    /// Throws if the file cannot be written.
    metrics_file(const settings& chosen, UA_Server* server, const figures& counted, event_log& log)
        : chosen_{&chosen}, server_{server}, counted_{&counted}, log_{&log} {
        write();
        thread_ = std::jthread{[this](const std::stop_token& stop) { run(stop); }};
    }

private:
    /// Returns the store's label with its braces, from the series `duraq_open`, which has no other label.
    [[nodiscard]] static std::string_view store_label_in(std::string_view text) {
        text.remove_prefix(text.find('{', text.find("\nduraq_open")));
        return text.substr(0, text.rfind(' ', text.find('\n')));
    }

    /// A reader sees the old file or the new one, whole.
    void write() const {
        const std::string draft = chosen_->metrics_file + ".new";
        std::string text = store_metrics(server_);
        text += counted_->text(store_label_in(text));
        if (!(std::ofstream{draft} << text << std::flush))
            throw std::system_error{errno, std::generic_category(), "cannot write the metrics to " + draft};
        std::filesystem::rename(draft, chosen_->metrics_file);
    }

    /// Writes once more at the end, so that the file does not claim a connection.
    void run(const std::stop_token& stop) const {
        std::mutex mutex;
        std::unique_lock held{mutex};
        std::condition_variable_any wakes;
        for (bool is_last = false; !is_last;) {
            is_last = wakes.wait_for(held, stop, chosen_->metrics_interval, [&stop] { return stop.stop_requested(); });
            try {
                write();
            } catch (const std::exception& failure) {
                (*log_)(log_level::error, "the metrics are out of date: {}", failure.what());
            }
        }
    }

    const settings* chosen_;
    UA_Server* server_;
    const figures* counted_;
    event_log* log_;
    std::jthread thread_;
};

} // namespace gateway
