#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "op/dispatcher.hpp"
#include "python/binding/tensors.hpp"

// For a caller whose own arguments take long to make into an op's, as a Triton kernel's do. It does
// that once for each key, and then repeats the launch on other memory.
namespace kjit::python {

// The arguments of a call of any function.
class AnyCall {
 public:
  AnyCall(nb::tuple positional, nb::dict keywords);

  // Equal for calls whose numbers and texts are equal, whose other objects are the same, and whose
  // tensors are laid out and overlap alike. Whoever keeps a key must keep those objects alive.
  // Empty if the launch cannot be repeated, as while a graph is being captured.
  const std::string& key() const { return key_; }
  const Tensors& tensors() const { return tensors_; }

 private:
  void add(nb::handle argument);
  void add_layouts();

  nb::tuple positional_;
  nb::dict keywords_;
  Tensors tensors_;
  std::string key_;
};

class RepeatedLaunch {
 public:
  // `buffers` are the op's tensors. `owners` has, for each, a tensor of `first` that lies in it.
  RepeatedLaunch(Call call, std::string scalars, const Tensors& buffers, const AnyCall& first,
                 const nb::dict& owners);

  // For a call with the first one's key.
  void run(const AnyCall& again) const;

 private:
  struct Buffer {
    std::string name;
    std::size_t owner;
    runtime::Address offset;  // from its owner's address; it may wrap round
  };

  Call call_;
  std::string scalars_;
  std::vector<Buffer> buffers_;
};

// The launches that a Triton kernel has made, by their calls' keys.
class Repeats {
 public:
  // `call` is a kjit.triton._launch.Repeat.
  void add(const AnyCall& first, RepeatedLaunch launch, nb::handle call);
  // Tuples of a dictionary, a name and a value. Nothing is repeated unless all of them still hold.
  void watch(const nb::list& globals);

  // Launches again if the user's functions give what they gave, and otherwise calls `first_call`.
  nb::object call(nb::handle first_call, nb::handle grid, const nb::args& positional,
                  const nb::kwargs& keywords);

  nb::object last = nb::none();  // the `choice` of the latest launch

 private:
  struct Heuristic {
    nb::object name;
    nb::object function;
    nb::object value;
  };
  struct Repeat {
    bool holds(nb::handle grid, const AnyCall& again) const;

    RepeatedLaunch launch;
    nb::dict values;  // of the parameters and options, with None for each tensor
    std::vector<nb::object> tensor_names;
    std::vector<Heuristic> heuristics;
    nb::tuple grid_sizes;
    nb::object pre_hook;
    nb::object choice;
  };

  std::unordered_map<std::string, std::shared_ptr<const Repeat>> repeats_;
  std::vector<std::array<nb::object, 3>> globals_;
};

}  // namespace kjit::python
