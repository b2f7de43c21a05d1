// The duraq command.

#include "../../examples/support/command_line.hpp"
#include "dump.hpp"
#include "info.hpp"
#include "info_json.hpp"

#include <duraq/core/detail/platform/program.hpp>
#include <duraq/maintenance.hpp>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <optional>

// The build systems define DURAQ_VERSION.
#ifndef DURAQ_VERSION
#define DURAQ_VERSION "of unknown version"
#endif

namespace {

constexpr std::string_view usage = R"(usage: duraq COMMAND ...

These change nothing, and work on a store that is in use:
  info STORE                    show the space, and the worst subscriptions, recordings and queues
       --all, --json            all of them, as a table or as JSON
       --prometheus             as metrics
  dump STORE [--json]           write all values as CSV, or as JSON Lines
  dump STORE subscription ID    only that subscription's
  dump STORE QUEUE              only that queue's
  verify STORE                  read everything, and list what is damaged
  export STORE ARCHIVE          write a backup that any machine and LMDB version can import

These make a new store:
  import ARCHIVE NEW_STORE
  salvage STORE NEW_STORE       copy what is intact, and list what is not

These need the server stopped:
  compact STORE                 give free space back to the disk
  drop STORE queue QUEUE        erase a queue that belongs to no subscription
  drop STORE subscription ID    erase a subscription with all its data
                                Both ask first, unless --yes is given.

QUEUE is as info shows it: ID, SUBSCRIPTION/ITEM, or its name.
--version shows the release, and which stores this build opens.
Exit codes: 0 done, 1 failed or declined, 2 bad usage, 3 damage found, 4 the store is in use.
)";

enum exit_code : std::uint8_t { done = 0, failed = 1, damage_found = 3, in_use = 4 };

struct request {
    std::vector<std::string> words;
    bool json = false;
    bool prometheus = false;
    bool all = false;
    bool yes = false;
    bool version = false;

    /// False after --help.
    [[nodiscard]] bool read(int count, char** arguments) {
        examples::command_line line{"duraq"};
        line.formatter_fn([](const CLI::App*, const std::string&, CLI::AppFormatMode) { return std::string{usage}; });
        line.add_flag("--json", json);
        line.add_flag("--prometheus", prometheus);
        line.add_flag("--all", all);
        line.add_flag("--yes", yes);
        line.add_flag("--version", version);
        // One option for each word, since CLI11 would take a path such as [a,b] for a list.
        for (const char* name : {"command", "first", "second", "third"})
            line.add_option_function<std::string>(name, [this](const std::string& word) { words.push_back(word); });
        if (!line.read(count, arguments)) return false;
        if (words.empty() && !version) throw examples::usage_error{"name a command"};
        return true;
    }

    /// Whether the request is `command`. If it is, wrong operands or flags throw a usage error.
    [[nodiscard]] bool is(std::string_view command, std::size_t count, std::string_view operands) const {
        if (words.front() != command) return false;
        if (words.size() != count + 1) throw examples::usage_error{fmt::format("{} takes {}", command, operands)};
        if (json && command != "info" && command != "dump")
            throw examples::usage_error{fmt::format("{} has no --json", command)};
        if ((prometheus || all) && command != "info")
            throw examples::usage_error{fmt::format("{} has no {}", command, all ? "--all" : "--prometheus")};
        if (prometheus && (json || all)) throw examples::usage_error{"--prometheus goes without --json and --all"};
        if (yes && command != "drop") throw examples::usage_error{fmt::format("{} has no --yes", command)};
        return true;
    }
};

std::uint32_t parse_id(std::string_view text) {
    std::uint32_t id = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), id);
    if (failure != std::errc{} || end != text.data() + text.size())
        throw examples::usage_error{fmt::format("'{}' is not an id", text)};
    return id;
}

/// Prints a line on standard error after each second, so that short work is silent.
duraq::progress_sink show_progress() {
    using clock = std::chrono::steady_clock;
    return [shown = clock::now()](std::uint64_t part, std::uint64_t whole) mutable {
        if (clock::now() - shown < std::chrono::seconds{1}) return;
        shown = clock::now();
        fmt::print(stderr, "{}% done\n", 100 * part / std::max<std::uint64_t>(whole, 1));
    };
}

exit_code report(const std::vector<std::string>& findings, std::string_view if_none) {
    for (const std::string& finding : findings) fmt::print("{}\n", finding);
    if (findings.empty()) fmt::print("{}\n", if_none);
    return findings.empty() ? done : damage_found;
}

