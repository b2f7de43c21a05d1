#pragma once

// What the duraq command does, for programs: look into, verify, back up, salvage and tidy a store.
//
// Threads: any thread may call these functions. One thread at a time may use a store_reader.
//
// Errors: whatever reads a store throws errc::bad_path or errc::not_a_store if there is none, errc::unsupported_format
// if a newer release wrote it, errc::access_denied if it is encrypted and no key was given, errc::busy if it runs and
// changes too fast to be read, and errc::storage_failure, errc::damaged or errc::no_space.

#include <duraq/maintenance/archive.hpp>
#include <duraq/maintenance/detail/progress_meter.hpp>
#include <duraq/maintenance/housekeeping.hpp>
#include <duraq/maintenance/metrics.hpp>
#include <duraq/maintenance/salvage.hpp>
#include <duraq/maintenance/store_reader.hpp>
#include <duraq/maintenance/verify.hpp>
