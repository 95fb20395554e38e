#pragma once

#include <pthread.h>

#include <string>
#include <thread>
#include <utility>

namespace cristat {

// Starts a thread under a name that `top -H` and profilers show.
template <typename Function>
std::thread StartThread(const std::string& name, Function function) {
  constexpr size_t kMaxNameBytes = 15;
  return std::thread(
      [name = name.substr(0, kMaxNameBytes), function = std::move(function)]() mutable {
        pthread_setname_np(pthread_self(), name.c_str());
        function();
      });
}

}  // namespace cristat
