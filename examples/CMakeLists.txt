# The C and C++ examples, which tests/python/project/test_examples.py runs.
frit_add_program(cnn_cpp cnn.cpp)
foreach(name IN ITEMS cnn histc)
  frit_add_program(${name}_c ${name}.c)
  frit_add_sanitized_program(${name}_c_sanitized ${name}.c)
endforeach()
