// Types that miss a concept. This file does not compile: expect_errors.sh checks that it gets exactly the errors that
// its comments announce.

#include <duraq/conformance.hpp>
#include <duraq/subscriptions.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace storages {

struct without_durable {};

struct without_name {
    static constexpr bool durable = false;
};

struct with_wrong_get : duraq::memory_storage {
    std::string get(std::string_view key);
};

struct with_wrong_scan : duraq::memory_storage {
    void scan(std::string_view prefix, const duraq::scan_visitor& each);
};

struct with_wrong_apply : duraq::memory_storage {
    void apply(const duraq::storage_write& write);
};

struct immovable : duraq::memory_storage {
    immovable(immovable&&) = delete;
};

// error: a storage policy needs static constexpr bool durable
duraq::basic_store<duraq::policies<without_durable>> from_path{"plant.db"};
// error: a storage policy needs std::string name()
duraq::basic_store<duraq::policies<without_name>> from_object{without_name{}};
// error: a storage policy needs std::optional<std::string> get(
duraq::policies<with_wrong_get> wrong_get;
// error: a storage policy needs void scan(
duraq::policies<with_wrong_scan> wrong_scan;
// error: a storage policy needs void apply(
const auto checked = duraq::conformance::check_storage([](const std::string&) { return with_wrong_apply{}; });
// error: a storage policy needs a move constructor
duraq::policies<immovable> not_movable;

// Near misses of the optional members.
struct with_reads_function : duraq::memory_storage {
    static bool concurrent_reads();
};

struct with_wrong_directory : duraq::memory_storage {
    std::string directory(int number);
};

struct with_constant_value_size : duraq::memory_storage {
    static constexpr std::size_t ideal_value_bytes = 512;
};

struct with_wrong_reserve : duraq::memory_storage {
    bool reserve(std::uint64_t bytes);
};

struct with_wrong_confirmations : duraq::memory_storage {
    duraq::storage_confirmations* confirmations();
};

template <class Storage>
void open() {
    const duraq::basic_store<duraq::policies<Storage>> store{Storage{}};
}

// error: concurrent_reads must be static constexpr bool
template void open<with_reads_function>();
// error: directory must be std::string directory()
template void open<with_wrong_directory>();
// error: ideal_value_bytes must be std::size_t ideal_value_bytes()
template void open<with_constant_value_size>();
// error: reserve must be duraq::storage_space reserve(
template void open<with_wrong_reserve>();
// error: confirmations must be std::shared_ptr<
template void open<with_wrong_confirmations>();

} // namespace storages

namespace serializers {

struct without_name {};

struct without_save {
    static std::string name();
};

struct without_load : without_save {
    static void save(int value, std::string& bytes);
};

struct with_plain_revision : duraq::native_serializer {
    static std::uint32_t revision();
};

struct with_narrow_pack : duraq::native_serializer {
    static std::uint32_t pack(const int& value);
    static void unpack(std::uint64_t word, int& value);
};

struct without_unpack : duraq::native_serializer {
    static std::uint64_t pack(const int& value);
};

struct packing_only_doubles : duraq::native_serializer {
    static std::uint64_t pack(double value);
    static void unpack(std::uint64_t word, double& value);
};

struct plain_class {};

struct without_default {
    explicit without_default(int number);
};

// error: a serializer policy needs static std::string name()
duraq::policies<duraq::memory_storage, without_name> no_name;
// error: a serializer needs static void save(
const auto checked = duraq::conformance::check_serializer<without_save, int>({1});

void open_queues(duraq::store& store) {
    // error: a serializer needs static void load(
    (void)store.event_queue<int, without_load>(1);
    // error: revision must be template <class T>
    (void)store.data_queue<int, with_plain_revision>(1);
    // error: pack and unpack must be
    (void)store.data_queue<int, with_narrow_pack>(1);
    // error: pack and unpack must be
    (void)store.data_queue<int, without_unpack>(1);
    (void)store.data_queue<int, packing_only_doubles>(1);
    // error: for a class with serialize(), use duraq::boost_serializer
    (void)store.data_queue<plain_class>(2);
    // error: a queued type needs a default constructor
    (void)store.event_queue<without_default>(3);
}

} // namespace serializers

namespace stagings {

struct without_begin {};

struct without_commit {
    void begin(duraq::staging_control& queue);
};

struct without_abort : without_commit {
    void commit(duraq::staging_control& queue);
};

struct without_default : duraq::staged {
    explicit without_default(int number);
};

template <class Staging>
using policies_with = duraq::policies<duraq::memory_storage, duraq::packed_serializer, Staging>;

// error: a staging policy needs void begin(
policies_with<without_begin> no_begin;
// error: a staging policy needs void commit(
policies_with<without_commit> no_commit;
// error: a staging policy needs void abort(
const auto checked = duraq::conformance::check_staging<without_abort>();
// error: a staging policy needs a default constructor
policies_with<without_default> no_default;

} // namespace stagings

struct half_adapted {};

template <>
struct duraq::data_value_traits<half_adapted> {
    using payload_type = double;
    static data_value<double> to_data_value(const half_adapted& value);
};

// error: static T from_data_value(
using half_adapted_queue = duraq::data_queue<half_adapted>;

// error: policies come as one argument
using without_bundle = duraq::basic_store<duraq::memory_storage>;

struct host_without_remove {
    void recreate(auto& subscription);
};

void start(duraq::subscription_store<double, std::string>& store, host_without_remove& host) {
    // restore() is overloaded, so the compiler has to explain this one itself.
    // error: no matching function for call to 'restore
    // note: host.remove(id)
    (void)duraq::restore(store, host);
}
