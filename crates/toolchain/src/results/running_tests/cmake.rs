use super::*;

#[test]
#[ignore = "needs CMake and GoogleTest"]
fn real_ctest_names_programs_and_the_tests_inside_them_through_make() {
    let manifest = "cmake_minimum_required(VERSION 3.16)
        project(a CXX)
        enable_testing()
        find_package(GTest REQUIRED)
        add_executable(a a.cpp)
        target_link_libraries(a GTest::gtest_main)
        add_test(NAME whole COMMAND a --gtest_filter=Good.*:Bad.*)
        add_test(NAME Good.Passes COMMAND a --gtest_filter=Good.Passes)
        add_test(NAME crash COMMAND a --gtest_filter=Crash.*)
        add_test(NAME fixture COMMAND a --gtest_filter=Fixture.*)
        add_test(NAME missing COMMAND ./missing)
        add_test(NAME off COMMAND a)
        set_tests_properties(off PROPERTIES DISABLED ON)";
    let test = "#include <csignal>\n#include <gtest/gtest.h>
        TEST(Good, Passes) {}
        TEST(Bad, Fails) { EXPECT_EQ(1, 2); }
        TEST(Crash, Ends) { std::raise(SIGSEGV); }
        struct Fixture : testing::Test { void SetUp() override { throw 1; } };
        TEST_F(Fixture, Any) {}";
    let repo = TestRepo::with_files(&[("CMakeLists.txt", manifest), ("a.cpp", test)]);
    let execution = run(&repo, "cmake -S . -B build && make -C build all test");
    assert_results(
        &execution,
        &[
            ("Good.Passes", Passed),
            ("crash", Failed),
            ("crash::Crash.Ends", Errored),
            ("fixture", Broken),
            ("fixture::Fixture.Any", Broken),
            ("missing", Broken),
            ("off", Skipped),
            ("whole", Failed),
            ("whole::Bad.Fails", Failed),
            ("whole::Good.Passes", Passed),
        ],
    );
    assert_frame(&execution, "whole::Bad.Fails", "a.cpp:4");
    let alone = run(&repo, "build/a --gtest_filter=Good.*:Bad.*");
    assert_results(&alone, &[("Bad.Fails", Failed), ("Good.Passes", Passed)]);
}
