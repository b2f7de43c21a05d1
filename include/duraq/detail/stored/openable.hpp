#pragma once

#include <duraq/storage/detail/any_storage.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): DURAQ_DEFINE is inline, except in compiled.cpp
namespace duraq::detail {

class checked_storage;

/// A storage for an engine. It throws for an encrypted store or a mirror's copy, which need their decorators.
[[nodiscard]] std::shared_ptr<checked_storage> openable(any_storage storage);

} // namespace duraq::detail

#ifdef DURAQ_WITH_DEFINITIONS
#include <duraq/detail/stored/checked_storage.hpp>
#include <duraq/detail/stored/reserved_keys.hpp>
#include <duraq/storage/detail/encrypted_mark.hpp>

DURAQ_DEFINE std::shared_ptr<duraq::detail::checked_storage> duraq::detail::openable(any_storage storage) {
    auto checked = std::make_shared<checked_storage>(std::move(storage));
    if (checked->get_unchecked(keys::mirror_copy))
        fail(errc::in_use, "'{}' is a mirror's copy; take it over through a mirror_storage that promotes",
             checked->name());
    require_plain(checked->get_unchecked(keys::format).value_or(""), checked->name());
    return checked;
}
#endif
// NOLINTEND(misc-definitions-in-headers)