void info(const request& asked) {
    std::optional<duraq::detail::observed_store> latest{std::in_place, asked.words[1]};
    // Read again if the view is behind: Prometheus takes a counter that falls for a counter that restarted at 0.
    for (int tries = 1; asked.prometheus && tries < 3 && latest->is_behind(); ++tries) latest.emplace(asked.words[1]);
    const duraq::detail::observed_store& store = *latest;
    const tool::overview found = store.look();
    if (asked.prometheus) return fmt::print("{}", duraq::detail::prometheus_text{found}.text);
    if (asked.json) return tool::print_info_as_json(found, store.reader().subscriptions());
    tool::print_info(found, store.reader().subscriptions(), asked.all ? SIZE_MAX : duraq::detail::worst_shown);
}

std::vector<duraq::queue_info> queues_in(const duraq::detail::observed_store& store, duraq::detail::queue_key first,
                                         duraq::detail::queue_key last) {
    std::vector<duraq::queue_info> found;
    for (const auto& queue : duraq::detail::transaction{store.source()}.queues(first, last))
        found.push_back(queue.info());
    return found;
}

/// Finds a queue by its address, else by its own name, else by its item's node. A name may be as info prints it.
std::optional<duraq::queue_info> find_queue(const duraq::detail::observed_store& store, std::string_view wanted) {
    const auto queues = queues_in(store, {}, {UINT32_MAX, UINT32_MAX});
    if (wanted.empty()) return std::nullopt;
    if (const auto found = std::ranges::find(queues, wanted, duraq::detail::queue_address); found != queues.end())
        return *found;
    if (const auto found = std::ranges::find(queues, wanted, &duraq::queue_info::name); found != queues.end())
        return *found;
    std::optional<duraq::queue_info> found;
    std::size_t count = 0;
    std::string addresses;
    for (const duraq::queue_info& queue : queues) {
        const std::string name = duraq::detail::name_of(store.source().storage(), queue);
        if (name != wanted && tool::shortened(name) != wanted) continue;
        found = queue;
        if (++count <= duraq::detail::worst_shown) addresses += ' ' + duraq::detail::queue_address(queue);
    }
    if (count > 1)
        throw std::runtime_error{
            fmt::format("{} queues are called '{}'; name one, such as:{}", count, duraq::printable(wanted), addresses)};
    return found;
}

void dump_queue(const std::string& path, std::string_view queue, bool json) {
    const duraq::detail::observed_store store{path};
    const auto found = find_queue(store, queue);
    if (!found)
        throw std::runtime_error{fmt::format("store '{}' has no queue {}; info lists those it has", path, queue)};
    tool::dumper{store, json}.write_one(*found);
}

exit_code dump(const request& asked) {
    const auto& words = asked.words;
    if (words.size() == 3 && words[2] != "subscription") return dump_queue(words[1], words[2], asked.json), done;
    if (words.size() != 2 && (words.size() != 4 || words[2] != "subscription"))
        throw examples::usage_error{"dump takes STORE, and then QUEUE, 'subscription ID' or nothing"};
    const bool is_whole = words.size() == 2;
    const std::uint32_t id = is_whole ? 0 : parse_id(words[3]);
    const duraq::detail::observed_store store{words[1]};
    if (!is_whole &&
        !store.source().storage().get_unchecked(duraq::detail::keys::of(duraq::detail::keys::subscriptions, id)))
        throw std::runtime_error{fmt::format("store '{}' has no subscription {}", words[1], id)};
    const auto queues = queues_in(store, {id, 0}, {is_whole ? UINT32_MAX : id, UINT32_MAX});
    return tool::dumper{store, asked.json}.write_all(queues) ? done : damage_found;
}

void compact(const std::string& path) {
    namespace os = duraq::detail::os;
    const auto file_size = [&] { return os::status_of(path + "/data.mdb").value_or(os::path_status{}).size; };
    // Ignore a failure here, since compact_store() explains a wrong path better.
    std::uint64_t before = 0;
    duraq::detail::attempt([&] { before = file_size(); });
    duraq::compact_store(path, show_progress());
    fmt::print("the data file went from {} to {} bytes\n", before, file_size());
}

