find_package(Catch2 2.13 REQUIRED)

# Tests spend their time in the product and its servers, so optimising them only slows the build.
add_compile_options(-O0)

fanlog_library(tests/harness fanlog_support Catch2::Catch2 PkgConfig::sqlite3 nlohmann_json::nlohmann_json)
set_property(SOURCE harness/paths.cpp PROPERTY COMPILE_DEFINITIONS
             FANLOG_SOURCE_DIR="${PROJECT_SOURCE_DIR}" FANLOG_PROGRAM="${PROJECT_BINARY_DIR}/fanlog")

fanlog_tests(support)
fanlog_tests(scheme fanlog_scheme)
fanlog_tests(rules fanlog_scheme_rules)
fanlog_tests(topology fanlog_topology)
fanlog_tests(queue fanlog_relay_queue)
fanlog_tests(relay fanlog_relay)
fanlog_tests(origin fanlog_origin_postgres)
fanlog_tests(ddl fanlog_origin_postgres_catalog fanlog_sink_postgres_ddl)
fanlog_tests(batch fanlog_sink_batch)
fanlog_tests(sqlite fanlog_sink_sqlite)
fanlog_tests(targets fanlog_origin_postgres_catalog fanlog_sink_postgres fanlog_sink_sqlite)

# One program, run in parts so that ctest can run them side by side.
fanlog_sources(tests/e2e e2e_sources)
add_executable(e2e_tests ${e2e_sources})
target_link_libraries(e2e_tests PRIVATE fanlog_tests_harness)
add_test(NAME e2e_rows COMMAND e2e_tests "[rows]~[slow]")
add_test(NAME e2e_scheme COMMAND e2e_tests "[scheme]~[slow]")
add_test(NAME e2e_rest COMMAND e2e_tests "~[rows]~[scheme]~[slow]")
add_test(NAME e2e_slow_cases COMMAND e2e_tests "[slow][rows],[slow][scheme],[slow][large]")
add_test(NAME e2e_slow_rest COMMAND e2e_tests "[slow]~[rows]~[scheme]~[large]")
set_tests_properties(e2e_slow_cases e2e_slow_rest PROPERTIES LABELS slow)
