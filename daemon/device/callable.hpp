#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "runtime/driver.hpp"

namespace kjit::device {

// A Python callable, for a worker that runs inside a Python process. It queues its own work, and
// returns outputs that it allocated. Copying those into their buffers is no part of its time, so
// that is a step of its own.
class Callable final : public runtime::Function {
 public:
  // python/kjit/_worker.py has a method for each.
  enum class Action : std::uint8_t { load, warm_up, launch, deliver, forget };

  // Returns null, or else what went wrong.
  using Interpreter = const char* (*)(Action action, const char* entry, void** arguments,
                                      void* stream);

  Callable(Interpreter interpreter, std::string entry)
      : interpreter_(interpreter), entry_(std::move(entry)) {}

  bool is_warm() const { return is_warm_; }
  void load() { ask(Action::load, nullptr, nullptr); }

  // A first call, on copies of the arguments. It may compile and tune, which no graph can hold.
  void warm_up(runtime::Arguments& arguments, runtime::Stream stream) {
    ask(Action::warm_up, arguments.pointers(), stream);
    is_warm_ = true;
  }

  // It keeps the outputs for each set of arguments, so they rotate as their buffers would.
  void launch(const Geometry& /*geometry*/, runtime::Arguments& arguments,
              runtime::Stream stream) override {
    ask(Action::launch, arguments.pointers(), stream);
  }

  void deliver_outputs(runtime::Arguments& arguments, runtime::Stream stream) {
    ask(Action::deliver, arguments.pointers(), stream);
  }

  // No graph that it was recorded in may be replayed after this.
  void forget_outputs() { ask(Action::forget, nullptr, nullptr); }

 private:
  void ask(Action action, void** arguments, runtime::Stream stream) {
    const char* failure = nullptr;
    try {
      failure = interpreter_(action, entry_.c_str(), arguments, stream);
    } catch (const std::exception& error) {  // it has unwound Python, which cannot go on
      throw Error(ErrorCode::fault, std::string("an uncaught C++ exception: ") + error.what());
    }
    if (failure != nullptr) throw Error(ErrorCode::launch_error, failure);
  }

  Interpreter interpreter_;
  std::string entry_;
  bool is_warm_ = false;
};

}  // namespace kjit::device
