#pragma once

#include <duraq/core/detail/bytes.hpp>
#include <duraq/detail/format/keys.hpp>
#include <duraq/detail/format/write_batch.hpp>
#include <duraq/detail/stored/reserved_keys.hpp>
#include <duraq/storage/detail/encrypted_mark.hpp>
#include <duraq/storage/shared_concept.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What a mirror keeps beside the store's own records. docs/format.md describes the bytes.
namespace duraq::detail::mirror {

[[nodiscard]] inline std::string inbox_key(std::uint64_t number) {
    return '\xff' + keys::numbered('i', number);
}

[[nodiscard]] inline std::string with_checksum(std::string_view key, std::string value) {
    put_little(value, record_checksum(key, value));
    return value;
}

/// Steps one after another, so that two batches joined are a batch again.
class batch {
public:
    batch() = default;

    explicit batch(std::span<const storage_write> writes) {
        std::size_t total = 0;
        for (const storage_write& step : writes) total += step.key.size() + step.value.size() + step.end_key.size() + 8;
        bytes.reserve(total);
        for (const storage_write& step : writes)
            add(step.what, step.key, step.what == storage_write::action::put ? step.value : step.end_key);
    }

    std::string bytes;

    void put(std::string_view key, std::string_view value) { add(storage_write::action::put, key, value); }
    void erase(std::string_view from, std::string_view to) { add(storage_write::action::erase, from, to); }

    /// Adds views of the steps in `encoded` to `out`.
    static void decode(std::string_view encoded, std::vector<storage_write>& out) {
        for (byte_reader in{encoded}; !in.empty();) {
            storage_write step{.what = in.choice(storage_write::action::erase), .key = in.sized()};
            (step.what == storage_write::action::put ? step.value : step.end_key) = in.sized();
            out.push_back(step);
        }
    }

    [[nodiscard]] std::vector<storage_write> writes() const {
        std::vector<storage_write> steps;
        decode(bytes, steps);
        return steps;
    }

private:
    void add(storage_write::action what, std::string_view key, std::string_view rest) {
        put_varint(bytes, static_cast<std::uint64_t>(what));
        put_sized(bytes, key);
        put_sized(bytes, rest);
    }
};

inline void require_known_format(byte_reader& in) {
    if (const std::uint64_t version = in.varint(); !is_known_format(version))
        fail(errc::unsupported_format, "a mirror's record has format {}; use a newer release", version);
}

/// A server's role in failover, as its local storage records it.
struct role {
    static constexpr std::string_view key = keys::mirror_role;
    static constexpr std::size_t most_runs = 64;
    static constexpr std::uint64_t unfinished = 0;

    /// A run that reached the shared storage, and how much of it this store holds.
    struct run {
        std::uint64_t id = 0;
        std::uint64_t end_commit = unfinished;
    };

    writer_claim claim;
    /// The local records are only a standby's attempt, and may be thrown away.
    bool promoting = false;
    bool fenced = false;
    /// Oldest first. The runs tell this store from a copy of its directory, which has the same claim.
    std::vector<run> runs{};

    [[nodiscard]] std::string save() const {
        std::string out;
        for (const std::uint64_t field : {std::uint64_t{format_version}, claim.store_id, claim.epoch,
                                          static_cast<std::uint64_t>(promoting), static_cast<std::uint64_t>(fenced)}) {
            put_varint(out, field);
        }
        for (const run& one : runs) put_varint(out, one.id), put_varint(out, one.end_commit);
        return out;
    }

    [[nodiscard]] static role load(std::string_view bytes) {
        byte_reader in{bytes};
        require_known_format(in);
        role loaded{{in.varint(), in.varint()}, in.flag(), in.flag()};
        while (!in.empty() && loaded.runs.size() < most_runs) loaded.runs.push_back({in.varint(), in.varint()});
        in.expect_end();
        return loaded;
    }
};

/// The state of the copy. Each batch to the shared storage writes this record too.
struct copy_state {
    static constexpr std::string_view key = keys::mirror_copy;

    /// The claim of the server that wrote last. Another server may have the right to write now.
    writer_claim writer;
    /// Random for each run of that server.
    std::uint64_t run = 0;
    std::uint64_t position = 0;
    /// The copy is the records, with these batches of the inbox applied. Any later ones are not yet part of it.
    std::uint64_t inbox_first = 0;
    std::uint64_t inbox_end = 0;
    /// False until the first copy is finished.
    bool whole = false;

    friend bool operator==(const copy_state&, const copy_state&) = default;

    [[nodiscard]] bool has_inbox() const noexcept { return inbox_first != inbox_end; }

    [[nodiscard]] std::string save() const {
        std::string out;
        for (const std::uint64_t field : {std::uint64_t{format_version}, writer.store_id, writer.epoch, run, position,
                                          inbox_first, inbox_end, static_cast<std::uint64_t>(whole)}) {
            put_varint(out, field);
        }
        return out;
    }

    [[nodiscard]] static copy_state load(std::string_view bytes) {
        byte_reader in{bytes};
        require_known_format(in);
        const copy_state loaded{
            {in.varint(), in.varint()}, in.varint(), in.varint(), in.varint(), in.varint(), in.flag()};
        in.expect_end();
        if (loaded.inbox_first > loaded.inbox_end) malformed("an inbox ends before it begins");
        return loaded;
    }
};

template <class Record>
void put_record(batch& into, const Record& record) {
    into.put(Record::key, with_checksum(Record::key, record.save()));
}

/// The value without its checksum, or nothing if there is none.
template <storage_policy Storage>
[[nodiscard]] std::optional<std::string> get_checked(Storage& storage, std::string_view key) {
    auto value = storage.get(key);
    if (!value) return value;
    if (!is_intact(key, *value)) {
        require_plain(*value, storage.name());
        fail(errc::damaged, "'{}' is damaged: {} fails its checksum", storage.name(), keys::describe(key));
    }
    value->resize(value->size() - checksum_bytes);
    return value;
}

template <class Record, storage_policy Storage>
[[nodiscard]] std::optional<Record> get_record(Storage& storage) {
    const auto value = get_checked(storage, Record::key);
    return value ? std::optional{Record::load(*value)} : std::nullopt;
}

/// 0 if the storage holds no store.
template <storage_policy Storage>
[[nodiscard]] std::uint64_t commit_number(Storage& storage) {
    const auto record = get_checked(storage, keys::last_commit);
    return record ? commit_record::load(*record).next_segment.commit : 0;
}

/// Whether the copy holds something that the store with this role never had.
template <storage_policy Shared>
[[nodiscard]] bool is_rivals(const copy_state& copy, Shared& shared, const role& own) {
    if (!copy.whole || copy.writer.epoch < own.claim.epoch) return false;
    const auto run = std::ranges::find(own.runs, copy.run, &role::run::id);
    return run == own.runs.end() || (run->end_commit != role::unfinished && commit_number(shared) >= run->end_commit);
}

template <storage_policy Storage>
[[nodiscard]] bool has_store_records(Storage& storage) {
    bool found = false;
    storage.scan(keys::first, keys::past_all, [&](std::string_view, std::string_view) { return found = true, false; });
    return found;
}

} // namespace duraq::detail::mirror
