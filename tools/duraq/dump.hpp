#pragma once

#include "text_formats.hpp"

#include <duraq/maintenance/detail/observed_store.hpp>

#include <cstddef>
#include <cstdio>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tool {

/// Writes queues to standard output, as CSV or JSON Lines.
class dumper {
public:
    dumper(const duraq::detail::observed_store& store, bool json) : store_{&store}, json_{json} {
        if (const auto table = storage().get(duraq::detail::keys::namespace_table))
            uris_ = duraq::detail::decode_record<std::vector<std::string>>(*table);
    }

    void write_one(const duraq::queue_info& queue) const {
        if (!json_) fmt::print("{}\n", csv_heading);
        store_->reader().read_queue(queue.subscription_id, queue.id, [&](const duraq::stored_value& value) {
            fmt::print("{}\n", dump_line(value, decoded_type(queue), json_, uris_));
        });
    }

    /// One table, in which each line names its queue, and each event field has a column. Returns false if some values
    /// were damaged; the others are still written.
    [[nodiscard]] bool write_all(const std::vector<duraq::queue_info>& queues) {
        if (!json_) write_heading(queues);
        bool intact = true;
        for (const duraq::queue_info& queue : queues) {
            try {
                write_lines(queue);
            } catch (const duraq::error& failure) {
                if (failure.code() != duraq::errc::damaged) throw;
                fmt::print(stderr, "duraq: {}\n", failure.what());
                intact = false;
            }
        }
        return intact;
    }

private:
    /// A limit, since clients choose the fields and each column costs a comma in every line.
    static constexpr std::size_t most_field_columns = 500;

    [[nodiscard]] const duraq::detail::checked_storage& storage() const { return store_->source().storage(); }

    /// Empty unless the queue belongs to an event item of the adapter. A repeated name gets a number.
    [[nodiscard]] std::vector<std::string> field_names(const duraq::queue_info& queue) const {
        const auto item =
            queue.value_type == opcua_event_type ? duraq::detail::item_of(storage(), queue) : std::nullopt;
        if (!item) return {};
        auto names = opcua_decoder{item->settings.encoded_filter}.field_names().value_or(std::vector<std::string>{});
        std::set<std::string> used;
        for (std::size_t index = 0; index < names.size(); ++index) {
            while (!used.insert(names[index]).second) names[index] += fmt::format("#{}", index + 1);
        }
        return names;
    }

    void write_heading(const std::vector<duraq::queue_info>& queues) {
        fmt::print("queue,name,{}", csv_heading);
        for (const duraq::queue_info& queue : queues) {
            for (const std::string& name : field_names(queue)) {
                if (columns_.size() < most_field_columns && columns_.try_emplace(name, columns_.size()).second)
                    fmt::print(",{}", csv_string("event." + name));
            }
        }
        fmt::print("\n");
    }

    void write_lines(const duraq::queue_info& queue) const {
        const std::string address = duraq::detail::queue_address(queue);
        const std::string name = duraq::detail::name_of(storage(), queue);
        const std::string start = json_ ? fmt::format(R"({{"queue":"{}","name":{},)", address, json_string(name))
                                        : fmt::format("{},{},", address, csv_string(name));
        const std::vector<std::string> names = field_names(queue);
        const bool has_columns =
            json_ || std::ranges::all_of(names, [this](auto& one) { return columns_.contains(one); });
        store_->reader().read_queue(queue.subscription_id, queue.id, [&](const duraq::stored_value& stored) {
            auto fields = fields_of(stored.value, queue.value_type, uris_).value_or(std::vector<cell>{});
            // An event from before a change of the filter can have other fields. Such an event is written as an array.
            if (fields.size() != names.size() || !has_columns) fields.clear();
            const cell value = fields.empty() ? cell_of(stored.value, decoded_type(queue), uris_) : cell{};
            fmt::print("{}{}{}\n", start, value_columns(stored, value, json_),
                       json_ ? json_end(names, fields) : csv_end(names, fields));
        });
    }

    [[nodiscard]] static std::string json_end(const std::vector<std::string>& names, const std::vector<cell>& fields) {
        std::string text;
        for (std::size_t index = 0; index < fields.size(); ++index)
            text += fmt::format("{}{}:{}", index == 0 ? R"(,"event":{)" : ",", json_string(names[index]),
                                fields[index].json());
        return text + (fields.empty() ? "}" : "}}");
    }

    [[nodiscard]] std::string csv_end(const std::vector<std::string>& names, const std::vector<cell>& fields) const {
        std::vector<std::string> cells(columns_.size());
        for (std::size_t index = 0; index < fields.size(); ++index)
            cells[columns_.at(names[index])] = fields[index].csv();
        std::string text;
        for (const std::string& one : cells) text.append(",").append(one);
        return text;
    }

    const duraq::detail::observed_store* store_;
    bool json_;
    std::vector<std::string> uris_;
    std::map<std::string, std::size_t> columns_;
};

} // namespace tool
