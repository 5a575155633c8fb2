option(FANLOG_FUZZERS "Build the libFuzzer programs in place of the tests" OFF)
if(FANLOG_FUZZERS)
  add_subdirectory(fuzz)
  return()
endif()

find_package(Catch2 2.13 REQUIRED)

# Tests spend their time in the product and its servers, so optimising them only slows the build.
add_compile_options(-O0)

fanlog_library(tests/harness fanlog_support Catch2::Catch2 PkgConfig::sqlite3 nlohmann_json::nlohmann_json)
set_property(SOURCE harness/paths.cpp PROPERTY COMPILE_DEFINITIONS
             FANLOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FANLOG_PROGRAM="${PROJECT_BINARY_DIR}/fanlog")

fanlog_library(tests/simulation/fakes fanlog_relay)

fanlog_tests(support)
fanlog_tests(scheme fanlog_scheme)
fanlog_tests(rules fanlog_scheme_rules)
fanlog_tests(topology fanlog_topology)
fanlog_tests(queue fanlog_tests_simulation_fakes)
fanlog_tests(relay fanlog_tests_simulation_fakes)
fanlog_tests(origin fanlog_origin_postgres fanlog_tests_simulation_fakes)
fanlog_tests(ddl fanlog_origin_postgres_catalog fanlog_sink_postgres_ddl)
fanlog_tests(batch fanlog_sink_batch)
fanlog_tests(sqlite fanlog_sink_sqlite)
fanlog_tests(targets fanlog_origin_postgres_catalog fanlog_sink_postgres fanlog_sink_sqlite)
fanlog_tests(feeds fanlog_sink_jsonl fanlog_tests_simulation_fakes)

add_subdirectory(fuzz)

# The simulator is the exception to -O0, as its worth is in the number of seeds. simulation/seams.cpp has the wrappers.
fanlog_tests(simulation fanlog_tests_simulation_fakes)
target_compile_options(fanlog_tests_simulation_fakes PRIVATE -O1)
target_compile_options(simulation_tests PRIVATE -O1)
set_property(SOURCE simulation/simulation_test.cpp PROPERTY COMPILE_OPTIONS -O0)
foreach(symbol XXH3_64bits crypto_sign_verify_detached crypto_sign_ed25519_pk_to_curve25519
        _ZN6fanlog3log5writeENS0_5LevelESt17basic_string_viewIcSt11char_traitsIcEE)
  target_link_options(simulation_tests PRIVATE LINKER:--wrap=${symbol})
endforeach()

# One program, run in parts so that ctest can run them side by side.
fanlog_sources(tests/e2e e2e_sources)
add_executable(e2e_tests ${e2e_sources})
target_link_libraries(e2e_tests PRIVATE fanlog_tests_harness)
add_test(NAME e2e_rows COMMAND e2e_tests "[rows]~[slow]")
add_test(NAME e2e_scheme COMMAND e2e_tests "[scheme]~[slow]")
add_test(NAME e2e_audits COMMAND e2e_tests "[audit]~[slow],[drift]~[slow],[early]~[slow]")
add_test(NAME e2e_disasters COMMAND e2e_tests "[swap]~[slow],[pause]~[slow],[copies]~[slow],[standby]~[slow]")
add_test(NAME e2e_rest COMMAND e2e_tests
         "~[rows]~[scheme]~[audit]~[drift]~[early]~[swap]~[pause]~[copies]~[standby]~[failover]~[slow]")
add_test(NAME e2e_slow_cases COMMAND e2e_tests "[slow][rows],[slow][scheme],[slow][large]")
add_test(NAME e2e_slow_rest COMMAND e2e_tests "[slow]~[rows]~[scheme]~[large]")
set_tests_properties(e2e_slow_cases e2e_slow_rest PROPERTIES LABELS slow)
# The longest go first.
set_tests_properties(e2e_rest e2e_disasters e2e_audits PROPERTIES COST 200)
