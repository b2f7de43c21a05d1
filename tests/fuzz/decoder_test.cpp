// A short, seeded stand-in for the fuzzer.

#include "fuzz/decoders.hpp"
#include "support/testing.hpp"

TEST_SUITE_BEGIN("decoder");

TEST_CASE("each decoder takes its valid input, and answers any other with a value or an error") {
    testing::dice luck{1};
    for (const auto& named : fuzzing::all_decoders()) {
        CAPTURE(named.first);
        const fuzzing::decoder& target = named.second;
        REQUIRE(fuzzing::accepts(target, target.valid_input));
        for (int round = 0; round < 300; ++round) {
            std::string input = target.valid_input;
            for (int edits = 0; edits < 2; ++edits)
                input[luck.below(std::min<std::size_t>(input.size(), 300))] = static_cast<char>(luck.word());
            if (luck.one_in(4)) input.resize(luck.below(input.size()));
            CHECK_NOTHROW(fuzzing::accepts(target, input));
        }
    }
}

TEST_SUITE_END();
