#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/files.hpp"
#include "protocol/code.hpp"
#include "spec/file/documents.hpp"
#include "spec/file/needs.hpp"
#include "spec/file/spec.hpp"

namespace kjit::spec {
namespace {

const std::string program_keys = "source defines options include_dirs pre_includes compiler ";
const std::string attribute_keys = "pdl early cooperative carve_out ";
const std::string step_keys =
    attribute_keys + "library launcher entry grid block shared_bytes cluster args symbols ";
const std::string launch_keys = program_keys + step_keys + "derive constants launch ";
const std::string kernel_keys = launch_keys +
                                "name extends role needs params configs where require bytes flops "
                                "columns must_differ buffers reference check setup";
const std::string tolerance_keys = "rtol atol exact ";

Expression constant(std::int64_t value, const Table& table) {
  return {Value{value}, table.location()};
}

Expression as_template(const Field& field) {
  return Expression::parse_template(field.string(), field.text_location());
}

// Strings are expressions, in lists too.
Expression as_expression(const Field& field) {
  if (field.is_string()) return Expression::parse(field.string(), field.text_location());
  if (!field.is_list()) return {field.literal(), field.location()};
  std::vector<Expression> items;
  for (const Field& item : field.items()) items.push_back(as_expression(item));
  return Expression::list_of(std::move(items), field.location());
}

// Strings in a list are literal values, and not expressions.
Expression as_choices(const Field& field) {
  if (!field.is_list()) return as_expression(field);
  List values;
  for (const Field& item : field.items()) values.push_back(item.literal());
  if (values.empty()) field.location().fail("there are no values");
  return {Value{values}, field.location()};
}

Expression expression_or(const Table& table, std::string_view key, Expression fallback) {
  const std::optional<Field> field = table.find(key);
  return field ? as_expression(*field) : std::move(fallback);
}

const std::string& checked_name(const Table::Entry& entry) {
  if (!is_identifier(entry.key))
    entry.key_location.fail(fmt::format("'{}' cannot be a name", entry.key));
  return entry.key;
}

Definitions read_definitions(const std::vector<Table::Entry>& entries,
                             Expression (*read)(const Field&)) {
  Definitions definitions;
  for (const Table::Entry& entry : entries)
    definitions.push_back({checked_name(entry), entry.key_location, read(entry.value)});
  return definitions;
}

std::vector<NameUse> read_names(const Table& table, std::string_view key) {
  std::vector<NameUse> names;
  for (const Field& item : table.items(key)) names.push_back({item.string(), item.text_location()});
  return names;
}

std::optional<Tolerance> read_tolerance(const Table& table) {
  const std::optional<Field> rtol = table.find("rtol");
  const std::optional<Field> atol = table.find("atol");
  if (const std::optional<Field> flag = table.find("exact"); flag && flag->boolean()) {
    if (rtol || atol) table.location().fail("'exact' is given beside a tolerance");
    return exact();
  }
  if (!rtol && !atol) return std::nullopt;
  return Tolerance{rtol ? rtol->non_negative() : 0, atol ? atol->non_negative() : 0};
}

void read_domain(const Field& field, BufferDecl& buffer) {
  if (buffer.role == BufferRole::out || buffer.role == BufferRole::scratch)
    field.location().fail(
        fmt::format("a buffer with the role {} has no values to limit", to_string(buffer.role)));
  if (field.is_string() && lowercase(trim(field.string())) == "fill") {
    buffer.keeps_fill = true;
  } else if (field.is_list() && field.items().size() == 2) {
    buffer.domain = as_expression(field);
  } else {
    field.location().fail(R"(expected [least, greatest] or "fill")");
  }
}

BufferDecl read_buffer(const Table::Entry& entry) {
  const Table table = entry.value.table();
  if (const auto pointers = table.find("pointers")) {
    table.allow_only("pointers");
    return {.name = checked_name(entry),
            .location = entry.key_location,
            .pointers = as_expression(*pointers)};
  }
  table.allow_only(tolerance_keys +
                   "type count shape fill rotate role advance pointers align like domain optional");
  BufferDecl buffer{checked_name(entry), entry.key_location, as_template(table.at("type"))};
  if (const auto role = table.find("role"))
    buffer.role = static_cast<BufferRole>(role->choice({"in", "out", "inout", "scratch"}));
  const std::optional<Field> rotate = table.find("rotate");
  buffer.rotate = rotate ? rotate->boolean() : buffer.role != BufferRole::scratch;
  if (const auto advance = table.find("advance")) buffer.advance = advance->boolean();
  if (buffer.advance && buffer.role != BufferRole::inout)
    table.location().fail("'advance' needs role = \"inout\"");
  if (const auto fill = table.find("fill")) {
    if (buffer.role == BufferRole::out || buffer.role == BufferRole::scratch) {
      table.location().fail(
          fmt::format("a fill is given beside the role {}", to_string(buffer.role)),
          "; to start from data, use inout");
    }
    buffer.fill = Expression::parse(
        fill->is_string() ? fill->string() : fmt::format("constant({})", fill->literal().text()),
        fill->text_location(), {"constant", "uniform", "normal", "randint", "bits", "npy"});
  }
  const std::optional<Field> shape = table.find("shape");
  if (shape && table.find("count")) table.location().fail("both 'count' and 'shape' are given");
  if (shape || table.find("count") || !buffer.fill || buffer.fill->outer_name() != "npy") {
    buffer.shape = as_expression(shape ? *shape : table.at("count"));
  }
  if (const auto align = table.find("align")) {
    if (align->integer() < 1 || align->integer() > 256 ||
        !std::has_single_bit(static_cast<std::uint64_t>(align->integer())))
      align->location().fail("expected a power of two from 1 to 256");
    buffer.align = static_cast<std::uint32_t>(align->integer());
  }
  if (const auto like = table.find("like")) buffer.like = like->string();
  if (const auto domain = table.find("domain")) read_domain(*domain, buffer);
  if (const auto optional = table.find("optional")) buffer.is_optional = optional->boolean();
  if (buffer.is_optional && (buffer.role == BufferRole::out || buffer.role == BufferRole::scratch))
    table.location().fail("'optional' needs the role in or inout",
                          "; for another buffer, pass \"y if FLAG else null\"");
  buffer.tolerance = read_tolerance(table);
  if (buffer.tolerance && !is_output(buffer.role))
    table.location().fail("a tolerance is given", ", which is not an output");
  return buffer;
}

ArgumentDecl read_argument(const Field& field) {
  ArgumentDecl argument;
  if (field.is_list()) {
    for (const Field& member : field.items()) argument.members.push_back(read_argument(member));
    if (argument.members.empty()) field.location().fail("a struct needs members");
  } else if (field.is_table()) {
    const Table table = field.table();
    table.allow_only("tensor_map shape box strides swizzle l2_promotion when");
    argument.value = as_expression(table.at("tensor_map"));
    argument.tensor_map = {as_expression(table.at("shape")),
                           as_expression(table.at("box")),
                           expression_or(table, "strides", {Value{List()}, table.location()}),
                           expression_or(table, "swizzle", constant(0, table)),
                           expression_or(table, "l2_promotion", constant(128, table)),
                           expression_or(table, "when", constant(1, table))};
  } else {
    argument.value = as_expression(field);
  }
  return argument;
}

std::vector<Settings> read_configs(const Table& table) {
  std::vector<Settings> rows;
  for (const Field& item : table.items("configs")) {
    const Table config = item.table();
    Settings row;
    if (rows.empty()) {
      for (const Table::Entry& entry : config.entries())
        row.push_back({checked_name(entry), entry.value.literal()});
    } else {
      config.allow_only(join(rows[0], " ", [](const Setting& setting) { return setting.name; }));
      for (const Setting& first : rows[0])
        row.push_back({first.name, config.at(first.name).literal()});
    }
    if (std::find(rows.begin(), rows.end(), row) == rows.end()) rows.push_back(std::move(row));
  }
  if (rows.empty()) rows.emplace_back();
  return rows;
}

Range read_range(const Table::Entry& entry) {
  const Table table = entry.value.table();
  table.allow_only("from to");
  Range range{entry.key, table.at("from").integer(), table.at("to").integer()};
  if (range.from < 1 || range.to < range.from)
    table.location().fail("`from` must be at least 1, and at most `to`,");
  return range;
}

ProblemDecl read_problem(const Table& table) {
  ProblemDecl problem;
  for (const Table::Entry& entry : table.entries()) {
    if (entry.key == "name") {
      problem.name = entry.value.string();
    } else if (!entry.value.is_table()) {
      problem.dimensions.push_back(
          {checked_name(entry), entry.key_location, as_choices(entry.value)});
    } else {
      if (problem.range)
        entry.key_location.fail("a problem can have only one range",
                                "; list this dimension's values");
      const Range& range = problem.range.emplace(read_range(entry));
      problem.dimensions.push_back(
          {checked_name(entry), entry.key_location, {Value{range.to}, entry.value.location()}});
    }
  }
  return problem;
}

void read_options(const Field& field, Backend backend, ProgramDecl& program) {
  for (const Field& item : field.items()) {
    if (const std::string flag = item.string(); flag.starts_with("-I") && flag.size() > 2) {
      program.include_dirs.push_back(item.location().resolve(trim(flag.substr(2))));
    } else {
      program.options.emplace_back(backend, as_template(item));
    }
  }
}

ProgramDecl read_program(const Table& table, ProgramDecl program) {
  if (const auto source = table.find("source"))
    set_source(program, source->string(), source->location());
  if (table.find("defines")) program.defines = read_names(table, "defines");
  if (table.find("include_dirs")) program.include_dirs.clear();
  for (const Field& dir : table.items("include_dirs"))
    program.include_dirs.push_back(dir.location().resolve(dir.string()));
  if (table.find("pre_includes")) program.pre_includes.clear();
  for (const Field& header :
       table.items("pre_includes")) {  // beside the file, or on the include path
    const std::string beside = header.location().resolve(header.string());
    program.pre_includes.push_back(is_file(beside) ? beside : header.string());
  }
  if (const auto compiler = table.find("compiler"))
    program.compiler = static_cast<CompilerKind>(
        compiler->choice({"auto", "nvrtc", "nvcc", "hiprtc", "hipcc", "triton"}));
  const std::optional<Field> options = table.find("options");
  if (!options) return program;
  program.options.clear();
  if (!options->is_table()) {
    read_options(*options, Backend::automatic, program);
    return program;
  }
  options->table().allow_only("cuda hip host");
  for (const Backend backend : {Backend::cuda, Backend::hip, Backend::host}) {
    if (const auto own = options->table().find(to_string(backend)))
      read_options(*own, backend, program);
  }
  return program;
}

// Refuses the keys that only a kernel can have.
void refuse_beside(const char* kind, const Table& table, const std::string& keys) {
  for (const std::string& key : split(keys, ' ')) {
    if (const auto field = table.find(key))
      field->location().fail(fmt::format("'{}' is given beside a {}", key, kind),
                             fmt::format("; the {} makes its own launches", kind));
  }
}

// `library` is the name of a built-in library, a file, or a path with parameters in it.
LibraryStep read_library(const Table& table) {
  refuse_beside("library", table, attribute_keys + "symbols");
  const Field field = table.at("library");
  const std::string name = lowercase(field.string());
  if (is_built_in_library(name)) return {{Value{name}, field.location()}};
  if (contains(name, "{") && !is_file(field.location().resolve(field.string())))
    return {as_template(field)};
  ProgramDecl as_source;
  set_source(as_source, field.string(), field.location());
  return {{Value{as_source.source}, field.location()}, as_source.run_error};
}

LauncherStep read_launcher(const Table& table, const ProgramDecl& program) {
  refuse_beside("launcher", table,
                attribute_keys + "library entry grid block shared_bytes cluster symbols");
  if (program.source.empty()) table.at("source");
  return {program};
}

KernelStep read_kernel_step(const Table& table, const ProgramDecl& program) {
  if (program.source.empty()) table.at("source");
  KernelStep step{program, as_expression(table.at("grid")), as_expression(table.at("block")),
                  expression_or(table, "shared_bytes", constant(0, table)),
                  expression_or(table, "cluster", constant(1, table))};
  if (const auto field = table.find("pdl")) step.pdl = as_expression(*field);
  if (const auto field = table.find("cooperative")) step.cooperative = as_expression(*field);
  if (const auto field = table.find("carve_out")) step.carve_out = as_expression(*field);
  for (const Field& item : table.items("early")) {
    if (!step.pdl) item.location().fail("'early' needs the key 'pdl'");
    step.early.push_back(as_expression(item));
  }
  for (const auto& [name, where, buffer] : table.entries("symbols"))
    step.symbols.push_back({name, where, as_expression(buffer)});
  return step;
}

StepDecl read_step(const Table& table, const ProgramDecl& program) {
  const bool is_launcher = table.find("launcher").has_value();
  StepDecl step{as_template(table.at(is_launcher ? "launcher" : "entry"))};
  if (is_launcher) {
    step.kind = read_launcher(table, program);
  } else if (table.find("library")) {
    step.kind = read_library(table);
  } else {
    step.kind = read_kernel_step(table, program);
  }
  for (const Field& item : table.items("args")) {
    const bool is_stream = is_launcher && item.is_string() && trim(item.string()) == "stream";
    step.arguments.push_back(is_stream
                                 ? ArgumentDecl{.value = constant(0, table), .is_stream = true}
                                 : read_argument(item));
  }
  return step;
}

std::vector<StepDecl> read_steps(const Table& owner, std::string_view key,
                                 const ProgramDecl& program) {
  std::vector<StepDecl> steps;
  for (const Field& item : owner.items(key)) {
    const Table table = item.table();
    table.allow_only(program_keys + step_keys);
    steps.push_back(read_step(table, read_program(table, program)));
  }
  return steps;
}

void read_launch(const Table& table, LaunchDecl& launch) {
  launch.program = read_program(table, {});
  launch.derive = read_definitions(table.entries("derive"), as_expression);
  launch.constants = read_definitions(table.entries("constants"), as_template);
  launch.steps = read_steps(table, "launch", launch.program);
  if (launch.steps.empty()) {
    launch.steps.push_back(read_step(table, launch.program));
  } else {
    for (const std::string& key : split(step_keys, ' ')) {
      if (table.find(key))
        table.location().fail(fmt::format("'{}' is given beside launch steps", key),
                              "; move it into them");
    }
  }
  if (!launch.constants.empty() && launch.program.source.empty()) table.at("source");
}

ReferenceDecl read_reference(const Table& table) {
  ReferenceDecl reference;
  reference.location = table.location();
  if (table.find("npy")) {
    table.allow_only(tolerance_keys + "npy");
    reference.files = read_definitions(table.entries("npy"), as_template);
  } else {
    table.allow_only(launch_keys + tolerance_keys + "backend npy extends peer");
    read_launch(table, reference);
  }
  reference.tolerance = read_tolerance(table);
  if (const auto peer = table.find("peer")) reference.is_peer = peer->boolean();
  if (const auto backend = table.find("backend"))
    reference.on_host = backend->choice({"auto", "host"}) == 1;
  return reference;
}

CheckDecl read_check(const Table& table) {
  table.allow_only(launch_keys + "extends");
  const Location& location = table.location();
  CheckDecl check{{},
                  {.name = "errors",
                   .location = location,
                   .type = {Value{std::string("i32")}, location},
                   .shape = constant(1, table),
                   .fill = Expression::parse("constant(0)", location, {"constant"}),
                   .role = BufferRole::inout,
                   .keeps_fill = true}};
  check.location = location;
  read_launch(table, check);
  return check;
}

KernelDecl read_kernel(const Table& table, const Documents& documents) {
  const Table& file = documents.root();
  table.allow_only(kernel_keys);
  KernelDecl kernel;
  kernel.location = table.location();
  read_launch(table, kernel);
  const std::optional<Field> name = table.find("name");
  const std::string entry =
      name ? ""
           : table.at(table.find("launcher") ? "launcher"
                      : table.find("entry")  ? "entry"
                                             : "name")
                 .string();
  kernel.name = name ? name->string() : entry.substr(0, entry.find('<'));
  if (const auto role = table.find("role"))
    kernel.role = static_cast<Role>(role->choice({"candidate", "baseline", "control"}));
  kernel.configs = read_configs(table);
  kernel.params = read_definitions(table.entries("params"), as_choices);
  for (const Field& item : table.all_items("where")) kernel.where.push_back(as_expression(item));
  for (const Field& item : table.all_items("require"))
    kernel.require.emplace_back(item.string(), as_expression(item));
  for (const Field& item : table.items("needs")) {
    kernel.needs.push_back(lowercase(item.string()));
    item.location().with_location([&] { validate_need(kernel.needs.back()); });
  }
  kernel.columns = read_definitions(table.entries("columns"), as_expression);
  kernel.bytes = expression_or(table, "bytes", constant(0, table));
  kernel.flops = expression_or(table, "flops", constant(0, table));

  for (const Table::Entry& own : table.entries("buffers"))
    kernel.buffers.push_back(read_buffer(own));
  for (const Table::Entry& common : file.entries("buffers")) {
    BufferDecl buffer = read_buffer(common);
    const auto replaces = [&](const BufferDecl& own) { return own.name == buffer.name; };
    if (std::none_of(kernel.buffers.begin(), kernel.buffers.end(), replaces))
      kernel.buffers.push_back(std::move(buffer));
  }
  kernel.setup = read_steps(file, "setup", {});
  for (StepDecl& step : read_steps(table, "setup", kernel.program))
    kernel.setup.push_back(std::move(step));
  if (const auto common = file.find("reference"))
    kernel.reference = read_reference(documents.extended(common->table()));
  if (const auto own = table.find("reference"))
    kernel.reference = read_reference(documents.extended(own->table()));

  for (const Table* owner : {&file, &table}) {
    if (const auto check = owner->find("check"))
      kernel.check = read_check(documents.extended(check->table()));
  }
  kernel.must_differ = read_names(table, "must_differ");
  if (!kernel.must_differ.empty() && (kernel.role != Role::control || !kernel.reference)) {
    table.location().fail("'must_differ' needs role = \"control\" and a reference");
  }
  return kernel;
}

}  // namespace

SweepSpec parse_sweep(std::string_view text, const std::string& path, const SweepTexts* stored) {
  const Documents documents(text, path, stored);
  const Table& file = documents.root();
  file.allow_only(
      "name seed timeout cache probe_shapes problem derive buffers setup kernel reference check "
      "prepared_by_caller include template");
  for (const Table::Entry& entry : documents.templates())
    entry.value.table().allow_only(fmt::format("{} backend npy {}", kernel_keys, tolerance_keys));
  const std::string stem = file_name(path);
  SweepSpec spec{
      .name = stem.substr(0, stem.rfind('.')), .path = path, .included = documents.included()};
  if (const auto name = file.find("name")) spec.name = name->string();
  if (const auto seed = file.find("seed")) spec.seed = seed->integer();
  if (const auto cache = file.find("cache"))
    spec.cache = static_cast<CacheMode>(cache->choice({"rotate", "warm", "flush"}));
  if (const auto probe = file.find("probe_shapes")) spec.probe_shapes = probe->boolean();
  if (const auto own = file.find("prepared_by_caller")) spec.prepared_by_caller = own->boolean();
  if (const auto timeout = file.find("timeout")) {
    spec.timeout = timeout->location().with_location(
        [&] { return timeout_from_seconds(timeout->non_negative()); });
  }
  for (const Field& item : file.items("problem"))
    spec.problems.push_back(read_problem(item.table()));
  if (spec.problems.empty()) spec.problems.emplace_back();
  spec.derive = read_definitions(file.entries("derive"), as_expression);

  for (const Field& item : file.items("kernel")) {
    KernelDecl kernel = read_kernel(documents.extended(item.table()), documents);
    for (const KernelDecl& other : spec.kernels) {
      if (other.name == kernel.name)
        kernel.location.fail(fmt::format("the name '{}' is used again", kernel.name));
    }
    spec.kernels.push_back(std::move(kernel));
  }
  if (spec.kernels.empty()) file.location().fail("there is no [[kernel]] table");
  return spec;
}

}  // namespace kjit::spec
