#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <functional>
#include <memory>

#include "agent/base/clock.h"
#include "agent/base/thread.h"

namespace cristat::net {

// A thread that runs `io` until this object is destroyed. Declare it after all that the handlers
// use.
class IoThread {
 public:
  // `run` takes the place of io.run(), and must return once `io` is stopped.
  IoThread(const std::string& name, boost::asio::io_context& io, std::function<void()> run = {})
      : io_(io), thread_(StartThread(name, [&io, run = std::move(run)] {
          const auto work = boost::asio::make_work_guard(io);
          run ? run() : static_cast<void>(io.run());
        })) {}

  ~IoThread() {
    io_.stop();
    thread_.join();
  }

 private:
  boost::asio::io_context& io_;
  std::thread thread_;
};

// Has the thread that runs `io` call `task` after `delay`. It cannot be cancelled, so what the task
// uses must last for as long as `io` runs.
inline void RunAfter(boost::asio::io_context& io, Duration delay, std::function<void()> task) {
  const auto timer = std::make_shared<boost::asio::steady_timer>(io, delay);
  timer->async_wait([timer, task = std::move(task)](const boost::system::error_code&) { task(); });
}

}  // namespace cristat::net
