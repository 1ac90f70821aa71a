# Libraries that only the tests load. The tests build this project.
cmake_minimum_required(VERSION 3.25)
project(test_plugins LANGUAGES CXX)

find_package(frit ${FRIT_RELEASE} EXACT REQUIRED)

foreach(name IN ITEMS forms throwing refused other_release no_plugin)
  add_library(${name} MODULE ${name}.cpp)
  target_link_libraries(${name} PRIVATE frit::frit)
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow -Werror -fvisibility=hidden)
endforeach()
