// The engine and the LMDB storage, for programs that define DURAQ_COMPILED. The target duraq::compiled builds it.

#define DURAQ_WITH_DEFINITIONS
#include <duraq/store.hpp>
