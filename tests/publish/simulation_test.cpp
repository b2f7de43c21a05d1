#include "support/simulation.hpp"

using namespace testing;

TEST_SUITE_BEGIN("simulation");

TEST_CASE("the client gets each value once and in order, or sees the gap marked") {
    for (std::uint64_t seed = 0; seed < 12; ++seed) {
        CAPTURE(seed);
        simulation run{seed, seed % 2 == 1};
        for (int step = 0; step < 600; ++step) run.step();
        run.finish();
    }
}

TEST_SUITE_END();
