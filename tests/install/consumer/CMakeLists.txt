cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(KJIT_URL)
  include(FetchContent)
  FetchContent_Declare(kjit GIT_REPOSITORY ${KJIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(kjit)
else()
  find_package(kjit 0.1 REQUIRED)
endif()

add_executable(consumer main.cu)
set_source_files_properties(main.cu PROPERTIES LANGUAGE CXX)
target_link_libraries(consumer PRIVATE kjit::client)
