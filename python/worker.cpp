// The device worker, as a library that kjit/_worker.py loads into a Python process.

#include "daemon/worker/worker.hpp"

extern "C" [[gnu::visibility("default")]] void kjit_serve_device(
    int socket, kjit::device::Callable::Interpreter python) {
  kjit::worker::serve_device_directly(socket, python);
}
