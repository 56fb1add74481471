#pragma once

// What a kernel built for the host back end and the executor that runs it know of each other.
namespace kjit_host {

struct Index {
  unsigned x, y, z;
};

struct BarrierReply {
  int arrived;
  int voted;  // how many passed a true predicate
};

struct WarpReply {
  unsigned long long value;  // from the lane that was asked for
  unsigned ballot;           // the lanes whose value was not zero
  unsigned arrived;
};

// The executor's side, for one CPU thread.
struct Runtime {
  BarrierReply (*barrier)(bool predicate);
  // Waits for the lanes in `mask`, and swaps values with them.
  WarpReply (*exchange)(unsigned mask, unsigned long long value, int source_lane);
  void (*yield)();
  void (*refuse_block)(long long max_threads);  // the block is over the kernel's launch bounds
  void* dynamic_shared;                         // never moves
  void (*wait_for_producer)();
};

// The kernel's side: where its built-in variables are, for the same CPU thread.
struct BuiltIns {
  void* thread_index;
  void* block_index;
  void* block_size;
  void* grid_size;
};

using Attach = BuiltIns(const Runtime*);   // exported as kjit_attach
using RunThread = void(void** arguments);  // exported as kjit_run_thread

// What a launcher is given in place of a stream.
struct Queue {
  void (*launch)(Queue*, RunThread*, void** arguments, Index grid, Index block,
                 unsigned long shared_bytes);
  int multiprocessors;
};

}  // namespace kjit_host
