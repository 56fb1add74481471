#include "spec/expr/expression.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/reject.hpp"
#include "base/text.hpp"
#include "spec/expr/limits.hpp"
#include "spec/expr/operations.hpp"

namespace kjit::spec {
namespace {

using Kind = Node::Kind;

template <class Visit>
void walk(const Node& node, Visit visit) {
  visit(node);
  for (const Node& operand : node.operands) walk(operand, visit);
}

void collect_free_names(const Node& node, const std::string& bound, const Location& location,
                        std::vector<NameUse>& uses) {
  if (node.kind == Kind::name && node.text != bound)
    uses.push_back({node.text, location.shifted(node.offset)});
  for (std::size_t i = 0; i < node.operands.size(); ++i)
    collect_free_names(node.operands[i],
                       node.kind == Kind::comprehension && i != 1 ? node.text : bound, location,
                       uses);
}

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

void add_branch(Extent& tree, const Extent& branch) {
  tree = {tree.terms + branch.terms, std::max(tree.depth, branch.depth + 1)};
}

Extent extent_of(const Node& node) {
  Extent extent{1, 1};
  for (const Node& operand : node.operands) add_branch(extent, extent_of(operand));
  return extent;
}

// Limits the time and memory of an evaluation. The count is thread-local so that it includes
// derived names, which are evaluated in nested calls through a Lookup.
class StepCounter {
 public:
  StepCounter() {
    if (depth++ == 0) steps = 0;
  }
  ~StepCounter() { --depth; }
  StepCounter(const StepCounter&) = delete;
  StepCounter& operator=(const StepCounter&) = delete;

  static void charge_for(const Value& value) {
    if (const auto* items = value.get_if<List>()) {
      for (const Value& item : *items) charge_for(item);
    }
    if (const auto* text = value.get_if<std::string>()) steps += text->size() / 32;
    if (const auto* pointer = value.get_if<Pointer>()) steps += pointer->buffer.size() / 32;
    if (++steps > max_evaluation_steps)
      reject("an expression may take at most {} steps", max_evaluation_steps);
  }

 private:
  static inline thread_local std::size_t depth = 0;
  static inline thread_local std::size_t steps = 0;
};

}  // namespace

std::string Location::resolve(std::string_view path) const {
  return resolve_path(parent_path(resolve_path(current_directory(), file)), path);
}

void Location::fail(const std::string& complaint, const std::string& advice) const {
  throw error(complaint, advice);
}

FileError Location::error(const std::string& complaint, const std::string& advice) const {
  const std::string place = line == 0 ? file : fmt::format("{}:{}:{}", file, line, column);
  return FileError(
      fmt::format("{}: {}{}{}{}", place, complaint, key.empty() ? "" : " in ", key, advice));
}

Expression::Expression(Value constant, Location location)
    : root_(std::make_shared<const Node>(Node{.value = std::move(constant)})),
      location_(std::move(location)) {}

Expression Expression::parse(const std::string& text, Location location,
                             const std::vector<std::string>& functions) {
  Expression expression(Value{}, std::move(location));
  try {
    Node root = parse_expression(text);
    if (!functions.empty()) {
      if (root.kind == Kind::name) root.kind = Kind::call;
      if (root.kind != Kind::call || !has(functions, root.text)) {
        throw SyntaxError{0, "expected one of " + join(functions, ", "),
                          did_you_mean(root.text, functions)};
      }
    }
    walk(root, [&](const Node& node) {
      if (node.kind != Kind::call || has(function_names(), node.text) ||
          (&node == &root && !functions.empty()))
        return;
      throw SyntaxError{node.offset, fmt::format("unknown function '{}'", node.text),
                        did_you_mean(node.text, function_names())};
    });
    expression.root_ = std::make_shared<const Node>(std::move(root));
    expression.source_ = text;
  } catch (const SyntaxError& mistake) {
    expression.location_.shifted(mistake.offset).fail(mistake.complaint, mistake.advice);
  }
  return expression;
}

Expression Expression::parse_template(const std::string& text, Location location) {
  Expression joined(Value{}, std::move(location));
  joined.form_ = Form::joined;
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_brace = text[i] == '{' || text[i] == '}';
    if (!is_brace || text[i + 1] == text[i]) {
      plain += text[is_brace ? ++i : i];
      continue;
    }
    const std::size_t close = text.find('}', i);
    if (close == i || close == std::string::npos)
      joined.location_.shifted(i).fail("this brace has no partner");
    joined.parts_.emplace_back(Value{std::exchange(plain, {})}, joined.location_);
    joined.parts_.push_back(
        parse(text.substr(i + 1, close - i - 1), joined.location_.shifted(i + 1)));
    i = close;
  }
  joined.parts_.emplace_back(Value{plain}, joined.location_);
  return joined;
}

