#pragma once

#include "fields.hpp"
#include "shared_parts.hpp"

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gateway {

/// Remembers what kept users have looked up in the address space, to answer them while the upstream server is down. A
/// collector looks up its nodes and their types at each start, and some drop a message whose type they cannot find. The
/// only values remembered are those of type dictionaries, since any other value would go out of date.
class remembered_answers {
public:
    /// The store must be open.
    explicit remembered_answers(shared_parts parts) : parts_{parts} {
        const std::string bytes = parts_.feeds->store().load_note(note_name);
        for (field_reader note{bytes}; !note.at_end();) {
            auto question = note.next<std::string>();
            bytes_ += question.size();
            std::string& answer = answers_[std::move(question)].bytes;
            note.take(answer);
            bytes_ += answer.size();
        }
    }

    void remember(const UA_ReadRequest& request, const UA_ReadResponse& response) {
        if (response.resultsSize != request.nodesToReadSize) return;
        for (std::size_t index = 0; index < response.resultsSize; ++index) {
            UA_DataValue timeless = response.results[index];
            timeless.hasSourceTimestamp = timeless.hasServerTimestamp = false;
            timeless.hasSourcePicoseconds = timeless.hasServerPicoseconds = false;
            const UA_ReadValueId& asked = request.nodesToRead[index];
            if (asked.attributeId != UA_ATTRIBUTEID_VALUE || describes_types(asked.nodeId))
                add(key_of(asked), encode(timeless));
        }
    }

    void remember(const UA_BrowseRequest& request, const UA_BrowseResponse& response) {
        if (response.resultsSize != request.nodesToBrowseSize || !UA_NodeId_isNull(&request.view.viewId)) return;
        for (std::size_t index = 0; index < response.resultsSize; ++index) {
            const UA_BrowseResult& result = response.results[index];
            if (result.continuationPoint.length == 0) add(key_of(request.nodesToBrowse[index]), encode(result));
            const bool is_in_dictionary = describes_types(request.nodesToBrowse[index].nodeId);
            for (const UA_ReferenceDescription& one : std::span{result.references, result.referencesSize}) {
                const UA_UInt32 type = standard_number(one.typeDefinition.nodeId);
                if ((is_in_dictionary && one.isForward) || type == UA_NS0ID_DATATYPEDICTIONARYTYPE ||
                    type == UA_NS0ID_DATATYPEDESCRIPTIONTYPE)
                    note_describes_types(one.nodeId.nodeId);
            }
        }
    }

    void remember(const UA_TranslateBrowsePathsToNodeIdsRequest& request,
                  const UA_TranslateBrowsePathsToNodeIdsResponse& response) {
        if (response.resultsSize != request.browsePathsSize) return;
        for (std::size_t index = 0; index < response.resultsSize; ++index) {
            const UA_BrowsePath& path = request.browsePaths[index];
            const UA_BrowsePathResult& result = response.results[index];
            add(key_of(path), encode(result));
            const std::span steps{path.relativePath.elements, path.relativePath.elementsSize};
            if (!describes_types(path.startingNode) || std::ranges::any_of(steps, &UA_RelativePathElement::isInverse))
                continue;
            for (const UA_BrowsePathTarget& target : std::span{result.targets, result.targetsSize})
                note_describes_types(target.targetId.nodeId);
        }
    }

    /// Replaces each result for which an answer is remembered.
    void recall(const UA_ReadRequest& request, UA_ReadResponse& response) const {
        for (std::size_t index = 0; index < response.resultsSize; ++index)
            recall_one(request.nodesToRead[index], response.results[index]);
    }

    void recall(const UA_BrowseRequest& request, UA_BrowseResponse& response) const {
        if (UA_NodeId_isNull(&request.view.viewId))
            recall_all(std::span{request.nodesToBrowse, request.nodesToBrowseSize}, response);
    }

    void recall(const UA_TranslateBrowsePathsToNodeIdsRequest& request,
                UA_TranslateBrowsePathsToNodeIdsResponse& response) const {
        recall_all(std::span{request.browsePaths, request.browsePathsSize}, response);
    }

    void forget_all() {
        answers_.clear();
        bytes_ = 0;
        save_at_ = time_point{};
    }

    void turn() {
        if (save_at_ && steady_clock::now() >= *save_at_) save();
    }

    void save() {
        if (!std::exchange(save_at_, std::nullopt)) return;
        field_writer note;
        for (const auto& [question, answer] : answers_) {
            note.add(question);
            note.add(answer.bytes);
        }
        try {
            parts_.feeds->store().save_note(note_name, std::move(note.bytes));
        } catch (const std::runtime_error& failure) {
            (*parts_.log)(log_level::warning, "what clients have looked up cannot be stored: {}", failure.what());
        }
    }

private:
    static constexpr std::string_view note_name = "gateway.answers";
    static constexpr std::size_t max_bytes = std::size_t{2} << 20U;

    struct known_answer {
        std::string bytes;
        /// The count of questions when this one was last asked. 0 for an answer from an earlier run.
        std::uint64_t asked_at = 0;
    };

    template <ua_type Question>
    [[nodiscard]] static std::string key_of(const Question& question) {
        return fmt::format("{} {}", type_of<Question>()->typeId.identifier.numeric, encode(question));
    }

    /// Before OPC UA 1.04, a server describes its structures in the values of variables: its type dictionaries.
    [[nodiscard]] bool describes_types(const UA_NodeId& node) const {
        return standard_number(node) == UA_NS0ID_OPCBINARYSCHEMA_TYPESYSTEM || answers_.contains(key_of(node));
    }

    void note_describes_types(const UA_NodeId& node) { add(key_of(node), {}); }

    void add(const std::string& question, std::string answer) {
        if (question.size() + answer.size() > max_bytes / 4 * 3) return note_shortage();
        const auto [place, is_new] = answers_.try_emplace(question);
        known_answer& known = place->second;
        known.asked_at = ++questions_asked_;
        if (!is_new && known.bytes == answer) return;
        bytes_ -= known.bytes.size();
        bytes_ += answer.size() + (is_new ? question.size() : 0);
        known.bytes = std::move(answer);
        if (bytes_ > max_bytes) forget_oldest();
        if (!save_at_) save_at_ = steady_clock::now() + std::chrono::seconds{2};
    }

    /// The newest answers stay, since a client looks up its types last.
    void forget_oldest() {
        std::vector<std::map<std::string, known_answer>::iterator> by_age;
        by_age.reserve(answers_.size());
        for (auto next = answers_.begin(); next != answers_.end(); ++next) by_age.push_back(next);
        std::ranges::sort(by_age, {}, [](const auto& one) { return one->second.asked_at; });
        for (const auto& oldest : by_age) {
            if (bytes_ <= max_bytes / 4 * 3) break;
            bytes_ -= oldest->first.size() + oldest->second.bytes.size();
            answers_.erase(oldest);
        }
        note_shortage();
    }

    void note_shortage() const {
        (*parts_.log)(log_level::warning,
                      "kept users look up more than {} MiB of nodes and types; while the upstream server is down, only "
                      "the newest look-ups can be answered",
                      max_bytes >> 20U);
    }

    template <ua_type Question, ua_type Answer>
    bool recall_one(const Question& question, Answer& result) const {
        const auto found = answers_.find(key_of(question));
        owned<Answer> known;
        if (found == answers_.end() || decode(found->second.bytes, *known) != UA_STATUSCODE_GOOD) return false;
        std::swap(result, *known);
        return true;
    }

    /// If no answer is remembered for any question, the whole request stays failed.
    template <ua_type Question, ua_type Response>
    void recall_all(std::span<Question> questions, Response& response) const {
        owned<Response> made;
        auto next = allocate(made->results, made->resultsSize, questions.size()).begin();
        bool knows_any = false;
        for (const Question& question : questions) {
            next->statusCode = UA_STATUSCODE_BADNOCOMMUNICATION;
            if (recall_one(question, *next++)) knows_any = true;
        }
        if (knows_any) std::swap(response, *made);
    }

    shared_parts parts_;
    std::map<std::string, known_answer> answers_;
    std::size_t bytes_ = 0;
    std::uint64_t questions_asked_ = 0;
    std::optional<time_point> save_at_;
};

} // namespace gateway
