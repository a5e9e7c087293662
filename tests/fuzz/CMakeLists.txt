add_executable(fuzz_parsers fuzz_parsers.cpp)
target_link_libraries(fuzz_parsers PRIVATE tilebind_inspect)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