/// Digits alone are an id, as they are for dump.
std::uint32_t id_of_lone_queue(const std::string& path, std::string_view queue) {
    if (queue.find_first_not_of("0123456789") == std::string_view::npos) return parse_id(queue);
    const auto found = find_queue(duraq::detail::observed_store{path}, queue);
    if (found && found->subscription_id == 0) return found->id;
    if (found || queue.find_first_not_of("0123456789/") == std::string_view::npos)
        throw examples::usage_error{"an item's queue goes only with its subscription"};
    throw examples::usage_error{fmt::format("'{}' is not an id, nor the name of a queue in this store", queue)};
}

exit_code drop(const request& asked) {
    const std::string& path = asked.words[1];
    const std::string& kind = asked.words[2];
    if (kind != "queue" && kind != "subscription")
        throw examples::usage_error{"drop takes 'queue' or 'subscription' after the store"};
    const std::uint32_t id = kind == "queue" ? id_of_lone_queue(path, asked.words[3]) : parse_id(asked.words[3]);
    const std::string missing = fmt::format("store '{}' has no {} {}", path, kind, id);
    if (!asked.yes) {
        const duraq::store_reader store{path};
        bool exists = kind == "subscription" &&
                      std::ranges::any_of(store.subscriptions(), [id](const auto& one) { return one.record.id == id; });
        std::uint64_t values = 0;
        for (const auto& [info, bytes, oldest] : store.queues()) {
            if (kind == "queue" ? info.subscription_id != 0 || info.id != id : info.subscription_id != id) continue;
            exists = true;
            values += info.size;
        }
        if (!exists) throw std::runtime_error{missing};
        fmt::print(stderr, "Erase {} {} and its {} values for good? Type yes: ", kind, id, values);
        if (std::string answer; !(std::cin >> answer) || answer != "yes")
            return fmt::print(stderr, "nothing was erased\n"), failed;
    }
    if (!(kind == "queue" ? duraq::erase_queue(path, id) : duraq::erase_subscription(path, id))) {
        throw std::runtime_error{missing};
    }
    fmt::print("{} {} is erased\n", kind, id);
    return done;
}

void print_version() {
    namespace lmdb = duraq::detail::lmdb;
    fmt::print("duraq {}\nIt opens stores up to format {}, from {}.\n", DURAQ_VERSION, duraq::detail::format_version,
               lmdb::describe(lmdb::this_build));
}

exit_code run(const request& asked) {
    const auto& words = asked.words;
    if (asked.version) {
        print_version();
        return done;
    }
    if (asked.is("verify", 1, "STORE"))
        return report(duraq::verify_store(words[1], show_progress()), "the store is intact");
    if (asked.is("salvage", 2, "STORE NEW_STORE")) {
        const exit_code outcome =
            report(duraq::salvage_store(words[1], words[2], show_progress()), "everything was copied");
        if (outcome != done) fmt::print("the rest was copied to '{}'\n", duraq::printable(words[2]));
        return outcome;
    }
    if (asked.is("drop", 3, "STORE queue|subscription ID")) return drop(asked);
    // dump() checks its own operands.
    if (asked.is("dump", words.size() - 1, "")) return dump(asked);
    if (asked.is("info", 1, "STORE")) {
        info(asked);
    } else if (asked.is("export", 2, "STORE ARCHIVE")) {
        duraq::export_store(words[1], words[2], show_progress());
    } else if (asked.is("import", 2, "ARCHIVE NEW_STORE")) {
        duraq::import_store(words[1], words[2], show_progress());
    } else if (asked.is("compact", 1, "STORE")) {
        compact(words[1]);
    } else {
        throw examples::usage_error{fmt::format("'{}' is not a command", words.front())};
    }
    return done;
}

/// LMDB can crash on a damaged page. Only verify and salvage read the pages in a process of their own.
void explain_crash(int /*signal*/) {
    std::ignore =
        std::fputs("duraq: reading the store crashed, as it does if its pages are damaged; run duraq verify\n", stderr);
    std::_Exit(damage_found);
}

} // namespace

int main(int count, char** words) {
    return examples::run_main("duraq", [&]() -> int {
        words = duraq::detail::os::start_program(words, explain_crash);
        request asked;
        if (!asked.read(count, words)) return done;
        try {
            const exit_code outcome = run(asked);
            if (std::fflush(stdout) != 0)
                throw std::system_error{errno, std::generic_category(), "cannot write the output"};
            return outcome;
        } catch (const duraq::error& failure) {
            fmt::print(stderr, "duraq: {}\n", failure.what());
            if (failure.code() == duraq::errc::in_use) return in_use;
            return failure.code() == duraq::errc::damaged ? damage_found : failed;
        }
    });
}
