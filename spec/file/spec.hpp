#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "kjit/buffer_types.hpp"
#include "kjit/compile_types.hpp"
#include "kjit/measure_types.hpp"
#include "spec/expr/expression.hpp"
#include "spec/file/budget.hpp"
#include "spec/file/contents.hpp"

// A sweep file as it was written, with its expressions parsed but not evaluated, and its paths
// absolute.
// docs/reference/sweep-files.md describes each key.
namespace kjit::spec {

struct Definition {
  std::string name;
  Location location;
  Expression value;
};
using Definitions = std::vector<Definition>;

struct BufferDecl {
  std::string name;
  Location location;
  Expression type{};
  std::optional<Expression> shape{};  // a count is a shape of one dimension
  std::optional<Expression> fill{};
  BufferRole role = BufferRole::in;
  bool rotate = true;
  bool advance = false;
  std::optional<Expression> pointers{};  // for a pointer table, in place of all the above
  std::optional<Tolerance> tolerance{};
  std::uint32_t align = 16;  // of the address that a Call is given
  std::string like{};        // the buffer whose tensor gives this one its shape, in Python
  Data data{};               // in place of the fill
  Data expected{};           // in place of the reference's result
  std::optional<Expression> generator{};  // of the index `i`, in place of the fill
  std::optional<Expression> domain{};     // the least and the greatest value that need be right
  bool keeps_fill = false;                // its domain is only the data that it is given
  bool is_for_functions = false;          // the program's Functions take it
  bool is_optional = false;
  std::set<std::size_t> strided_axes{};  // those whose strides the file uses
  std::optional<Expression> strides{};   // of all its axes, if there are any such
};

// How to compile. A step inherits from its kernel whatever it does not set.
struct ProgramDecl {
  std::string source{};
  // Why the program cannot run, such as a missing source. Replays and dry runs ignore this.
  std::optional<FileError> run_error{};
  std::vector<NameUse> defines{};
  std::vector<std::pair<Backend, Expression>> options{};  // `automatic` for every back end
  std::vector<std::string> include_dirs{};
  std::vector<std::string> pre_includes{};
  CompilerKind compiler = CompilerKind::automatic;
};

void set_source(ProgramDecl& program, const std::string& name, const Location& location);

struct TensorMapDecl {
  Expression shape{}, box{}, strides{}, swizzle{}, l2_promotion{};
  Expression when{};  // if false, the argument is a plain pointer
};

struct ArgumentDecl {
  Expression value{};                   // the buffer, for a tensor map
  std::vector<ArgumentDecl> members{};  // of a struct
  std::optional<TensorMapDecl> tensor_map{};
  bool is_stream = false;  // of a launcher
};

// A step that kjit compiles and launches.
struct KernelStep {
  ProgramDecl program{};
  Expression grid{}, block{}, shared_bytes{}, cluster{};
  Definitions symbols{};
  std::optional<Expression> pdl{}, cooperative{}, carve_out{};
  std::vector<Expression> early{};

  // Those of the three that the file states.
  std::vector<const Expression*> attributes() const;
};

// A step that kjit compiles, whose entry is a host function.
struct LauncherStep {
  ProgramDecl program{};
};

struct LibraryStep {
  Expression library{};
  std::optional<FileError> run_error{};  // as a program's
};

struct StepDecl {
  Expression entry{};
  std::variant<KernelStep, LauncherStep, LibraryStep> kind{};
  std::vector<ArgumentDecl> arguments{};

  template <class Kind>
  const Kind* get_if() const {
    return std::get_if<Kind>(&kind);
  }

  // Null for a kind that is not compiled.
  const ProgramDecl* program() const;
  ProgramDecl* program();
};

// The parts that kernels and references have in common.
struct LaunchDecl {
  ProgramDecl program{};  // against which constants are evaluated
  Definitions derive{};
  Definitions constants{};
  std::vector<StepDecl> steps{};
};

struct ReferenceDecl : LaunchDecl {
  Location location{};
  Definitions files{};       // an output, and the tensor in a file that it should equal
  Definitions generators{};  // an output, and the value that its element `i` should have
  std::optional<Tolerance> tolerance{};
  bool on_host = false;
  bool is_peer = false;  // it is just another configuration, so agreeing with it proves little
};

// A launch that judges the outputs, and leaves `errors` at zero if they are right.
struct CheckDecl : ReferenceDecl {
  BufferDecl errors;
};

struct Tensor {
  ElementType type;
  std::vector<std::int64_t> sizes;
  Data bytes;
};
using Tensors = std::map<std::string, Tensor>;

// A reference and a check that the program which runs the sweep computes. Either may be empty. They
// throw `bad_reference` where they have no answer.
struct Functions {
  std::string identity{};
  std::function<std::map<std::string, Data>(const Settings& shape, const Tensors& inputs)>
      reference{};
  // Returns why the outputs are wrong, or nothing.
  std::function<std::string(const Settings& shape, const Tensors& inputs, const Tensors& outputs)>
      check{};
  std::vector<std::string> unread{};  // the inputs that the reference does not take

