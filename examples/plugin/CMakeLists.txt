# A plugin is a project of its own. From Frit's root, after `make`:
#   cmake -S examples/plugin -B build/plugin -Dfrit_DIR=$PWD/build && cmake --build build/plugin
#   PYTHONPATH=build/python .venv/bin/python examples/plugin/use_plugin.py build/plugin/libexample.so
cmake_minimum_required(VERSION 3.25)
project(example_plugin LANGUAGES CXX)

find_package(frit REQUIRED)

add_library(example MODULE example.cpp)
target_link_libraries(example PRIVATE frit::frit)
