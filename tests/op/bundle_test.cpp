#include "op/bundle.hpp"

#include "base/files.hpp"
#include "op/bundled_winners.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

std::string released_bundle() { return read_file(project_file("tests/releases/0.2.0/scale.kjit")); }

TEST(Bundles, OneOfTheFirstFormatIsWrittenBackAsItWas) {
  const auto between_format_and_checksum = [](const std::string& bytes) {
    return bytes.substr(12, bytes.size() - 44);
  };
  EXPECT_EQ(between_format_and_checksum(
                op::write_bundle(op::read_bundle(released_bundle(), "scale.kjit"))),
            between_format_and_checksum(released_bundle()));
}

TEST(Bundles, OneOfTheFirstFormatHasABinaryForEachShapeThatItServed) {
  const op::Catalog catalog = op::read_bundle(released_bundle(), "scale.kjit").parts.at(0).catalog;
  const auto pick_for = [&](std::int64_t n) {
    std::string picked;
    std::vector catalogs{catalog};
    op::use_nearest(catalogs, catalog.device, {{"N", {n}}}, {}, [&](const op::Pick& pick) {
      const op::Binary& binary =
          catalog.binaries.at(op::code_key(pick.configuration.launch.functions.at(0)));
      EXPECT_THAT(binary.bytes(), ::testing::StartsWith("\177ELF"));
      picked = name_of(*pick.winner);
    });
    return picked;
  };
  EXPECT_EQ(pick_for(1024), "scale V=4");
  EXPECT_EQ(pick_for(1025), "scale V=1");  // V=4 was wrong at 1001
}

TEST(Bundles, WinnersWithTheSameCodeListTheirShapesOnceAndKeepThemAll) {
  op::Bundle bundle = op::read_bundle(released_bundle(), "scale.kjit");
  std::vector<op::Winner> winners(3, bundle.parts[0].catalog.winners.all().at(0));
  const auto size = [](std::int64_t n) { return spec::Settings{{"N", {n}}}; };
  winners[0].evidence = {"a", "same", {{size(7777)}}};
  winners[1].evidence = {"a", "same", {{size(7777)}, {size(9999), "too long"}}};
  winners[2].evidence = {"b", "other", {{size(5555)}}};
  bundle.parts[0].catalog.winners = op::WinnerTable(winners);
  const std::string once = op::write_bundle(bundle);
  EXPECT_THAT(once, HasSubstr(R"({"N":7777})"));
  EXPECT_EQ(once.find(R"({"N":7777})"), once.rfind(R"({"N":7777})"));

  const std::string twice = op::write_bundle(op::read_bundle(once, "once.kjit"));
  const op::WinnerTable table = op::read_bundle(twice, "twice.kjit").parts[0].catalog.winners;
  const auto known = [&](std::size_t winner, std::int64_t n) -> std::string {
    const op::CheckedShape* found =
        table.coverage_of(table.all().at(winner), {}).evidence().find(size(n));
    return found != nullptr ? found->failure : "unknown";
  };
  EXPECT_THAT((std::vector{known(1, 7777), known(1, 9999), known(1, 5555)}),
              ElementsAre("", "too long", "unknown"));
  EXPECT_THAT((std::vector{known(2, 7777), known(2, 5555)}), ElementsAre("unknown", ""));
}

TEST(Bundles, AnotherModelOfTheSameArchitectureTakesAnyModel) {
  op::Bundle bundle = op::read_bundle(released_bundle(), "scale.kjit");
  bundle.parts[0].catalog.device = {.backend = Backend::cuda, .name = "H100", .arch = "sm_90a"};
  const auto parts_for = [&](const std::string& model, const std::string& arch, bool any_model) {
    return op::winners_in(bundle, "scale.kjit", {any_model})
        .find({.backend = Backend::cuda, .name = model, .arch = arch})
        .size();
  };
  EXPECT_EQ(parts_for("H100", "sm_90a", false), 1);
  EXPECT_EQ(parts_for("H200", "sm_90a", true), 1);
  EXPECT_THAT(error_of([&] { parts_for("H200", "sm_90a", false); }).what(), HasSubstr("any_model"));
  EXPECT_THAT(error_of([&] { parts_for("A100", "sm_80", true); }).what(),
              HasSubstr("A100 (sm_80)"));
}

}  // namespace
}  // namespace kjit::test
