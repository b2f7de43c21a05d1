// For libFuzzer. DURAQ_FUZZ names the decoder; without it, each decoder's valid input is written to a folder of its
// name.

#include "decoders.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace {

fuzzing::decoder target;

}

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*words*/) {
    const auto decoders = fuzzing::all_decoders();
    if (const char* name = std::getenv("DURAQ_FUZZ")) return target = decoders.at(name), 0;
    for (const auto& [name, one] : decoders) {
        std::filesystem::create_directories(name);
        std::ofstream{name + "/valid", std::ios::binary} << one.valid_input;
    }
    std::exit(0);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    fuzzing::accepts(target, {reinterpret_cast<const char*>(data), size});
    return 0;
}
