#pragma once

#error "The Redis storage is not available on Windows."
