kjit_folder(kjit_winners
  SOURCES bundling.cpp catalog_builder.cpp stored_winners.cpp tuned.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results
    sweep/compile sweep/store sweep/export sweep/run)

# What a program links for <kjit/kjit.hpp> and <kjit/sweep.hpp>.
add_library(kjit::client ALIAS kjit_winners)
