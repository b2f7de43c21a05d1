#pragma once

namespace duraq::detail {

/// For a static_assert that fails wherever it is instantiated, and names the types at fault.
template <class... Types>
inline constexpr bool never = false;

} // namespace duraq::detail
