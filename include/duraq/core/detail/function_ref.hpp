#pragma once

#include <concepts>

namespace duraq::detail {

template <class Signature>
class function_ref;

/// A parameter that borrows a function object. Unlike std::function it never allocates.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
public:
    template <std::invocable<Arguments...> Function>
    function_ref(const Function& function) noexcept
        : function_{&function}, call_{[](const void* target, Arguments... arguments) {
              return static_cast<Result>((*static_cast<const Function*>(target))(arguments...));
          }} {}

    Result operator()(Arguments... arguments) const { return call_(function_, arguments...); }

private:
    const void* function_;
    Result (*call_)(const void*, Arguments...);
};

} // namespace duraq::detail
