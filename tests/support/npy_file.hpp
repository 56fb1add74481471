#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace kjit::test {

// As numpy.save writes it.
template <class T>
std::string npy_file(const std::string& type, const std::string& shape,
                     const std::vector<T>& values, bool fortran = false) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}", type,
                                   fortran ? "True" : "False", shape);
  header.resize(117, ' ');
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n" +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

}  // namespace kjit::test