Expression Expression::from_tree(Node root, Location location) {
  Expression expression(Value{}, std::move(location));
  expression.root_ = std::make_shared<const Node>(std::move(root));
  return expression;
}

Expression Expression::list_of(std::vector<Expression> items, Location location) {
  Expression listed(Value{}, std::move(location));
  listed.form_ = Form::listed;
  listed.parts_ = std::move(items);
  return listed;
}

Value Expression::evaluate(const Lookup& lookup) const {
  const StepCounter step_counter;
  if (form_ == Form::parsed) return evaluate(*root_, lookup);
  if (form_ == Form::joined)
    return {join(parts_, "", [&](const Expression& part) { return part.text(lookup); })};
  List items;
  for (const Expression& part : parts_) items.push_back(part.evaluate(lookup));
  return {std::move(items)};
}

Value Expression::evaluate(const Node& node, const Lookup& lookup) const try {
  Value value = compute(node, lookup);
  StepCounter::charge_for(value);
  return value;
} catch (const Error&) {
  location_.shifted(node.offset).with_location([]() -> void { throw; });
  throw;
}

Value Expression::compute(const Node& node, const Lookup& lookup) const {
  const auto operand = [&](std::size_t i) { return evaluate(node.operands[i], lookup); };
  switch (node.kind) {
    case Kind::literal:
      return node.value;
    case Kind::name:
      return lookup(node.text);
    case Kind::unary:
      return apply_unary(node.text, operand(0));
    case Kind::binary:
      return apply_binary(node.text, operand(0), operand(1));
    case Kind::conditional:
      return operand(operand(1).truth() ? 0 : 2);
    case Kind::logical: {
      Value left = operand(0);
      return left.truth() == (node.text == "or") ? left : operand(1);
    }
    case Kind::chain: {
      Value left = operand(0);
      for (auto link = node.operands.begin() + 1; link != node.operands.end(); ++link) {
        Value right = evaluate(link->operands[0], lookup);
        if (!apply_binary(link->text, left, right).truth()) return {false};
        left = std::move(right);
      }
      return {true};
    }
    case Kind::comprehension:
      return evaluate_comprehension(node, lookup);
    case Kind::list:
    case Kind::call:
      break;
  }
  List items;
  for (std::size_t i = 0; i < node.operands.size(); ++i) items.push_back(operand(i));
  return node.kind == Kind::list ? Value{std::move(items)} : apply_function(node.text, items);
}

Value Expression::evaluate_comprehension(const Node& node, const Lookup& lookup) const {
  List items;
  const Value source = evaluate(node.operands[1], lookup);
  for (const Value& item : source.list()) {
    const Lookup inner = [&](const std::string& name) {
      return name == node.text ? item : lookup(name);
    };
    if (!evaluate(node.operands[2], inner).truth()) continue;
    if (items.emplace_back(evaluate(node.operands[0], inner)).get_if<List>() != nullptr)
      reject("a comprehension cannot give lists");
  }
  return {std::move(items)};
}

std::int64_t Expression::integer(const Lookup& lookup) const {
  return location_.with_location([&] { return evaluate(lookup).integer(); });
}

double Expression::number(const Lookup& lookup) const {
  return location_.with_location([&] { return evaluate(lookup).number(); });
}

List Expression::list(const Lookup& lookup) const {
  Value value = evaluate(lookup);
  return value.get_if<List>() != nullptr ? value.list() : List{value};
}

List Expression::outer_arguments(const Lookup& lookup) const {
  const StepCounter step_counter;
  List arguments;
  for (const Node& operand : root_->operands) arguments.push_back(evaluate(operand, lookup));
  return arguments;
}

Node Expression::tree() const {
  if (form_ != Form::listed) return *root_;
  Node list{Kind::list};
  for (const Expression& part : parts_) list.operands.push_back(part.tree());
  return list;
}

std::string Expression::normal_form() const {
  std::string text = to_text(*root_);
  for (const Expression& part : parts_) text += "{" + part.normal_form() + "}";
  return text;
}

void Expression::collect_names(std::vector<NameUse>& uses) const {
  collect_free_names(*root_, "", location_, uses);
  for (const Expression& part : parts_) part.collect_names(uses);
}

Extent Expression::extent() const {
  Extent extent = extent_of(*root_);
  for (const Expression& part : parts_) add_branch(extent, part.extent());
  return extent;
}

}  // namespace kjit::spec
