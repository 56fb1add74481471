#include "base/files.hpp"
#include "spec/data/tensor_file.hpp"
#include "spec/expr/elements.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

class Npz : public Sandbox {
 protected:
  static std::string archive(const std::string& name) {
    return read_file(project_file("tests/cases/inputs/data/" + name));
  }

  std::vector<double> values(const std::string& bytes, const std::string& name) const {
    const std::string tensor = write("a.npz", bytes) + ":" + name;
    return spec::decode_elements(ElementType::f32, spec::read_tensor(tensor, ElementType::f32));
  }

  // Changes the last element of `x`, which is the first member.
  static std::string with_changed_element(std::string bytes) {
    bytes.at(bytes.find("PK\3\4", 1) - 1) ^= 1;
    return bytes;
  }
};

TEST_F(Npz, AChangedElementIsRefusedAndOtherMembersStillLoad) {
  const std::string bytes = with_changed_element(archive("plain.npz"));
  EXPECT_THAT(error_of([&] { values(bytes, "x"); }).what(),
              HasSubstr("a.npz:x: it is damaged: its CRC is wrong"));
  EXPECT_THAT(values(bytes, "twice"), ElementsAre(0, 2, 4, 6, 8, 10));
}

TEST_F(Npz, ACompressedMemberWithAWrongCrcIsRefused) {
  std::string bytes = archive("compressed.npz");
  bytes.at(bytes.find("PK\1\2") + 16) ^= 1;
  EXPECT_THAT(error_of([&] { values(bytes, "x"); }).what(), HasSubstr("its CRC is wrong"));
}

TEST_F(Npz, MeasuringDoesNotReadAsFarAsTheDamage) {
  const std::string file = write("a.npz", with_changed_element(archive("plain.npz")));
  EXPECT_THAT(spec::measure_tensor(file + ":x", ElementType::f32).shape, ElementsAre(2, 3));
}

TEST_F(Npz, SizesAndOffsetsAreTakenFromZip64Fields) {
  EXPECT_THAT(values(archive("zip64.npz"), "twice"), ElementsAre(0, 2, 4, 6, 8, 10));
}

}  // namespace
}  // namespace kjit::test
