#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// Paths are plain strings here: they are hashed, compared by prefix and sent over sockets far more
// often than they are taken apart.
namespace kjit {

std::string read_file(const std::string& path, std::size_t max_bytes = SIZE_MAX);

// Replaces a regular file in one step, so that a failure leaves the old contents.
void write_file(const std::string& path, std::string_view data);

bool is_file(const std::string& path);
bool is_directory(const std::string& path);

// The paths of what a folder holds; none where it cannot be read.
std::vector<std::string> list_directory(const std::string& path);

// Creates what is missing, for this user alone.
void make_directories(const std::string& path);

// Removes a file or a tree as far as it can.
void remove_tree(const std::string& path) noexcept;

std::string current_directory();
std::string own_executable();

// `path` as seen from the absolute `base`. ".." stays: past a symlink it is not the lexical parent.
std::string resolve_path(std::string_view base, std::string_view path);

// With symlinks resolved, or unchanged where it does not exist.
std::string real_path(const std::string& path);

std::string parent_path(std::string_view path);
std::string file_name(std::string_view path);

}  // namespace kjit
