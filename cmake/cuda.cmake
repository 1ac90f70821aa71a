# Sets FRIT_CUDA_INCLUDE_DIR to the folder of the cuda.h in NVIDIA's Python package, which
# requirements-dev.txt pins. Only tests use it, so Frit builds without any part of the CUDA toolkit.
# The variable is false in a build that was given no Python, or whose Python lacks the package.
if(Python_EXECUTABLE)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('purelib'))"
    OUTPUT_VARIABLE python_packages OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(FRIT_CUDA_INCLUDE_DIR cuda.h PATHS ${python_packages}/nvidia/cu13/include
            NO_DEFAULT_PATH)
endif()
