#pragma once

// A mirror on a shared storage, from which a standby takes over. That storage has a header of its own.

#include <duraq/duraq.hpp>
#include <duraq/failover/mirror_storage.hpp>
