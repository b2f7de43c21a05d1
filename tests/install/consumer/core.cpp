#include "round_trip.hpp"

int main() {
    return round_trip([] { return duraq::store{"core.db"}; }) ? 0 : 1;
}
