# An installation can be moved: everything in it finds the rest by relative paths. So the programs, the
# kernels and the library for `kjit capture` are always in bin, share and lib.
include(CMakePackageConfigHelpers)

install(TARGETS kjit kjitd DESTINATION bin)
install(TARGETS kjit_injected DESTINATION lib/kjit)
install(DIRECTORY ../kernel_sources DESTINATION share/kjit)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/kjit)
install(FILES ../README.md DESTINATION share/doc/kjit)
install(FILES kjitd.service DESTINATION share/systemd/user)

# In the order in which they are linked.
set(libraries kjit_winners kjit_run kjit_export kjit_search kjit_store kjit_timing kjit_check
  kjit_sweep_compile kjit_results kjit_op kjit_plan kjit_file kjit_data kjit_expr kjit_thin_client
  kjit_cxx kjit_runtime kjit_protocol kjit_base kjit_fmt)
install(TARGETS ${libraries} DESTINATION ${CMAKE_INSTALL_LIBDIR})
# The host back end's fibers, so that a program needs no Boost.
install(FILES $<TARGET_FILE:Boost::context> DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME libkjit_fibers.a)
list(APPEND libraries kjit_fibers)
foreach(folder base protocol client spec op sweep)
  install(DIRECTORY ../${folder}/include/ DESTINATION include)
endforeach()
list(JOIN libraries " -l" link_flags)
set(zlib -l:libz.so.1)  # by its file's name, so that a program needs no development package for it
configure_file(kjitConfig.cmake.in kjitConfig.cmake @ONLY)
configure_file(kjit.pc.in kjit.pc @ONLY)
write_basic_package_version_file(kjitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kjitConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/kjitConfigVersion.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/kjit)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kjit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_command(
  OUTPUT man1/kjit.1 kjit.bash _kjit kjit.fish
  COMMAND ${CMAKE_COMMAND} -E make_directory man1
  COMMAND $<TARGET_FILE:kjit> man-pages man1
  COMMAND $<TARGET_FILE:kjit> completions bash > kjit.bash
  COMMAND $<TARGET_FILE:kjit> completions zsh > _kjit
  COMMAND $<TARGET_FILE:kjit> completions fish > kjit.fish
  DEPENDS $<TARGET_FILE:kjit>)
add_custom_target(kjit_manual ALL DEPENDS man1/kjit.1)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 DESTINATION share/man)
install(FILES kjitd.1 DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kjit.bash DESTINATION share/bash-completion/completions RENAME kjit)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_kjit DESTINATION share/zsh/vendor-completions)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/kjit.fish DESTINATION share/fish/vendor_completions.d)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The kjit project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds which variant of a GPU kernel is correct and fastest")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS g++)  # for the host back end and CPU oracles
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