  bool any() const { return reference || check; }
};

struct KernelDecl : LaunchDecl {
  std::string name{};
  Location location{};
  Role role = Role::candidate;
  std::vector<Settings> configs{};  // each with the same names; crossed with `params`
  Definitions params{};
  std::vector<Expression> where{};
  std::vector<std::pair<std::string, Expression>> require{};  // with its text
  std::vector<std::string> needs{};                           // any one of these will do
  Expression bytes{}, flops{};
  Definitions columns{};
  std::vector<NameUse> must_differ{};
  // These include the buffers, set-ups and reference that are declared at file level.
  std::vector<BufferDecl> buffers{};
  std::vector<StepDecl> setup{};
  std::optional<ReferenceDecl> reference{};
  std::optional<CheckDecl> check{};
  Functions functions{};
};

struct ProblemDecl {
  std::string name{};
  Definitions dimensions{};  // a range's has the value `to`
  std::optional<Range> range{};
};

// The text of a sweep file and of those that it includes, by absolute path.
using SweepTexts = std::map<std::string, std::string>;

struct SweepSpec {
  std::string name{};
  std::string path{};  // as it was given
  std::vector<std::string> included{};
  std::uint64_t seed = 0;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  CacheMode cache = CacheMode::rotate;
  bool probe_shapes = true;             // if false, kjit makes up no shapes
  bool prepared_by_caller = false;      // ops run no set-ups
  bool has_passed_data_probes = false;  // its one launch just has, on this data, in another sweep
  bool has_probes = true;               // false only if its winners are neither stored nor launched
  bool is_stored = true;                // false if no later run could use its results
  std::vector<ProblemDecl> problems{};
  Definitions derive{};
  std::vector<KernelDecl> kernels{};
  SearchPlan search{};
  std::vector<std::string> warnings{};  // about settings in the file that kjit ignores
  std::set<std::string> scalars{};      // the dimensions that a call can change with no new plan
  std::string folder{};                 // the absolute path of the file's folder
};

// Those of `configs`, then those of `params`.
std::vector<std::string> parameter_names(const KernelDecl& kernel);

std::vector<Range> ranges_of(const SweepSpec& spec);

// Of every step, whether or not the file exists. One may be listed several times.
std::vector<std::string> sources_of(const SweepSpec& spec);

// Throws if `seconds` is not a usable time limit.
std::chrono::milliseconds timeout_from_seconds(double seconds);

// Throws a FileError at the first mistake in the file's form. Names are checked by `check_names`.
// If `stored` is given, included files come from there.
SweepSpec parse_sweep(std::string_view text, const std::string& path,
                      const SweepTexts* stored = nullptr);

// A tuning problem in the Auto-Tuning Association's T1 format, as Kernel Tuner reads it.
SweepSpec parse_t1(std::string_view text, const std::string& path);

// Parses either kind of file, applies the options, and checks the names.
SweepSpec load_spec(std::string_view text, const std::string& path, const SweepOptions& options,
                    const SweepTexts* stored = nullptr);

// Throws the first `run_error` of any of the spec's programs.
void require_runnable(const SweepSpec& spec);

// Replaces the problems with this one shape. Throws if it has other dimensions than they do.
void set_only_problem(SweepSpec& spec, const Settings& shape);

// Gives buffers their contents. `expected` is what the reference function makes of those.
void use_data(SweepSpec& spec, const std::map<std::string, Data>& inputs,
              const std::map<std::string, Data>& expected);

// A reference function replaces every other reference.
void use_functions(SweepSpec& spec, const Functions& functions);

// A number or a bool if the word spells one, and otherwise the word itself.
Value read_literal(const std::string& word, const Location& location = {});

// Applies one --set: "NAME=V1,V2" or "KERNEL.NAME=V1,V2".
void apply_override(SweepSpec& spec, const std::string& assignment);

}  // namespace kjit::spec
