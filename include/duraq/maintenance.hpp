#pragma once

// What the duraq command does, for programs: look into, verify, back up, salvage and tidy a store.

#include <duraq/maintenance/archive.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/housekeeping.hpp>
#include <duraq/maintenance/metrics.hpp>
#include <duraq/maintenance/salvage.hpp>
#include <duraq/maintenance/store_reader.hpp>
#include <duraq/maintenance/verify.hpp>
