#pragma once

#include <boost/describe/bases.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <type_traits>
#include <utility>

#include "agent/model/inventory.h"

// Walks over the members that the model's structs list with BOOST_DESCRIBE_STRUCT.
namespace cristat::history {

template <typename T>
concept Described = boost::describe::has_describe_members<T>::value;

// Inventory::Index derives this many members of a struct from the others, so they are not listed.
template <typename T>
inline constexpr size_t kDerivedMembers = std::is_same_v<T, Pod>         ? 2
                                          : std::is_same_v<T, Inventory> ? 1
                                                                         : 0;

struct AnyValue {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename T, size_t... kIndices>
constexpr bool TakesInitializers(std::index_sequence<kIndices...> /*unused*/) {
  return requires { T{(static_cast<void>(kIndices), AnyValue{})...}; };
}

// Calls `visit` with the description of each member of T, inherited ones included. A description
// has the member's `name`, and a `pointer` to it.
template <Described T, typename Visit>
void ForEachMember(Visit visit) {
  namespace describe = boost::describe;
  constexpr size_t kListed =
      boost::mp11::mp_size<describe::describe_members<T, describe::mod_public>>::value +
      boost::mp11::mp_size<describe::describe_bases<T, describe::mod_public>>::value;
  static_assert(!TakesInitializers<T>(std::make_index_sequence<kListed + kDerivedMembers<T> + 1>()),
                "This struct has a member that its BOOST_DESCRIBE_STRUCT does not list.");
  boost::mp11::mp_for_each<
      describe::describe_members<T, describe::mod_public | describe::mod_inherited>>(visit);
}

}  // namespace cristat::history
